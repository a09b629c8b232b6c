import base64
import io
import struct
import wave

import av
import numpy as np
import pytest
import soundfile

from fastspeech.audio import read_recording, write_wav
from fastspeech.audio.encoding import FORMATS, SYNTHETIC_COMMENT, encode, encode_stream, output_rate
from fastspeech.config.synthesis import AUDIO_FORMATS
from fastspeech.errors import ConfigError
from fastspeech.pages import audio_url

from ..helpers import comment_tag

pytestmark = pytest.mark.filterwarnings("error")  # PyAV warns of an option that it did not use

RATE = 22_050
TONE = (0.5 * np.sin(2 * np.pi * 440 * np.arange(2 * RATE) / RATE)).astype(np.float32)


def decoded(data, format, rate):
    if format == "pcm":
        return np.frombuffer(data, "<i2") / 32768, rate
    if format == "ogg":
        return soundfile.read(io.BytesIO(data))
    with av.open(io.BytesIO(data)) as file:
        frames = list(file.decode(audio=0))
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    return samples / (32768 if samples.dtype == np.int16 else 1), frames[0].sample_rate


def test_the_command_line_offers_exactly_the_formats_that_can_be_written():
    assert tuple(FORMATS) == AUDIO_FORMATS


@pytest.mark.parametrize("sample_rate", [None, 8000, 48_000])
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_holds_the_sound_whole_and_streamed(format, sample_rate):
    arguments = np.array_split(TONE, 5), format, RATE, sample_rate
    wanted = output_rate(format, RATE, sample_rate)
    for data in (encode(*arguments), b"".join(encode_stream(*arguments))):
        samples, rate = decoded(data, format, wanted)
        assert rate == (48_000 if format == "opus" else wanted)  # as every Opus decoder gives it
        # FFmpeg leaves these codecs' first and last frames with their padding.
        assert 2 * rate <= len(samples) <= 2 * rate + (2048 if format in ("mp3", "aac") else 0)
        middle = samples[rate // 2 : 3 * rate // 2]
        assert np.abs(np.fft.rfft(middle)).argmax() == 440
        assert middle.std() == pytest.approx(TONE.std(), rel=0.06)


@pytest.mark.parametrize("format", ["wav", "flac", "mp3", "ogg"])
def test_a_whole_file_states_its_exact_length(format):
    assert soundfile.info(io.BytesIO(encode([TONE], format, RATE))).frames == len(TONE)


@pytest.mark.parametrize("rate", [8000, 22_050, 24_000, 44_100])
@pytest.mark.parametrize("format", ["mp3", "ogg", "opus"])
def test_a_lossy_file_starts_on_time(format, rate):
    click = np.zeros(rate, np.float32)
    click[rate // 2] = 0.9
    samples, heard_at = decoded(encode([click], format, rate), format, rate)
    assert samples.argmax() / heard_at == pytest.approx(0.5, abs=5e-4)


@pytest.mark.parametrize("format", sorted(FORMATS.keys() - {"ogg"}))  # its serial number is random
def test_the_same_samples_give_the_same_bytes_however_they_are_cut(format):
    assert encode([TONE], format, RATE) == encode(np.array_split(TONE, 7), format, RATE)


@pytest.mark.parametrize("format", FORMATS)
def test_a_stream_gives_sound_before_it_asks_for_the_next_block(format):
    noise = np.random.default_rng(0).uniform(-0.3, 0.3, 2 * RATE).astype(np.float32)
    blocks, size = iter([noise, noise]), 0
    for data in encode_stream(blocks, format, RATE):
        if not blocks.__length_hint__():
            break
        size += len(data)
    assert size > 0.25 * len(encode([noise, noise], format, RATE))


@pytest.mark.parametrize("format", sorted(FORMATS.keys() - {"pcm"}))
def test_only_synthetic_speech_is_tagged_and_the_tag_changes_no_sample(format):
    def streamed(*arguments, **options):
        return b"".join(encode_stream(*arguments, **options))

    for write in (encode, streamed):
        plain, tagged = (write([TONE], format, RATE, synthetic=each) for each in (False, True))
        assert comment_tag(plain) is None
        if (write, format) == (streamed, "wav"):
            assert tagged == plain
        else:
            assert comment_tag(tagged) == SYNTHETIC_COMMENT
        np.testing.assert_array_equal(*(decoded(each, format, RATE)[0] for each in (plain, tagged)))


@pytest.mark.parametrize("format", ["wav", "flac", "mp3", "ogg", "opus"])
def test_soundfile_and_our_own_reader_take_a_tagged_file_whole(format, tmp_path):
    (path := tmp_path / f"a.{format}").write_bytes(encode([TONE], format, RATE, synthetic=True))
    audio, rate = soundfile.read(path)
    assert len(audio) == 2 * rate
    assert read_recording(path, RATE).seconds == pytest.approx(2, abs=0.03)


def test_a_tagged_wav_keeps_its_samples_after_44_bytes():
    data, samples = (encode([TONE], format, RATE, synthetic=True) for format in ("wav", "pcm"))
    assert samples == encode([TONE], "pcm", RATE) == data[44 : 44 + len(samples)]
    assert struct.unpack_from("<4xI32xI", data) == (len(data) - 8, len(samples))
    with wave.open(io.BytesIO(data)) as file:
        assert (file.getframerate(), file.readframes(10 * RATE)) == (RATE, samples)


def test_recordings_in_clips_and_reports_are_not_tagged(tmp_path):
    write_wav(tmp_path / "clip.wav", TONE, RATE)
    assert comment_tag((tmp_path / "clip.wav").read_bytes()) is None
    assert comment_tag(base64.b64decode(audio_url(TONE, RATE).partition(",")[2])) is None


def test_what_a_format_cannot_hold_is_refused_at_once():
    with pytest.raises(ConfigError, match=r"16000, 24000, 48000 for opus, not 44100"):
        encode_stream([], "opus", RATE, 44_100)
    with pytest.raises(ConfigError, match="8000 to 192000 for wav"):
        encode_stream([], "wav", RATE, 100)
    with pytest.raises(ConfigError, match="no format 'm4b'"):
        encode_stream([], "m4b", RATE)
