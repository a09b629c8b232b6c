import json
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import torch
from PIL import Image

from fastspeech import Speech, Voice
from fastspeech.audio import read_recording, write_wav
from fastspeech.errors import ConfigError, TextError, VoiceError
from fastspeech.ops import backend
from fastspeech.text import PAUSES
from fastspeech.voice import VoiceFile

TEXT = "The kettle was boiling, so I came down. We walk the dog!"


def test_speech_is_saved_with_its_mel_timings_and_picture(voice, tmp_path):
    speech = voice.speak(TEXT)
    speech.save(tmp_path / "new/a.wav")
    samples, rate = soundfile.read(tmp_path / "new/a.wav")
    assert rate == speech.sample_rate == 22_050
    np.testing.assert_allclose(samples, speech.audio, atol=1e-4)
    assert np.load(tmp_path / "new/a.npy").shape == (80, len(samples) / 256)
    assert np.std(Image.open(tmp_path / "new/a.png")) > 25
    record = json.loads((tmp_path / "new/a.json").read_text())
    assert record["spoken"] == TEXT
    assert [word["text"] for word in record["words"]] == [w.strip(",.!") for w in TEXT.split()]
    for tier in ("words", "phones"):
        times = [entry[key] for entry in record[tier] for key in ("start", "end")]
        assert times == sorted(times) and times[-1] < len(samples) / rate


def test_timings_point_at_the_sound(voice):
    speech = voice.speak(TEXT)

    def peak(start, end):
        return np.abs(speech.audio[int(start * 22_050) : int(end * 22_050)]).max()

    assert min(peak(word.start, word.end) for word in speech.words) > 0.01
    assert peak(0, speech.words[0].start / 2) < 0.001


def test_a_stream_is_the_same_speech_by_sentences(voice):
    parts = list(voice.stream(TEXT))
    assert len(parts) == 2
    np.testing.assert_array_equal(Speech.join(parts).audio, voice.speak(TEXT).audio)


@pytest.mark.parametrize("pace", [0.5, 2])
def test_pace_scales_the_length_and_loses_no_phone(voice, pace):
    usual, changed = voice.speak(TEXT), voice.speak(TEXT, pace=pace)
    assert changed.seconds == pytest.approx(usual.seconds / pace, rel=0.03)
    assert all(phone.end > phone.start for phone in changed.phones)


@pytest.mark.parametrize(
    ("mode", "limit"), [("fp16_master", 0.05), ("bf16_master", 0.2), ("bf16_amp", 0.2)]
)
def test_half_precision_sounds_the_same(mel_voice, mel_run, hardware, mode, limit):
    hardware("cpu+bf16")
    voices = mel_voice, Voice.load(mel_run, precision=mode)
    exact, half = (each.speak("A", temperature=0) for each in voices)
    assert half.mel.dtype == np.float32
    assert 0 < np.abs(half.mel - exact.mel).max() < limit


@pytest.mark.parametrize("mode", ["tf32", "fp16_amp", "bf16_amp"])
def test_a_mode_that_the_device_lacks_speaks_in_fp32(run, hardware, caplog, mode):
    voice = Voice.load(run, device="cpu", backend="torch")
    hardware("cpu")
    spoken = Voice.load(run, precision=mode).speak("A")
    assert f"asked for {mode}, using fp32" in caplog.text
    np.testing.assert_array_equal(spoken.mel, voice.speak("A").mel)


@pytest.mark.parametrize("weight", ["variance_adaptor.duration.out.bias", "head.projection.bias"])
def test_a_voice_that_gives_nan_says_so(run, tmp_path, weight):
    stored = VoiceFile.load(run)
    broken = {**stored.weights, weight: stored.weights[weight] * np.nan}
    replace(stored, weights=broken).save(tmp_path / "broken.safetensors")
    with pytest.raises(VoiceError, match="NaN"):
        Voice.load(tmp_path / "broken.safetensors").speak("Hello.")


@pytest.mark.parametrize("text", ["", "  ", "?!...", "😀", "你好"])
def test_text_with_no_words_is_an_error(voice, text):
    with pytest.raises(TextError, match="Nothing to speak"):
        voice.speak(text)


def test_words_among_emoji_are_spoken_with_a_notice(voice, caplog):
    assert voice.speak("Good 😀 day").spoken == "Good day."
    assert "😀" in caplog.text


@pytest.mark.parametrize("pace", [0, -1, float("nan"), 100])
def test_an_impossible_pace_is_refused(voice, pace):
    with pytest.raises(ConfigError, match="pace"):
        voice.stream("Hello", pace=pace)


def test_one_letter_gives_audio(voice):
    assert np.abs(voice.speak("A").audio).max() > 0.01


def test_a_stream_reads_no_further_than_it_speaks(voice, caplog):
    parts = voice.stream("First. Second. " + "And more. " * 50_000 + "😀")
    assert [next(parts).spoken, next(parts).spoken] == ["First.", "Second."]
    assert "😀" not in caplog.text


def test_a_long_first_sentence_streams_with_the_same_mel(mel_voice):
    text = "we walk the dog " * 11
    [part], whole = mel_voice.stream(text), mel_voice.speak(text)
    np.testing.assert_array_equal(part.mel, whole.mel)
    assert part.seconds > 6 and np.std(part.audio) == pytest.approx(np.std(whole.audio), rel=0.1)


@pytest.mark.parametrize("options", [{}, {"energy": 20}, {"pace": 0.4}])
def test_a_long_first_sentence_leaves_in_parts_with_the_samples_of_speak(starter, options):
    text = 'We paid $4.07 <break time="1s"/> for ' + "the old grey house and " * 8 + "no more. Go."
    parts, whole = list(starter.stream(text, **options)), starter.speak(text, **options)
    joined = Speech.join(parts)
    np.testing.assert_array_equal(joined.audio, whole.audio)
    np.testing.assert_array_equal(joined.mel, whole.mel)
    assert (joined.spoken, joined.notices) == (whole.spoken, whole.notices)
    for tier in ("words", "phones", "written"):
        assert [(t.text, t.start, t.end) for t in getattr(joined, tier)] == [
            (t.text, pytest.approx(t.start), pytest.approx(t.end)) for t in getattr(whole, tier)
        ]
    assert all(0 <= w.start < w.end <= part.seconds + 1e-6 for part in parts for w in part.words)
    assert (parts[0].seconds < 3) == (starter.backend == "onnx")


def test_a_line_is_the_same_alone_and_in_a_batch(mel_voice, monkeypatch):
    monkeypatch.setattr("fastspeech.synthesis.synthesiser.BATCH_PHONES", 30)
    lines = ["A dog.", "...", TEXT, "Go <emphasis>home</emphasis>"]
    results = list(mel_voice.speak_lines(lines, pace=1.2))
    assert isinstance(results.pop(1), TextError)
    for line, result in zip([lines[0], *lines[2:]], results, strict=True):
        np.testing.assert_allclose(result.mel, mel_voice.speak(line, pace=1.2).mel, atol=1e-4)


def test_a_voice_of_characters_says_what_it_does_with_others(run, tmp_path, caplog):
    stored = VoiceFile.load(run)
    letters = iter("abcdefghijklmnopqrstuvwxyz" + "".join(map(chr, range(0x430, 0x460))))
    symbols = tuple(s if s in PAUSES else next(letters) for s in stored.symbols)
    replace(stored, language="characters", symbols=symbols).save(tmp_path / "v.safetensors")
    speech = Voice.load(tmp_path / "v.safetensors").speak("Bé 12 aŋa")
    assert [phone.text for phone in speech.phones] == list("beaa")
    assert 'never met "é"' in caplog.text and "12ŋ" in caplog.text


PIECES = (
    *("<s>a</s>", "<b>1</b>", "</s>", '<break time="9ms"/>', "<", "&", "\x1b[1m", "\ud800"),
    *("$", "12", "3.", "1/2", ":", "-", "A", "Dr.", "'s", "\n\n", " ", " ", "km", "@a.bc", "IV"),
)


def test_any_text_gives_finite_audio_or_a_clear_error(voice):
    rng, spoken = random.Random(0), 0

    def piece():
        limit = rng.choice([0, 0, 128, 128, 0x300, 0x110000])
        return chr(rng.randrange(limit)) if limit else rng.choice(PIECES)

    for _ in range(60):
        try:
            speech = voice.speak("".join(piece() for _ in range(6)), pace=2)
        except TextError:
            continue
        assert len(speech.audio) and np.isfinite(speech.audio).all()
        spoken += 1
    assert spoken > 40


def test_loading_and_speaking_in_threads_change_nothing_in_the_process(run, monkeypatch, unloaded):
    expected, state = (
        Voice.load(run, precision="fp16_master").speak("Hello."),
        torch.get_rng_state(),
    )
    for cache in (backend._choose, backend._load):  # so that the threads check the kernels too
        cache.cache_clear()
    for setter in ("set_default_dtype", "set_rng_state", "set_float32_matmul_precision"):
        monkeypatch.delattr(torch, setter)

    def speak(mode):
        return Voice.load(run, precision=mode, device="cpu").speak("Hello.")

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(speak, ["fp16_master", "fp32", "fp16_master", "bf16_master"] * 2))
    assert all(np.array_equal(speech.mel, expected.mel) for speech in results[::2])
    assert torch.get_rng_state().equal(state)


def test_strings_are_paths_and_a_tilde_is_home(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    home.mkdir()
    VoiceFile.load(str(run)).save("~/voice")
    voice = Voice.load("~/voice")
    voice.speak_to_file("Hi.", "~/a.wav")
    voice.speak("Hi.").save("~/b.wav")
    write_wav("~/c.wav", read_recording("~/a.wav", 8000).samples, 8000)
    assert sorted(path.name for path in home.glob("*.wav")) == ["a.wav", "b.wav", "c.wav"]
    assert list(tmp_path.iterdir()) == [home]


def test_one_string_is_its_lines_and_not_its_characters(run):
    voice = Voice.load(run)
    assert [speech.spoken for speech in voice.speak_lines("Hi you.")] == ["Hi you."]
    assert [speech.spoken for speech in voice.speak_lines("Hi.\n\nYou.\n")] == ["Hi.", "You."]


def test_every_way_of_speaking_takes_a_text_format(voice):
    assert voice.speak("# Hi\n[there](a.md)").spoken == "Hi. there."
    assert next(voice.stream("A <p> tag.", text_format="plain")).spoken == "A p tag."
    [line] = voice.speak_lines(["[Go](on)"], text_format="markdown")
    assert line.spoken == "Go."
    with pytest.raises(ConfigError, match="auto, plain, ssml, markdown, html"):
        voice.speak("Hi", text_format="latex")
