import re
import shutil
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
import soundfile

from fastspeech.cli import main
from fastspeech.config import DataConfig
from fastspeech.errors import CorpusError, FastSpeechError
from fastspeech.preparation import prepare
from fastspeech.preparation.loading import read_clips
from fastspeech.segmentation import transcription
from fastspeech.segmentation.cuts import read_cuts
from fastspeech.segmentation.features import spectra, speech_seconds
from fastspeech.segmentation.run import split
from fastspeech.text.g2p import espeak

from ..helpers import read_jsonl, read_metadata, write_metadata

RATE = 16_000


def assert_right(clips, spans, least=0.85):
    """Each clip has the words of the sentences in it, and most sentences are whole in one."""
    whole = 0
    for clip in clips:
        inside = [t for t, (a, b) in spans.items() if clip.start < b - 0.3 and a + 0.3 < clip.end]
        assert clip.text in " ".join(inside)
        if clip.text == " ".join(inside):
            whole += len(inside)
            assert abs(clip.start - spans[inside[0]][0]) < 0.3
            assert abs(clip.end - spans[inside[-1]][1]) < 0.4
    assert whole >= least * len(spans)


def test_what_was_read_and_written_becomes_clips(reading, split_folder):
    clips = read_cuts(split_folder / "segments.jsonl")
    assert_right(
        [clip for clip in clips if clip.text[:15] not in reading.written[20][:15]], reading.spans
    )
    assert not any("marvellous" in clip.text for clip in clips)
    assert read_metadata(split_folder) == [[clip.id, clip.text, clip.text] for clip in clips]
    assert sorted(reading.audio.parent.iterdir()) == [reading.script, reading.audio]


def test_a_clip_holds_the_samples_between_its_times(reading, split_folder):
    clip = read_jsonl(split_folder / "segments.jsonl")[-1]
    samples, rate = soundfile.read(split_folder / "wavs" / f"{clip['id']}.wav")
    assert (rate, clip["source"]) == (RATE, str(reading.audio))
    original = reading.samples[round(clip["start"] * RATE) :]
    assert len(samples) == round((clip["end"] - clip["start"]) * RATE)
    assert np.abs(samples - original[: len(samples)]).max() < 1e-4


def test_the_rest_is_reported_and_every_part_can_be_heard(reading, split_folder):
    left_out = read_cuts(split_folder / "left_out.jsonl")
    texts = {(cut.reason, cut.text) for cut in left_out}
    assert ("not found in the recording", reading.unread) in texts
    assert ("read again later", reading.written[15]) in texts
    assert (left_out[0].reason, left_out[0].start) == ("not in the text", 0)
    cuts = [p for p in left_out + read_cuts(split_folder / "segments.jsonl") if p.file]
    unaccounted = np.abs(reading.samples)
    for cut in cuts:
        unaccounted[round(cut.start * RATE) : round(cut.end * RATE)] = 0
        assert soundfile.info(split_folder / cut.file).duration == pytest.approx(cut.seconds)
    assert unaccounted.max() < 0.02
    played = re.findall(r'<audio [^>]*src="([^"]+)"', (split_folder / "report.html").read_text())
    assert sorted(map(unquote, played)) == sorted(cut.file for cut in cuts)


@pytest.mark.slow
def test_a_script_as_people_save_it_gives_the_same_clips(reading, split_folder, tmp_path):
    text = "The Kettle\n" + reading.script.read_text().replace("\n", "\n\n")
    (tmp_path / "saved.txt").write_text(text, "utf-16", newline="\r\n")
    clips = split(DataConfig(path=reading.audio, script=tmp_path / "saved.txt"), tmp_path / "out")
    clean = read_cuts(split_folder / "segments.jsonl")
    assert [clip.text for clip in clips] == [clip.text for clip in clean]
    assert [(c.start, c.end) for c in clips] == [(c.start, c.end) for c in clean]


@pytest.mark.slow
def test_rough_subtitles_are_refined_and_name_the_speakers(reading, tmp_path):
    cues, dice = ["WEBVTT"], np.random.default_rng(0)
    for number, (text, span) in enumerate(reading.spans.items()):
        start, end = (f"{t // 60:02.0f}:{t % 60:06.3f}" for t in span + dice.uniform(0, 1.5, 2))
        cues.append(f"{start} --> {end}\n<v {'Ann' if number % 2 else 'Bo'}>{text}")
    (tmp_path / "talk.vtt").write_text("\n\n".join(cues))
    config = DataConfig(path=reading.audio, script=tmp_path / "talk.vtt")
    clips = split(config, tmp_path / "out")
    assert_right(clips, reading.spans)
    speakers = {text: "Ann" if number % 2 else "Bo" for number, text in enumerate(reading.spans)}
    assert all(speakers.get(clip.text, clip.speaker) == clip.speaker for clip in clips)
    assert read_metadata(tmp_path / "out") == [[c.id, c.speaker, c.text] for c in clips]


@pytest.mark.slow
def test_several_recordings_share_a_script(reading, tmp_path, caplog):
    (folder := tmp_path / "book").mkdir()
    middle = round(list(reading.spans.values())[12][0] * RATE) - 2000
    soundfile.write(folder / "b.wav", reading.samples[:middle], RATE)
    soundfile.write(folder / "a.wav", reading.samples[middle:], RATE)
    soundfile.write(folder / "jingle.wav", reading.tune(8), RATE)
    (folder / "book.txt").write_text(" ".join(reading.spans))
    clips = split(DataConfig(path=folder), tmp_path / "out")
    shift = {"a": middle / RATE, "b": 0}
    clips = [replace(c, start=c.start + shift[c.id[0]], end=c.end + shift[c.id[0]]) for c in clips]
    assert_right(clips, reading.spans)
    assert "Left out: jingle.wav has no speech" in caplog.text


def read_aloud(path, texts, language):
    """Returns the span of each text in the recording."""
    spans, sounds = [], []
    for text in texts:
        data, rate = espeak.speak(text, language, "m7")
        start = sum(map(len, sounds)) / rate
        sounds += [np.frombuffer(data, np.int16), np.zeros(rate // 2, np.int16)]
        spans.append((start, start + np.flatnonzero(sounds[-2])[-1] / rate))
    soundfile.write(path, np.concatenate(sounds), rate)
    return spans


@pytest.mark.slow
@pytest.mark.parametrize("language", ["ru", "characters"])
def test_another_alphabet_is_matched_with_or_without_its_language(tmp_path, language):
    who = ["Мама", "Старый рыбак", "Наша соседка", "Молодой учитель", "Бабушка"]
    what = ["читает книгу", "варит суп на кухне", "гуляет по парку", "пишет длинное письмо"]
    texts = [f"{who[n % 5]} {what[n % 4]}." for n in range(20)]
    read = texts[:9] + texts[10:]
    spans = dict(zip(read, read_aloud(tmp_path / "a.flac", read, "ru"), strict=True))
    (tmp_path / "a.txt").write_text("\n".join(texts), "cp1251")
    config = DataConfig(path=tmp_path / "a.flac", language=language, encoding="cp1251")
    assert_right(split(config, tmp_path / "out"), spans)


def test_foreign_names_that_are_said_in_their_own_way_lose_few_sentences(tmp_path):
    names = {
        "Michael Jackson": "Maikel Dschäcksen",
        "Winston Churchill": "Winsten Tschörtschill",
        "Charles Whitfield": "Tschahls Witfield",
        "Jacques Rousseau": "Schack Russoh",
        "William Shakespeare": "Williem Schehkspier",
        "Joe Washington": "Dscho Woschingten",
    }
    who = ["Die Mutter", "Der alte Fischer", "Unsere Nachbarin", "Ein junger Lehrer", "Das Kind"]
    what = ["liest ein Buch", "kocht eine Suppe", "geht durch den Wald", "schreibt einen Brief"]
    ends = [f" für {name}" for name in names] + [""] * 14
    texts = [f"{who[n % 5]} {what[n % 4]}{ends[7 * n % 20]}." for n in range(20)]
    said = [re.sub("|".join(names), lambda name: names[name[0]], text) for text in texts]
    spans = dict(zip(texts, read_aloud(tmp_path / "a.flac", said, "de"), strict=True))
    (tmp_path / "a.txt").write_text(" ".join(texts))
    assert_right(
        split(DataConfig(path=tmp_path / "a.flac", language="de"), tmp_path / "out"), spans, 0.9
    )


@pytest.mark.slow
def test_the_wrong_script_is_named_and_nothing_is_written(reading, tmp_path):
    (tmp_path / "other.txt").write_text(reading.other_text)
    with pytest.raises(CorpusError, match=r"speech in chapter 1\.m4a does not match other\.txt"):
        split(DataConfig(path=reading.audio, script=tmp_path / "other.txt"), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["silence", "noise", "music"])
def test_a_file_with_no_speech_is_named(reading, tmp_path, kind):
    noise = np.random.default_rng(0).normal(0, 0.05, 8 * RATE)
    samples = {"silence": 0 * noise, "noise": noise, "music": reading.tune(8)}[kind]
    soundfile.write(tmp_path / "a.wav", samples, RATE)
    (tmp_path / "a.txt").write_text(" ".join(reading.written[:3]))
    with pytest.raises(CorpusError, match=r"a\.wav has no speech"):
        prepare(DataConfig(path=tmp_path / "a.wav"))


def test_speech_in_loud_noise_is_still_speech(reading):
    speech = reading.samples[10 * RATE : 40 * RATE]
    noisy = speech + np.random.default_rng(0).normal(0, speech.std() / 4, len(speech))
    assert speech_seconds(np.concatenate(list(spectra([noisy])))) > 20


def test_a_truncated_file_is_named(reading, tmp_path, capsys):
    (tmp_path / "a.m4a").write_bytes(reading.audio.read_bytes()[:200_000])
    assert main(["prepare", f"data.path={tmp_path}/a.m4a", f"data.script={reading.script}"]) == 1
    assert "Audio cut short: a.m4a ends early" in capsys.readouterr().err


def test_prepare_splits_unasked_and_only_once(
    reading, split_folder, known_cuts, tmp_path, own_data
):
    script = shutil.copy(reading.script, tmp_path)
    config = DataConfig(path=reading.audio, cache_dir=tmp_path / "cache", script=script)
    texts = [clip["text"] for clip in read_jsonl(split_folder / "segments.jsonl")]
    for _ in range(2):
        assert [clip.text for clip in prepare(config).sources.values()] == texts
    assert len(known_cuts) == 1
    next(tmp_path.glob("data/splits/*/wavs/*")).unlink()
    assert len(prepare(config).clips) == len(texts)
    Path(script).write_text(reading.script.read_text() + " The end.")
    prepare(config)
    assert len(known_cuts) == 3


@pytest.mark.parametrize("name", ["metadata.csv", "report.html", "wavs/chapter_1-0002.wav"])
def test_no_file_of_the_users_is_replaced(reading, known_cuts, tmp_path, name):
    (tmp_path / "wavs").mkdir()
    (tmp_path / name).write_text("mine")
    with pytest.raises(FastSpeechError, match=r"no record of writing|another program"):
        split(DataConfig(path=reading.audio), tmp_path)
    assert [path.read_text() for path in tmp_path.rglob("*.*")] == ["mine"]


def test_out_may_not_be_the_recordings_folder(reading, capsys):
    folder = reading.audio.parent
    assert main(["split", f"data.path={reading.audio}", f"out={folder}"]) == 2
    assert main(["split", f"data.path={folder}", f"out={folder}/clips"]) == 2
    assert capsys.readouterr().err.count("never written to") == 2


@pytest.mark.slow
@pytest.mark.usefixtures("own_data")
def test_a_transcript_is_made_once_confirmed_and_open_to_correction(reading, tmp_path, monkeypatch):
    calls, (first, *others) = [], reading.spans

    class Mishearing:
        def __init__(self, language, name):
            calls.append(name)

        def hear_each(self, batch, rate):
            assert sum(map(len, batch)) / rate == pytest.approx(
                len(reading.samples) / RATE, abs=0.1
            )
            assert max(map(len, batch)) < 30 * rate
            return [
                " ".join(["Thank you for watching this video.", *others]),
                *[""] * len(batch[1:]),
            ]

    monkeypatch.setattr(transcription, "load_listener", Mishearing)
    shutil.copy(reading.audio, tmp_path / "talk.m4a")
    config = DataConfig(path=tmp_path / "talk.m4a", cache_dir=tmp_path / "cache", transcribe=True)
    clips = split(config, tmp_path / "out")
    assert_right(clips, {text: reading.spans[text] for text in others})

    [transcript] = tmp_path.glob("out/transcripts/talk.*.srt")
    transcript.write_text(
        transcript.read_text().replace("Thank you for watching this video.", first)
    )
    assert split(config, tmp_path / "out")[0].text == first

    # With no out, it is kept apart from the cache.
    [transcript] = tmp_path.glob("data/transcripts/talk.*.srt")
    transcript.write_text(next(tmp_path.glob("out/transcripts/*.srt")).read_text())
    shutil.rmtree(tmp_path / "cache")
    assert read_clips(config.path, config)[0][0].text == first
    assert calls == ["openai/whisper-base"]


@pytest.mark.slow
@pytest.mark.usefixtures("own_data")
def test_clips_that_lack_their_text_are_transcribed_and_confirmed(corpus, tmp_path, monkeypatch):
    rows = [row[:2] for row in read_metadata(corpus)]
    heard = iter([rows[2][1], "Thank you for watching this video."])

    class Mishearing:
        def __init__(self, *_, **__):
            self.hear_each = lambda batch, rate: [next(heard)]

    monkeypatch.setattr(transcription, "load_listener", Mishearing)
    write_metadata(corpus, [(row[0], "" if n in (2, 5) else row[1]) for n, row in enumerate(rows)])
    config = DataConfig(path=corpus, cache_dir=tmp_path / "cache", transcribe=True)
    clips, skips, _ = read_clips(corpus, config)
    assert [(clip.id, clip.text) for clip in clips[10:]] == [
        ("transcribed/demo-003-0001", rows[2][1])
    ]
    assert [(skip.id, skip.reason) for skip in skips] == [("demo-006", "transcript not confirmed")]


def test_the_stored_version_is_read_and_a_later_one_is_refused(tmp_path):
    stored = Path(__file__).with_name("stored") / "segments.jsonl"
    first, second = read_cuts(stored)
    assert (first.file, first.start, first.end, first.text) == (
        "wavs/talk-0001.wav",
        4.5,
        6.25,
        "Good day.",
    )
    assert second.corrected
    (tmp_path / "later").write_text(stored.read_text().replace('"version": 1', '"version": 2'))
    with pytest.raises(CorpusError, match="later release"):
        read_cuts(tmp_path / "later")
