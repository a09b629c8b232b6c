import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import av
import numpy as np
import pytest
import soundfile
from scipy.signal import correlate

from fastspeech.audio import Segment, decoding, read_recording
from fastspeech.errors import AudioError

RATE, SECONDS = 48_000, 4
_TIMES = np.arange(RATE * SECONDS) / RATE
# A rising tone, whose every moment is unlike the others.
SWEEP = (0.4 * np.sin(2 * np.pi * (200 * _TIMES + 200 * _TIMES**2))).astype(np.float32)

# By file name: FFmpeg's muxer, its encoder, and any options.
WHOLE = {
    "a.m4a": ("ipod", "aac"),
    "lossless.m4a": ("ipod", "alac"),
    "video.mp4": ("mp4", "aac"),
    "indexed-first.m4a": ("ipod", "aac", {"movflags": "faststart"}),
    "indexed-first.mov": ("mov", "pcm_s16le", {"movflags": "faststart"}),
    "fragments.m4a": ("ipod", "aac", {"movflags": "empty_moov", "frag_duration": "500000"}),
    "a.mp3": ("mp3", "libmp3lame"),
    "a.aac": ("adts", "aac"),
    "a.webm": ("webm", "libopus"),
    "video.mkv": ("matroska", "flac"),
    "a.opus": ("ogg", "libopus"),
    "a.aiff": ("aiff", "pcm_s16be"),
    "a.caf": ("caf", "pcm_s16be"),
    "lossless.caf": ("caf", "alac"),
    "a.au": ("au", "pcm_s16be"),
    "a.w64": ("w64", "pcm_s16le"),
    "a.wma": ("asf", "wmav2"),
    "video.avi": ("avi", "pcm_s16le"),
    "a.wv": ("wv", "wavpack"),
    "misnamed.wav": ("ipod", "aac"),
}
# These state no length, so no reader can tell that one was cut between two frames.
STREAMED = {
    "piped.mp3": ("mp3", "libmp3lame"),
    "piped.flac": ("flac", "flac"),
    "piped.wav": ("wav", "pcm_s16le"),
    "piped.au": ("au", "pcm_s16be"),
    "piped.caf": ("caf", "pcm_s16be"),
    "piped.webm": ("webm", "libopus"),
    "video.mpg": ("mpeg", "mp2"),
    "video.ts": ("mpegts", "aac"),
    "a.ac3": ("ac3", "ac3"),
    "a.flv": ("flv", "aac"),
}


def encode(path, muxer, codec, options=None, tracks=1):
    with path.open("wb") as file:
        target = SimpleNamespace(write=file.write) if "piped" in path.name else str(path)
        with av.open(target, "w", muxer, container_options=options) as container:
            sounds = [container.add_stream(codec, RATE, layout="mono") for _ in range(tracks)]
            work = [
                (sound, av.AudioFrame.from_ndarray(SWEEP[None], "flt", "mono")) for sound in sounds
            ]
            for sound, frame in work:
                sound.codec_context.bit_rate, frame.rate, frame.pts = 96_000, RATE, 0
            if "video" in path.name:
                video = container.add_stream("mpeg4", 25, width=16, height=16)
                work.append((video, av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))))
            for stream, frame in work:
                container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.fixture(scope="module")
def encoded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoded")
    return {name: encode(folder / name, *kind) for name, kind in (WHOLE | STREAMED).items()}


def place_of(part, whole):
    return int(correlate(whole, part, "valid").argmax())


@pytest.mark.parametrize("name", WHOLE | STREAMED)
def test_every_kind_of_file_gives_all_its_sound(encoded, name, caplog):
    samples = read_recording(encoded[name], RATE).samples
    assert len(samples) == pytest.approx(len(SWEEP), abs=0.06 * RATE)  # an encoder's padding
    inner = SWEEP[RATE // 10 : -RATE // 10]
    start = place_of(inner, samples)
    assert np.std(samples[start : start + len(inner)] - inner) < 0.1 * inner.std()
    assert name.endswith(decoding.SUFFIXES) and not caplog.messages
    np.testing.assert_array_equal(np.concatenate(list(decoding.blocks(encoded[name]))), samples)


@pytest.mark.parametrize("name", WHOLE | STREAMED)
def test_a_segment_is_found_by_seeking_to_within_a_millisecond(encoded, name, caplog):
    part = read_recording(encoded[name], RATE, Segment(2.5, 1)).samples
    assert len(part) == RATE and not caplog.messages
    assert place_of(part, read_recording(encoded[name], RATE).samples) == pytest.approx(
        2.5 * RATE, abs=48
    )


@pytest.mark.parametrize("share", [0.67, 0.93])
@pytest.mark.parametrize("name", [*WHOLE, "piped.flac"])
def test_a_truncated_file_is_named_as_cut_short(encoded, name, share, tmp_path):
    whole = encoded[name].read_bytes()
    (tmp_path / name).write_bytes(whole[: int(len(whole) * share)])
    with pytest.raises(AudioError, match=rf"audio cut short \({name} .*copy it again"):
        list(decoding.blocks(tmp_path / name))


def test_an_mp4_that_lacks_only_its_last_bytes_is_cut_short(encoded, tmp_path):
    (tmp_path / "a.mov").write_bytes(encoded["indexed-first.mov"].read_bytes()[:-100])
    with pytest.raises(AudioError, match="cut short"):
        list(decoding.blocks(tmp_path / "a.mov"))


@pytest.mark.parametrize(
    ("name", "format"), [("a.sph", "NIST"), ("a.ogg", "OGG"), ("a.rf64", "RF64")]
)
def test_the_kinds_that_pyav_cannot_write_are_read_too(tmp_path, name, format):
    soundfile.write(tmp_path / name, SWEEP, RATE, format=format)
    samples = read_recording(tmp_path / name, RATE).samples
    assert len(samples) == len(SWEEP) and np.std(samples - SWEEP) < 0.1 * SWEEP.std()


def test_a_telephones_amr_is_read(tmp_path):
    """There is no encoder at hand, but any 31 bytes after a frame's header are 20 ms of sound."""
    random = np.random.default_rng(0)
    frames = b"".join(b"\x3c" + random.bytes(31) for _ in range(50))
    (tmp_path / "a.amr").write_bytes(b"#!AMR\n" + frames)
    assert len(read_recording(tmp_path / "a.amr", 8000).samples) == 8000


def test_a_variable_rate_mp3_with_no_length_header_is_read_to_its_end(tmp_path):
    """Its loud start has large frames, from which the length is estimated at far too little."""
    path, noise = tmp_path / "a.mp3", np.random.default_rng(0).normal(0, 0.2, RATE)
    soundfile.write(
        path, np.append(noise, SWEEP), RATE, bitrate_mode="VARIABLE", compression_level=0.2
    )
    with av.open(str(path)) as container:
        frames = b"".join(map(bytes, container.demux()))
    path.write_bytes(frames)
    assert b"Xing" not in frames and soundfile.info(path).duration < 0.7 * (SECONDS + 1)
    assert read_recording(path, RATE).seconds == pytest.approx(SECONDS + 1, abs=0.06)


@pytest.mark.parametrize("gains", [(1, -1), (1, -0.9), (1, 1)])
def test_an_inverted_channel_does_not_cancel_the_speech(tmp_path, gains):
    noise = np.random.default_rng(0).normal(0, 0.003, (len(SWEEP), 2))
    soundfile.write(tmp_path / "a.wav", SWEEP[:, None] * gains + noise, RATE)
    streamed = np.concatenate(list(decoding.blocks(tmp_path / "a.wav")))
    for samples in (read_recording(tmp_path / "a.wav", RATE).samples, streamed):
        assert np.std(samples - SWEEP * np.abs(gains).mean()) < 0.003


def test_a_tag_that_is_not_utf_8_does_not_stop_the_reading(tmp_path):
    with soundfile.SoundFile(path := tmp_path / "a.wav", "w", RATE, 1) as file:
        file.title = "Cafe"
        file.write(SWEEP)
    path.write_bytes(path.read_bytes().replace(b"Cafe", "Café".encode("cp1252"), 1))
    assert len(read_recording(path, RATE).samples) == len(SWEEP)


def test_a_video_with_no_sound_says_so(tmp_path):
    with pytest.raises(AudioError, match="has no sound track"):
        decoding.probe(encode(tmp_path / "video.mp4", "mp4", "aac", tracks=0))


def test_a_second_sound_track_is_not_left_out_in_silence(tmp_path, caplog):
    read_recording(encode(tmp_path / "a.mkv", "matroska", "flac", tracks=2), RATE)
    assert "2 sound tracks" in caplog.text


def test_the_default_sound_track_is_read(tmp_path):
    with av.open(str(path := tmp_path / "a.mkv"), "w") as container:
        streams = [container.add_stream("flac", RATE, layout="mono") for _ in range(2)]
        streams[1].disposition = av.stream.Disposition.default
        for stream, samples in zip(streams, (SWEEP[:RATE], SWEEP), strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            frame.rate, frame.pts = RATE, 0
            container.mux([*stream.encode(frame), *stream.encode(None)])
    assert len(read_recording(path, RATE).samples) == len(SWEEP)


def copy_packets(source, path, retime):
    """As `ffmpeg -c copy`. `retime` gives a packet's new time, or None to leave it out."""
    with av.open(str(source)) as old, av.open(str(path), "w") as new:
        stream = new.add_stream_from_template(old.streams.audio[0])
        for packet in old.demux(audio=0):
            if packet.size and (time := retime(float(packet.pts * packet.time_base))) is not None:
                packet.pts = packet.dts = round(time / packet.time_base)
                packet.stream = stream
                new.mux(packet)
    return path


@pytest.mark.parametrize("name", ["a.m4a", "a.webm", "a.opus"])
def test_a_gap_in_a_recording_is_silence(encoded, tmp_path, name):
    path = copy_packets(
        encoded[name], tmp_path / name, lambda time: time + 0.4 if time > 1 else time
    )
    samples = read_recording(path, RATE).samples
    assert len(samples) / RATE == pytest.approx(SECONDS + 0.4, abs=0.06)
    assert np.sum(samples == 0) / RATE == pytest.approx(0.4, abs=0.04)
    assert place_of(SWEEP[2 * RATE : 3 * RATE], samples) / RATE == pytest.approx(2.4, abs=0.04)


def test_many_small_gaps_as_between_joined_files_are_no_sign_of_truncation(encoded, tmp_path):
    path = copy_packets(encoded["a.m4a"], tmp_path / "a.m4a", lambda t: t + 0.01 * int(8 * t))
    assert read_recording(path, RATE).seconds >= SECONDS


@pytest.mark.parametrize("name", ["a.opus", "a.webm"])
def test_a_recording_whose_clock_starts_late_is_read(encoded, tmp_path, name):
    path = copy_packets(encoded[name], tmp_path / name, lambda time: time + 100)
    assert read_recording(path, RATE).seconds == pytest.approx(SECONDS, abs=0.06)


def test_a_piece_copied_out_of_a_long_flac_is_read(tmp_path):
    """It keeps the header of the whole."""
    soundfile.write(tmp_path / "long.flac", np.tile(SWEEP, 20), RATE)
    with av.open(str(tmp_path / "long.flac")) as container:
        packets = [bytes(packet) for packet in container.demux()]
    whole = (tmp_path / "long.flac").read_bytes()
    (tmp_path / "a.flac").write_bytes(whole[: whole.index(packets[0])] + b"".join(packets[90:120]))
    assert len(read_recording(tmp_path / "a.flac", RATE).samples) == 30 * 4096


def test_firefoxs_ogg_with_no_last_page_is_read(encoded, tmp_path):
    whole = encoded["a.opus"].read_bytes()
    (tmp_path / "a.webm").write_bytes(whole[: whole.rindex(b"OggS")])
    assert SECONDS - 1.1 < read_recording(tmp_path / "a.webm", RATE).seconds < SECONDS + 0.1


def test_a_playlist_opens_no_other_file(encoded, tmp_path):
    (tmp_path / "b.aac").write_bytes(encoded["a.aac"].read_bytes())
    (tmp_path / "a.wav").write_text("ffconcat version 1.0\nfile b.aac\n")
    with pytest.raises(AudioError, match="not audio or video"):
        decoding.probe(tmp_path / "a.wav")


def test_blocks_are_resampled_in_memory_that_does_not_grow(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.tile(SWEEP, 30), RATE)  # 23 MB as float32
    assert decoding.probe(tmp_path / "a.wav") == decoding.Probe(RATE, 1, 30 * SECONDS)
    next(decoding.blocks(tmp_path / "a.wav", 16_000))  # imports
    tracemalloc.start()
    samples = sum(map(len, decoding.blocks(tmp_path / "a.wav", 16_000)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert samples == 30 * SECONDS * 16_000 and peak < 3e6


def test_reading_prepared_features_needs_no_audio_library():
    absent = "import sys; sys.modules.update(dict.fromkeys(['av', 'soundfile', 'soxr']))"
    subprocess.run([sys.executable, "-c", f"{absent}; import fastspeech.corpus"], check=True)
