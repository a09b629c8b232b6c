"""Audiobooks: their chapters, tags, loudness and memory, and the other outputs of a book."""

import io
import json
import subprocess
import sys
from dataclasses import replace

import av
import numpy as np
import pytest
import soundfile

from fastspeech import Voice
from fastspeech.audio.encoding import SYNTHETIC_COMMENT
from fastspeech.audio.loudness import integrated_loudness
from fastspeech.cli import main
from fastspeech.errors import ConfigError
from fastspeech.evaluation.sentences import EVERYDAY_SENTENCES
from fastspeech.synthesis import levelling
from fastspeech.voice import VoiceFile

from ..books import COVER, page, picture, write_epub

SENTENCES = EVERYDAY_SENTENCES.read_text(encoding="utf-8").splitlines()[:8]
RATE = 22_050


@pytest.fixture(scope="module")
def narrator():
    return Voice.load(device="cpu", backend="onnx")


@pytest.fixture
def epub(tmp_path):
    pages = {"a.xhtml": '<p>For Ann.</p><h1 id="a">Fog</h1><p>It came.</p>', "b.xhtml": "It went."}
    contents = [("../text/a.xhtml#a", "1. Fog"), ("../text/b.xhtml", "2. Déjà vu")]
    more = {"OPS/art/front.png": picture()}
    return write_epub(tmp_path / "book.epub", pages, contents, items=COVER, more=more)


def decoded(path):
    with av.open(path) as container:
        return np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])


def chapters_of(path):
    with av.open(path) as container:
        return [
            (
                each["metadata"]["title"],
                *(float(each[k] * each["time_base"]) for k in ("start", "end")),
            )
            for each in container.chapters()
        ]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "rate"), [("a.m4b", RATE), ("a.M4A", 44_100)])
def test_an_epub_becomes_an_audiobook(epub, tmp_path, capsys, name, rate):
    out = tmp_path / name
    assert main(["infer", f"text_file={epub}", f"out={out}", f"sample_rate={rate}"]) == 0
    assert "<00:00" in capsys.readouterr().err  # the time left, at the end
    with av.open(out) as container:
        tags, [cover] = container.metadata, container.streams.video
        assert (tags["title"], tags["artist"]) == ("The Ferry & the Fog", "Zoë Marsh")
        assert tags["comment"] == SYNTHETIC_COMMENT
        assert cover.disposition & av.stream.Disposition.attached_pic
        assert next(container.decode(cover)).to_image().getpixel((9, 9))[0] > 250
    titles, starts, ends = zip(*chapters_of(out), strict=True)
    assert titles == ("The Ferry & the Fog", "1. Fog", "2. Déjà vu")
    assert ends == pytest.approx([*starts[1:], len(decoded(out)) / rate], abs=0.1)
    words = json.loads(out.with_suffix(".json").read_text())["words"]
    assert starts == pytest.approx([words[n]["start"] - 0.15 for n in (0, 2, 5)], abs=0.1)


@pytest.mark.slow
def test_markdown_gets_chapters_from_its_headings(narrator, tmp_path):
    narrator.speak_to_file("# Fog\n\nIt came.\n\n# Sun\n\nIt went.", out := tmp_path / "Tales.m4b")
    assert [chapter[0] for chapter in chapters_of(out)] == ["Fog", "Sun"]
    narrator.speak_to_file("No heading.", out)
    assert [chapter[0] for chapter in chapters_of(out)] == ["Tales"]


def test_a_book_can_be_plain_audio(epub, tmp_path, capsysbinary):
    assert main(["infer", f"text_file={epub}", f"out={tmp_path}/a.mp3"]) == 0
    assert b"a.mp3 will have no chapters" in capsysbinary.readouterr().err
    assert (
        json.loads((tmp_path / "a.json").read_text())["spoken"] == "For Ann. Fog. It came. It went."
    )
    assert main(["infer", f"text_file={epub}", "out=-"]) == 0
    streamed = soundfile.read(io.BytesIO(capsysbinary.readouterr().out))[0]
    assert len(streamed) == pytest.approx(len(decoded(tmp_path / "a.mp3")), abs=2000)


def test_a_chapters_styles_are_not_read(tmp_path):
    (text := tmp_path / "a.xhtml").write_text(page("<p>Go.</p>", "<style>p {margin: 0}</style>"))
    assert main(["infer", f"text_file={text}", f"out={tmp_path}/a.wav"]) == 0
    assert json.loads((tmp_path / "a.json").read_text())["spoken"] == "Go."


def test_refusals_leave_every_file_as_it_was(epub, narrator, tmp_path, capsys):
    (mine := tmp_path / "mine.m4b").write_bytes(b"mine")
    (odd := tmp_path / "odd.m4b").write_bytes(epub.read_bytes())
    (cut := tmp_path / "cut.epub").write_bytes(epub.read_bytes()[:-40])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for arguments, message in [
        ([f"text_file={epub}", f"out={mine}"], "no record of writing"),
        ([f"text_file={odd}", f"out={odd}", "overwrite=true"], "which is an input"),
        ([f"text_file={cut}", f"out={tmp_path}/a.m4b"], "is damaged"),
        ([f"text_file={epub}", f"out={tmp_path}/lines", "lines=true"], "Leave out lines=true"),
    ]:
        assert main(["infer", *arguments]) != 0
        assert message in capsys.readouterr().err
    with pytest.raises(ConfigError, match="speak_to_file"):
        narrator.speak("Go.").save(tmp_path / "a.m4b")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("pace", [0.5, 2])
def test_the_pauses_of_layout_are_longer_at_any_pace(narrator, pace):
    words = narrator.speak("# Fog\n\nRain.\n\nHail.\n\n* * *\n\nSun.", pace=pace).words
    heading, paragraph, scene = (pace * (words[n + 1].start - words[n].end) for n in range(3))
    assert paragraph + 0.3 < heading < scene - 0.3 < 2


@pytest.mark.slow
def test_each_speaker_is_at_the_loudness_and_under_the_peak(narrator, tmp_path, caplog):
    text = "".join(
        f'<voice name="{name}">{" ".join(SENTENCES)}</voice> ' for name in narrator.speakers
    )
    narrator.speak_to_file(text, out := tmp_path / "a.m4b")
    audio, words = decoded(out), json.loads(out.with_suffix(".json").read_text())["words"]
    changes = [round(word["start"] * RATE) for word in words[:: len(words) // 3][1:]]
    levels = [integrated_loudness(part, RATE) for part in np.split(audio, changes)]
    assert levels == pytest.approx([-19] * 3, abs=0.6)
    assert 20 * np.log10(np.abs(audio).max()) < -3
    assert "Lower energy" not in caplog.text


@pytest.mark.slow
def test_the_gain_is_the_speakers_own_and_energy_adds_to_it(narrator, tmp_path, caplog):
    def audio(text, **options):
        narrator.speak_to_file(text, tmp_path / "a.m4b", side_files=False, **options)
        return decoded(tmp_path / "a.m4b")

    alone = audio(SENTENCES[0])
    level = integrated_loudness(alone, RATE)
    before_a_shout = audio(f'{SENTENCES[0]} <prosody volume="+12dB">{SENTENCES[1]}</prosody>')
    assert integrated_loudness(before_a_shout[: len(alone)], RATE) == pytest.approx(level, abs=0.05)
    quiet = audio(SENTENCES[0], energy=-6)
    assert integrated_loudness(quiet, RATE) == pytest.approx(level - 6, abs=0.1)
    loud = audio(SENTENCES[0], energy=12)
    assert integrated_loudness(loud, RATE) > level + 1
    assert 20 * np.log10(np.abs(loud).max()) < -3
    assert "Lower energy" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("language", ["de", "characters"])
def test_a_quiet_voice_of_another_language_is_levelled(language, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(levelling, "TARGET_LUFS", -30.0)  # as far as a quiet voice is from -19
    voice = Voice(replace(VoiceFile.load("starter"), language=language), "cpu")
    text = (
        "Am Morgen ging der alte Mann zum Hafen. Niemand wusste, woher das Schiff gekommen war. "
        "Die Kinder spielten noch lange im Garten."
    )
    voice.speak_to_file(text, out := tmp_path / "a.m4b")
    assert integrated_loudness(decoded(out), RATE) == pytest.approx(-30, abs=1)
    assert "cannot be brought" not in caplog.text


# Ten hours of silence at 8 kHz, which is quick to encode, in a process that has done nothing else.
TEN_HOURS = """
import pathlib, numpy, psutil
from fastspeech.audio import MelSettings
from fastspeech.audio.audiobook import Audiobook
from fastspeech.synthesis.outputs.saving import save
from fastspeech.synthesis.speech import Speech
from fastspeech.text import Timing
settings = MelSettings(sample_rate=8000)
def parts():
    for number in range(3600):
        chapters = [Timing(str(number), 0, 0)] if number % 12 == 0 else []
        yield Speech(numpy.zeros(80_000, "f4"), None, settings, "", [], [], chapters=chapters)
        if number in (60, 3599):
            print(psutil.Process().memory_info().rss)
book = Audiobook("Long", cover=pathlib.Path("cover.jpg").read_bytes())
save(parts(), pathlib.Path("a.m4b"), settings, side_files=False, book=book)
"""


@pytest.mark.slow
def test_ten_hours_take_no_more_memory_than_the_containers_index(tmp_path):
    (tmp_path / "cover.jpg").write_bytes(picture(format="JPEG"))
    printed = subprocess.check_output([sys.executable, "-c", TEN_HOURS], cwd=tmp_path)
    early, late = map(int, printed.split())
    packets = 10 * 3600 * 8000 / 1024
    assert late - early < 100 * packets  # bytes; a packet's samples alone take 4,096
    assert chapters_of(tmp_path / "a.m4b")[299:] == [("3588", 35_880, 36_000)]
