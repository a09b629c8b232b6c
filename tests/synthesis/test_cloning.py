"""Cloning from what people have: `voice.clone`, `voice.save`, and `reference=` on commands."""

import logging
import shutil

import av
import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import lfilter

from fastspeech import Voice
from fastspeech.audio import decoding
from fastspeech.audio.features.pitch import track_pitch
from fastspeech.cli import main
from fastspeech.errors import AudioError, FastSpeechError, VoiceError
from fastspeech.model.profiles import PROFILE_POINTS
from fastspeech.synthesis import cloning
from fastspeech.voice import VoiceFile
from fastspeech.voice.file import FRAME_MEANS, PROFILES, SPEAKER_WEIGHTS

from ..helpers import assert_file_holds

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RATE = 22_050
TEXT = "We were all away on a long walk."
TIME = np.arange(8 * RATE) / RATE


@pytest.fixture(scope="module")
def stored():
    return VoiceFile.load("starter")


@pytest.fixture(scope="module")
def samples(reference):
    found, rate = soundfile.read(reference, dtype="float32")
    return soxr.resample(found, rate, RATE)


@pytest.fixture(scope="module")
def clean(stored, reference):
    return cloning.clone(stored, reference)


@pytest.fixture(scope="module")
def clone(starter, reference):
    return starter.clone(reference)


@pytest.fixture
def write(tmp_path):
    def write_wav(samples, rate=RATE):
        soundfile.write(tmp_path / "me.wav", samples, rate, "FLOAT")
        return tmp_path / "me.wav"

    return write_wav


def hiss(length, deviation):
    return deviation * np.random.default_rng(0).standard_normal(length)


def pause(seconds):
    return np.zeros(seconds * RATE)


def with_long_pauses(samples):
    return np.concatenate(
        [pause(40), samples[: 7 * RATE], pause(20), samples[7 * RATE :], pause(9)]
    )


def median_semitones(samples, settings):
    hertz = track_pitch(samples, settings)
    return 12 * np.log2(np.median(hertz[hertz > 0]))


def likeness(*clones, points=PROFILE_POINTS):
    """Return the correlation of two clones' departures from the usual speaker's sounds."""
    usual = clones[0].weights["profile_reader.usual"]
    profiles = [each.weights[PROFILES][0] for each in clones]
    return np.corrcoef([(p[:, 1:] - p[:, :1] * usual)[2:, :points].ravel() for p in profiles])[0, 1]


def assert_same_person(found, expected, least=0.85, points=PROFILE_POINTS):
    ours, theirs = found.speakers[0], expected.speakers[0]
    assert ours.pitch_mean == pytest.approx(theirs.pitch_mean, abs=0.5)
    assert ours.pitch_deviation == pytest.approx(theirs.pitch_deviation, rel=0.15)
    assert likeness(found, expected, points=points) > least


def test_a_clone_is_a_new_voice_with_one_speaker(starter, clone):
    assert clone.speakers == ["me"] and starter.speakers == ["default", "john", "kathleen"]
    assert (clone.info.name, clone.info.author, clone.info.licence) == (None, None, None)
    assert clone.info.credits[:-1] == starter.info.credits
    assert starter.info.licence in clone.info.credits[-1]


@pytest.mark.parametrize("speed", [0.7, 1.0, 1.2])
def test_a_clone_speaks_at_its_references_pitch(starter, samples, write, speed):
    changed = soxr.resample(samples, RATE * speed, RATE)
    speech = starter.clone(write(changed)).speak(f"{TEXT} The kettle was boiling.", temperature=0)
    expected = median_semitones(changed, speech.settings)
    assert median_semitones(speech.audio, speech.settings) == pytest.approx(expected, abs=2)


def test_another_speaker_gives_another_profile(stored, starter, clean, write):
    speech = starter.speak(f"{TEXT} The kettle was boiling. Judge my five vows.", speaker="john")
    assert likeness(cloning.clone(stored, write(speech.audio)), clean) < 0.5


def test_a_clone_takes_its_references_timbre(starter, clone, samples, write):
    def tilt(voice):
        bands = voice.speak(TEXT, temperature=0).mel.mean(axis=1)
        return bands[50:].mean() - bands[:20].mean()

    assert tilt(starter.clone(write(lfilter([0.2], [1, -0.8], samples)))) < tilt(clone) - 0.7


def test_a_saved_clone_speaks_the_same_and_can_clone_again(clone, reference, tmp_path):
    clone.save(path := tmp_path / "new folder" / "me.safetensors")
    loaded = Voice.load(path, device="cpu", backend=clone.backend)
    for voice in (loaded, loaded.clone(str(reference))):
        np.testing.assert_array_equal(voice.speak(TEXT).audio, clone.speak(TEXT).audio)
        assert voice.info == clone.info


def test_saving_replaces_only_a_voice(clone, starter, reference, tmp_path):
    memo = shutil.copy(reference, tmp_path / "me.wav")
    for path in (memo, tmp_path):
        with pytest.raises(FastSpeechError, match=r"is not a voice file.*another"):
            clone.save(path)
    assert memo.read_bytes() == reference.read_bytes()
    for voice in (starter, clone):
        voice.save(tmp_path / "voice.safetensors")
    assert VoiceFile.load(tmp_path / "voice.safetensors").speakers[0].name == "me"


def test_a_saved_clone_holds_nothing_of_the_recording_but_averages(
    stored, clone, reference, samples, write, tmp_path
):
    clone.save(path := tmp_path / "me.safetensors")
    for private in (reference.stem, reference.parent.name, str(tmp_path), stored.source):
        assert private.encode() not in path.read_bytes()
    saved, brief = VoiceFile.load(path), cloning.clone(stored, write(samples[: 5 * RATE]))
    assert saved.as_file().tensors.keys() == stored.as_file().tensors.keys()
    own = [k for k, w in saved.weights.items() if not np.array_equal(w, stored.weights[k])]
    assert sorted(own) == sorted(SPEAKER_WEIGHTS)
    for name in own:
        assert saved.weights[name].shape == brief.weights[name].shape
        assert saved.weights[name].size == stored.weights[name][0].size < 4000


def test_a_phones_stereo_m4a_gives_the_same_person(stored, clean, samples, tmp_path):
    channels = np.stack([soxr.resample(samples, RATE, 48_000)] * 2)
    with av.open(str(path := tmp_path / "Voice memo, é.M4A"), "w", "ipod") as file:
        stream = file.add_stream("aac", 48_000, layout="stereo")
        frame = av.AudioFrame.from_ndarray(channels, "fltp", "stereo")
        frame.rate = 48_000
        file.mux([*stream.encode(frame), *stream.encode()])
    assert_same_person(cloning.clone(stored, path), clean)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: np.column_stack([0 * x, x]),
        lambda x: np.column_stack([x, -x]),
        lambda x: x / 100,
        lambda x: x / 2 + 0.2,
        lambda x: with_long_pauses(x) + hiss(len(with_long_pauses(x)), 2e-4),
    ],
    ids=["one channel", "opposed channels", "quiet", "offset", "long pauses"],
)
def test_channels_level_and_silence_do_not_change_the_person(stored, clean, samples, write, change):
    found = cloning.clone(stored, write(change(samples)))
    assert_same_person(found, clean)
    assert np.abs(found.weights[FRAME_MEANS] - clean.weights[FRAME_MEANS]).mean() < 0.15


def test_long_digital_silences_leave_the_person(stored, clean, samples, write):
    assert_same_person(cloning.clone(stored, write(with_long_pauses(samples))), clean, least=0.6)


def test_a_telephones_rate_gives_the_same_person_within_its_band(stored, clean, samples, write):
    found = cloning.clone(stored, write(soxr.resample(samples, RATE, 8000), 8000))
    assert_same_person(found, clean, points=48)


def in_a_room(samples, decibels):
    """Return a memo with pauses, hum, and hiss this far below its speech."""
    memo, level = np.concatenate([pause(10), samples, pause(5)]), samples.std()
    hum = 0.1 * level * np.sin(2 * np.pi * 50 * np.arange(len(memo)) / RATE)
    return memo + hum + hiss(len(memo), level * 10 ** (-decibels / 20))


def test_some_noise_and_hum_leave_the_person(stored, clean, samples, write):
    found = cloning.clone(stored, write(in_a_room(samples, 25)))
    assert_same_person(found, clean, least=0.6, points=48)


def test_speech_in_loud_noise_is_accepted_and_keeps_its_pitch(stored, clean, samples, write):
    [found] = cloning.clone(stored, write(in_a_room(samples, 10))).speakers
    assert found.pitch_mean == pytest.approx(clean.speakers[0].pitch_mean, abs=0.5)


@pytest.mark.slow
def test_only_the_start_of_a_very_long_file_is_read(
    stored, clean, samples, tmp_path, monkeypatch, caplog
):
    soundfile.write(path := tmp_path / "book.wav", np.tile(samples, 60), RATE)
    read, blocks = [], decoding.blocks
    monkeypatch.setattr(
        decoding, "blocks", lambda *given: (read.append(len(b)) or b for b in blocks(*given))
    )
    with caplog.at_level(logging.INFO, "fastspeech"):
        assert_same_person(cloning.clone(stored, path), clean)
    assert sum(read) < 310 * RATE and "first 60 seconds" in caplog.text


@pytest.mark.parametrize("seconds", [0, 0.005, 1, 2.8])
@pytest.mark.parametrize("padding", [0, 10])
def test_under_three_seconds_of_speech_is_refused(stored, samples, write, seconds, padding):
    memo = np.concatenate([samples[RATE:][: int(seconds * RATE)], pause(padding)])
    with pytest.raises(FastSpeechError, match=r"me\.wav .*(needs 3\. Give a recording|reference)"):
        cloning.clone(stored, write(memo))


def test_the_seconds_in_the_error_are_rounded_down(stored, samples, write):
    for length in np.arange(1.05, 3, 0.3):
        memo = np.concatenate([samples[: int(length * RATE)], pause(3)])
        with pytest.raises(VoiceError, match=r"has [012]\.\d seconds"):
            cloning.clone(stored, write(memo))


def test_four_seconds_are_enough_and_a_rooms_noise_is_not_counted(stored, samples, write):
    assert cloning.clone(stored, write(samples[: 4 * RATE])).speakers[0].name == "me"
    memo = np.concatenate([samples[: 2 * RATE], pause(10)])
    with pytest.raises(VoiceError, match=r"has [12]\.\d seconds of speech"):
        cloning.clone(stored, write(memo + hiss(len(memo), 0.003)))


def tune(steps, decay=0.0, vibrato=0.0):
    """Return a melody of notes with harmonics, each a chord of these semitones."""
    notes = np.random.default_rng(0).choice([0, 2, 4, 5, 7, 9], 20).repeat(len(TIME) // 20)
    hertz = 220 * 2 ** (notes / 12) * (1 + vibrato * np.sin(2 * np.pi * 5 * TIME))
    phase = 2 * np.pi * hertz.cumsum() / RATE
    sound = sum(np.sin(n * 2 ** (step / 12) * phase) / n for step in steps for n in range(1, 9))
    return 0.1 * sound * np.exp(-decay * (TIME % 0.4))


NOT_SPEECH = {
    "silence": lambda: 0 * TIME,
    "an offset": lambda: 0 * TIME + 0.1,
    "a tone": lambda: 0.3 * np.sin(2 * np.pi * 220 * TIME),
    "a siren": lambda: 0.3 * np.sin(2 * np.pi * (250 + 99 * np.sin(6 * TIME)).cumsum() / RATE),
    "white noise": lambda: hiss(len(TIME), 0.1),
    "rumble": lambda: lfilter([0.01], [1, -0.99], hiss(len(TIME), 1)),
    "drums": lambda: hiss(len(TIME), 0.2) * np.exp(-20 * (TIME % 0.3)),
    "a piano": lambda: tune([0], decay=5),
    "chords": lambda: tune([0, 4, 7], decay=3),
    "a violin": lambda: tune([0], decay=1, vibrato=0.01),
}


@pytest.mark.parametrize("kind", NOT_SPEECH)
def test_what_is_not_speech_is_refused(stored, write, kind):
    with pytest.raises(VoiceError, match=r"me\.wav .* Give a recording of one person"):
        cloning.clone(stored, write(NOT_SPEECH[kind]()))


@pytest.mark.parametrize("kind", ["missing", "empty", "cut short", "text", "NaN", "folder"])
def test_a_file_that_cannot_be_read_is_named(starter, reference, samples, write, tmp_path, kind):
    path = tmp_path / "me.wav"
    {
        "missing": lambda: None,
        "empty": path.touch,
        "cut short": lambda: path.write_bytes(reference.read_bytes()[:300_000]),
        "text": lambda: path.write_text("Hello, this is me.\n" * 99),
        "NaN": lambda: write(np.append(samples, np.nan)),
        "folder": path.mkdir,
    }[kind]()
    with pytest.raises(AudioError, match=r"Cannot use .*me\.wav as a reference \(.+\)"):
        starter.clone(path)


def test_a_voice_that_cannot_clone_names_one_that_can(voice, reference):
    with pytest.raises(VoiceError, match=r"voice\.safetensors cannot clone.*ckpt=starter"):
        voice.clone(reference)


def test_infer_speaks_as_the_reference_and_never_replaces_it(clone, reference, tmp_path, capsys):
    memo = shutil.copy(reference, tmp_path / "me.wav")
    command = ["infer", f"reference={memo}", f"text={TEXT}", "device=cpu", "side_files=false"]
    assert main([*command, f"out={tmp_path}/a.wav", f"backend={clone.backend}"]) == 0
    assert_file_holds(tmp_path / "a.wav", clone.speak(TEXT))
    assert main([*command, f"out={memo}", "overwrite=true"]) == 2
    assert memo.read_bytes() == reference.read_bytes()
    assert main([*command, f"out={tmp_path}/b.wav", "speaker=john"]) == 2
    assert "john" in capsys.readouterr().err


@pytest.mark.parametrize(
    "command",
    ["infer", "serve port=0", "export out=a.onnx", "export out=a.onnx format=piper"],
)
def test_a_command_says_in_a_few_lines_why_it_cannot_clone(
    run, reference, samples, write, tmp_path, monkeypatch, capsys, command
):
    monkeypatch.chdir(tmp_path)
    for ckpt, recording, cause in [
        (run, reference, "cannot clone"),
        ("starter", "gone.m4a", "gone.m4a"),
        ("starter", write(samples[:RATE]), "seconds of speech"),
    ]:
        assert main([*command.split(), f"ckpt={ckpt}", f"reference={recording}"]) == 1
        error = capsys.readouterr().err
        assert cause in error and "Traceback" not in error and len(error.splitlines()) < 5
    assert [path.name for path in tmp_path.iterdir()] == ["me.wav"]
