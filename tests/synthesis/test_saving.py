import io
import json
import tracemalloc
from dataclasses import replace
from unicodedata import normalize

import numpy as np
import pysubs2
import pytest
import soundfile
from PIL import Image

from fastspeech import Voice
from fastspeech.audio.encoding import SYNTHETIC_COMMENT
from fastspeech.cli import main
from fastspeech.errors import TextError
from fastspeech.synthesis.outputs import saving, side_files

from ..helpers import comment_tag


def test_writing_as_it_goes_gives_the_files_of_the_whole(voice, tmp_path, monkeypatch):
    monkeypatch.setattr(side_files, "_BLOCK", 50)
    text = "Dr. Lee paid $4 & left. “Go,” I said."
    speech = voice.speak(text)
    speech.save(tmp_path / "a.wav")
    assert voice.speak_to_file(text, tmp_path / "b.wav") == speech.seconds
    for path in tmp_path.glob("a.*"):
        assert path.read_bytes() == path.with_stem("b").read_bytes()
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), speech.mel)
    assert json.loads((tmp_path / "b.json").read_text())["spoken"] == (
        "doctor Lee paid four dollars and left. Go, I said."
    )

    cues = [cue.split("\n") for cue in (tmp_path / "b.srt").read_text().strip().split("\n\n")]
    assert [cue[::2] for cue in cues] == [["1", "Dr. Lee paid $4 & left."], ["2", "“Go,” I said."]]
    start, end = speech.words[7].start, speech.words[-1].end
    times = f"00:00:{start:06.3f} --> 00:00:{end:06.3f}"
    assert cues[1][1] == times.replace(".", ",")
    vtt = (tmp_path / "b.vtt").read_text()
    assert vtt.startswith("WEBVTT\n\n") and "$4 &amp; left" in vtt and times in vtt


def test_a_long_sentence_is_cut_into_cues_of_two_lines(voice, tmp_path):
    text = " ".join(["extraordinarily"] * 7)
    voice.speak_to_file(text, tmp_path / "a.wav", pace=4)
    cues = [cue.split("\n")[2:] for cue in (tmp_path / "a.srt").read_text().strip().split("\n\n")]
    assert [len(cue) for cue in cues] == [2, 2]
    assert " ".join(line for cue in cues for line in cue) == text


def test_a_loud_result_is_limited_and_never_wrapped(run, tmp_path, caplog):
    voice = Voice.load(run)
    speech = voice.speak("We go", energy=40)
    assert "turned down" in caplog.text and np.abs(speech.audio).max() <= 1
    replace(speech, audio=speech.audio * 5).save(tmp_path / "a.wav")
    np.testing.assert_allclose(soundfile.read(tmp_path / "a.wav")[0], speech.audio, atol=1e-4)


def test_a_failure_leaves_the_earlier_files_as_they_were(voice, tmp_path):
    speech = voice.speak("Go.")
    speech.save(tmp_path / "a.wav")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def failing():
        yield from [speech, speech]
        raise TextError("halfway")

    with pytest.raises(TextError, match="halfway"):
        saving.save(failing(), tmp_path / "a.wav", speech.settings)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_memory_of_writing_does_not_grow_with_the_length(voice, tmp_path, monkeypatch):
    monkeypatch.setattr(side_files, "PICTURE_SECONDS", 1)
    monkeypatch.setattr(side_files, "_BLOCK", 500)
    speech, peaks = voice.speak("We walk the dog."), []
    for count in (10, 10, 100):
        tracemalloc.start()
        parts = (replace(speech, audio=speech.audio.copy()) for _ in range(count))
        saving.save(parts, tmp_path / "a.wav", speech.settings)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]
    assert len(json.loads((tmp_path / "a.json").read_text())["words"]) == 400


def test_the_picture_has_a_pitch_curve(voice, tmp_path):
    speech = voice.speak("Go")
    tone = 0.5 * np.sin(np.arange(len(speech.audio), dtype=np.float32) * 0.05)
    for name, audio, drawn in (("tone", tone, True), ("silence", 0 * tone, False)):
        replace(speech, audio=audio).save(tmp_path / f"{name}.wav")
        pixels = np.asarray(Image.open(tmp_path / f"{name}.png"))
        assert (pixels == (0x16, 0x68, 0xB8)).all(axis=2).any() == drawn


def test_lines_are_named_by_number_and_a_bad_one_loses_no_other(run, tmp_path, capsys):
    (tmp_path / "in.txt").write_bytes(b"We go.\r\n\r\n<s>Bad\r\nSQL\r\n")
    (tmp_path / "words.txt").write_text("SQL = sequel\n")
    files = [f"text_file={tmp_path}/in.txt", f"lexicon={tmp_path}/words.txt", f"out={tmp_path}/o"]
    assert main(["infer", f"ckpt={run}", "lines=true", "pitch=+2", "energy=-3", *files]) == 1
    assert "Line 3: SSML" in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.glob("o/*.wav")) == ["0001.wav", "0004.wav"]
    assert json.loads((tmp_path / "o/0004.json").read_text())["spoken"] == "sequel."


def test_infer_passes_on_its_vocoder_and_shows_progress(run, tmp_path, capsys):
    arguments = ["infer", f"ckpt={run}", "text=Go. Go.", f"out={tmp_path}/a.wav"]
    assert main([*arguments, "vocoder=nowhere"]) == 2
    assert "vocoder=nowhere does not exist" in capsys.readouterr().err
    assert main(arguments) == 0
    assert "Speaking: 100%" in capsys.readouterr().err


def test_speech_of_a_frame_or_two_is_saved(voice, tmp_path):
    text = '<break time="0s"/><prosody rate="5">A</prosody><break time="0s"/>'
    assert 0 < voice.speak_to_file(text, tmp_path / "a.wav", pace=4) < 0.03
    assert soundfile.info(tmp_path / "a.wav").frames >= 256


@pytest.mark.parametrize("format", ["wav", "mp3", "flac", "ogg", "opus"])
def test_infer_writes_any_format_at_any_rate_and_nothing_else(run, voice, tmp_path, format):
    keys = "text=We go. We walk.", f"out={tmp_path}/a.{format}", "sample_rate=16000"
    assert (
        main(["infer", f"ckpt={run}", *keys, "side_files=false", f"backend={voice.backend}"]) == 0
    )
    [path], speech = tmp_path.iterdir(), voice.speak("We go. We walk.")
    audio, rate = soundfile.read(path)
    samples = round(speech.seconds * 16_000)
    if format == "mp3" and samples % 576:  # FFmpeg's last frame holds at least 47 samples
        samples += max(47 - samples % 576, 0)
    assert rate == 16_000 and len(audio) == pytest.approx(samples, abs=16)
    in_memory, _ = soundfile.read(io.BytesIO(speech.to_bytes(format, rate)))
    np.testing.assert_allclose(audio, in_memory, atol=1e-4 * (format == "ogg"))
    assert (
        comment_tag(path.read_bytes()) == comment_tag(speech.to_bytes(format)) == SYNTHETIC_COMMENT
    )


def test_standard_output_gets_only_the_audio(run, voice, tmp_path, monkeypatch, capfdbinary):
    monkeypatch.chdir(tmp_path)
    assert (
        main(["infer", f"ckpt={run}", "text=We go. We walk.", "out=-", f"backend={voice.backend}"])
        == 0
    )
    data = capfdbinary.readouterr().out
    assert data[:4] == b"RIFF" and data[44:] == voice.speak("We go. We walk.").to_bytes("pcm")
    assert main(["infer", f"ckpt={run}", "text=We go.", "out=-", "audio_format=mp3"]) == 0
    assert comment_tag(capfdbinary.readouterr().out) == SYNTHETIC_COMMENT
    assert not any(tmp_path.iterdir())


def test_subrip_text_is_not_taken_for_markup(voice, tmp_path):
    voice.speak_to_file("If a <b and c> d {e}. 1 < 2.", tmp_path / "a.wav", text_format="plain")
    cues = pysubs2.load(str(tmp_path / "a.srt"))
    assert [normalize("NFKC", cue.plaintext) for cue in cues] == ["If a <b and c> d {e}.", "1 < 2."]


def test_a_tag_that_is_only_text_names_the_key_that_speaks_it(voice):
    with pytest.raises(TextError, match="text_format=plain"):
        voice.speak("Use the <p> tag.")
    assert " p " in voice.speak("Use the <p> tag.", text_format="plain").spoken.lower()


def test_each_speech_has_its_own_notices_however_often_they_come(voice):
    text = '<speak>Go. <odd>We</odd> <phoneme ph="ʀo">row</phoneme> 語.</speak>'
    for _ in range(2):
        notices = " ".join(voice.speak(text, energy=40).notices)
        assert all(part in notices for part in ("<odd>", '"ʀ"', "語", "turned down"))
    assert ['"ʀ"' in str(part.notices) for part in voice.stream(text)] == [False, True]
    assert voice.speak("Go.", energy=-20).notices == []
