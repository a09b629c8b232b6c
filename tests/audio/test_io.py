import numpy as np
import pytest
import soundfile

from fastspeech.audio import decoding, read_recording, write_wav
from fastspeech.errors import AudioError


def tone(rate, seconds=1.0):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(int(rate * seconds)) / rate)


@pytest.mark.parametrize(
    ("name", "subtype", "rate", "channels"),
    [
        ("a.wav", "PCM_U8", 8000, 1),
        ("a.wav", "PCM_16", 22_050, 2),
        ("a.WAV", "PCM_24", 96_000, 1),
        ("a.wav", "PCM_32", 48_000, 1),
        ("a.wav", "FLOAT", 44_100, 2),
        ("a.flac", None, 16_000, 1),
        ("a.mp3", None, 44_100, 2),
        ("a.ogg", "VORBIS", 44_100, 1),
    ],
)
def test_any_format_gives_the_same_level_and_pitch(tmp_path, name, subtype, rate, channels):
    soundfile.write(tmp_path / name, np.tile(tone(rate)[:, None], channels), rate, subtype)
    samples = read_recording(tmp_path / name, 22_050).samples
    # FFmpeg drops the last 128 samples of a Vorbis file that has only one page.
    assert samples.shape == (22_050 - 64 if subtype == "VORBIS" else 22_050,)
    assert samples.std() == pytest.approx(0.5 / np.sqrt(2), rel=0.03)
    assert np.abs(np.fft.rfft(samples, 22_050)).argmax() == 440


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty audio"),
        (b"These are not the samples you want.", "unreadable audio"),
        (tone(8000)[:200], "too short"),
        (np.zeros(8000), "silent audio"),
        (np.append(tone(8000), np.nan), "invalid samples"),
        (tone(8000, 60), "too long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_audio_gives_its_reason(tmp_path, content, reason):
    path = tmp_path / "a.wav"
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        soundfile.write(path, content, 8000, "FLOAT")
    with pytest.raises(AudioError) as caught:
        read_recording(path, 22_050)
    assert caught.value.reason == reason


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3"])
def test_a_truncated_file_is_noticed(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    soundfile.write(path, np.random.default_rng(0).normal(0, 0.1, 160_000), 16_000)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(AudioError, match="cut short"):
        read_recording(path, 22_050)


def test_a_loud_result_is_limited_and_not_wrapped(tmp_path):
    write_wav(tmp_path / "a.wav", 8 * tone(8000), 8000)
    np.testing.assert_allclose(soundfile.read(tmp_path / "a.wav")[0], 1.98 * tone(8000), atol=1e-3)


@pytest.mark.parametrize("rate", [8000, 22_050, 48_000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_wav_has_the_bytes_that_libsndfile_writes(tmp_path, rate, dtype):
    """`split` knows the clips of earlier releases by their digests."""
    audio = np.random.default_rng(0).uniform(-0.99, 0.99, 100_001).astype(dtype) ** 3
    write_wav(tmp_path / "a.wav", audio, rate)
    soundfile.write(tmp_path / "b.wav", audio, rate)
    assert (tmp_path / "a.wav").read_bytes() == (tmp_path / "b.wav").read_bytes()


def test_no_samples_still_make_a_wav(tmp_path):
    write_wav(tmp_path / "a.wav", np.zeros(0, np.float32), 8000)
    assert soundfile.info(tmp_path / "a.wav").frames == 0


def test_a_clip_over_the_limit_is_judged_unread(tmp_path, monkeypatch):
    soundfile.write(tmp_path / "a.wav", tone(8000, 61), 8000)
    monkeypatch.delattr(decoding, "channel_blocks")
    with pytest.raises(AudioError, match="61 s; split it"):
        read_recording(tmp_path / "a.wav", 22_050)
