"""Encoding mono samples as an audio file or stream, a block at a time.

The libraries are imported on use, since training on prepared features must run without them.
"""

import io
import struct
import wave
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import IO, Any, NamedTuple

import numpy as np

from fastspeech.audio.audiobook import Audiobook
from fastspeech.errors import ConfigError

FULL_SCALE = 32767  # the 16-bit sample that 1.0 becomes
RATES = range(8000, 192_001)
SYNTHETIC_COMMENT = "Synthetic speech, made with fastspeech."
_MPEG_RATES = (8000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
_OPUS_RATES = (8000, 12_000, 16_000, 24_000, 48_000)
_BLOCK = 1 << 15  # samples
# No version string or random serial number, and nothing held back from a listener.
_MUXER = {"fflags": "+bitexact", "flush_packets": "1"}
_OGG_MUXER = {"page_duration": "200000"}


class OutputFormat(NamedTuple):
    """The media type of one output format, and the container and codec that write it."""

    media_type: str
    container: str
    codec: str
    bits_per_sample: float = 0  # where the codec takes a bit rate
    rates: tuple[int, ...] = ()  # if it does not take them all


# By the names in `config.synthesis.AUDIO_FORMATS`.
FORMATS = {
    "wav": OutputFormat("audio/wav", "wav", "pcm_s16le"),
    "mp3": OutputFormat("audio/mpeg", "mp3", "libmp3lame", 2.9, _MPEG_RATES),
    "flac": OutputFormat("audio/flac", "flac", "flac"),
    "ogg": OutputFormat("audio/ogg", "ogg", "vorbis"),
    "opus": OutputFormat("audio/ogg", "ogg", "libopus", 2, _OPUS_RATES),
    "aac": OutputFormat("audio/aac", "adts", "aac", 2.9, _MPEG_RATES),
    "pcm": OutputFormat("audio/pcm", "s16le", "pcm_s16le"),
}
# It is not among those, since it cannot be streamed. FFmpeg's "ipod" container takes no cover.
_AUDIOBOOK = FORMATS["aac"]._replace(media_type="audio/mp4", container="mp4")
# The default coder raises a rare peak by nearly 2 dB, and ten hours have many rare peaks.
_AUDIOBOOK_CODEC = {"aac_coder": "fast"}


def output_rate(format: str, source_rate: int, sample_rate: int | None = None) -> int:
    """Return `sample_rate` if the format allows it, or raise `ConfigError`.

    With no `sample_rate`, return the format's lowest rate that loses nothing of the source.
    """
    if format not in FORMATS:
        raise ConfigError(f"There is no format {format!r}. Choose from: {', '.join(FORMATS)}.")
    rates = FORMATS[format].rates
    if sample_rate is None:
        return min((rate for rate in rates if rate >= source_rate), default=source_rate)
    if not isinstance(sample_rate, Integral) or sample_rate not in (rates or RATES):
        choices = ", ".join(map(str, rates)) or f"{RATES[0]} to {RATES[-1]}"
        raise ConfigError(f"sample_rate must be {choices} for {format}, not {sample_rate!r}.")
    return int(sample_rate)


def encode(
    blocks: Iterable[np.ndarray],
    format: str,
    source_rate: int,
    sample_rate: int | None = None,
    *,
    synthetic: bool = False,
) -> bytes:
    """Return the bytes of the whole file that `write` writes."""
    write(file := io.BytesIO(), blocks, format, source_rate, sample_rate, synthetic=synthetic)
    return file.getvalue()


def write(
    file: IO[bytes],
    blocks: Iterable[np.ndarray],
    format: str,
    source_rate: int,
    sample_rate: int | None = None,
    *,
    synthetic: bool = False,
) -> None:
    """Write the blocks to a seekable file, with a header that gives their length.

    A `synthetic` file says so in its comment tag, in every format but `pcm`.
    """
    if format == "ogg":  # it has no header to finish, and libsndfile would hide a failed write
        chunks = encode_stream(blocks, format, source_rate, sample_rate, synthetic=synthetic)
        file.writelines(chunks)
        return
    rate = output_rate(format, source_rate, sample_rate)
    parts, comment = _to_int16(blocks, source_rate, rate), SYNTHETIC_COMMENT if synthetic else ""
    if format == "wav" and comment:
        _write_tagged_wav(file, parts, rate, comment)
        return
    for _ in _encode_ffmpeg(file, parts, FORMATS[format], rate, comment):
        pass


def write_audiobook(
    file: IO[bytes], blocks: Iterable[np.ndarray], source_rate: int, rate: int, book: Audiobook
) -> None:
    """Write synthetic speech to a seekable file as AAC in MP4, at a rate that `aac` allows."""
    parts = _to_int16(blocks, source_rate, rate)
    for _ in _encode_ffmpeg(file, parts, _AUDIOBOOK, rate, SYNTHETIC_COMMENT, book):
        pass


def encode_stream(
    blocks: Iterable[np.ndarray],
    format: str,
    source_rate: int,
    sample_rate: int | None = None,
    *,
    synthetic: bool = False,
) -> Iterator[bytes]:
    """Return an iterator of the encoded bytes as each block comes, with no length in the header.

    A wrong format or rate raises at once, before the first block is asked for. A stream of WAV
    gets no tag: simple clients play all that follows a header of 44 bytes.
    """
    pipe, rate = _Pipe(), output_rate(format, source_rate, sample_rate)
    encoder = _encode_vorbis if format == "ogg" else _encode_ffmpeg
    comment = SYNTHETIC_COMMENT if synthetic and format != "wav" else ""
    steps = encoder(pipe, _to_int16(blocks, source_rate, rate), FORMATS[format], rate, comment)
    return (data for _ in steps if (data := pipe.take()))


class _Pipe:
    """An unseekable file that holds what was written since the last `take`."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: bytes) -> int:
        self._parts.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)

    def seekable(self) -> bool:
        return False

    def seek(self, *_: int) -> int:
        """Do nothing: libsndfile seeks to measure a file as it opens it, and then only appends."""
        return 0

    tell = seek


def _to_int16(blocks: Iterable[np.ndarray], source_rate: int, rate: int) -> Iterator[np.ndarray]:
    parts: Iterable[np.ndarray] = (
        np.ascontiguousarray(block[start : start + _BLOCK], np.float32)
        for block in blocks
        for start in range(0, len(block), _BLOCK)
    )
    if rate != source_rate:
        parts = _resampled(parts, source_rate, rate)
    return (np.round(part.clip(-1, 1) * FULL_SCALE).astype(np.int16) for part in parts if len(part))


def _resampled(parts: Iterable[np.ndarray], source_rate: int, rate: int) -> Iterator[np.ndarray]:
    import soxr

    resampler = soxr.ResampleStream(source_rate, rate, 1)
    yield from map(resampler.resample_chunk, parts)
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def _write_tagged_wav(
    file: IO[bytes], parts: Iterable[np.ndarray], rate: int, comment: str
) -> None:
    """Write a WAV file with its comment after the samples. FFmpeg would put it before them."""
    start = file.tell()
    with wave.open(file, "wb") as output:
        output.setparams((1, 2, rate, 0, "NONE", ""))
        for part in parts:
            output.writeframesraw(part.tobytes())
    file.write(_riff_chunk(b"LIST", b"INFO" + _riff_chunk(b"ICMT", comment.encode() + b"\0")))
    end = file.tell()
    file.seek(start + 4)
    file.write(struct.pack("<I", end - start - 8))
    file.seek(end)


def _riff_chunk(name: bytes, content: bytes) -> bytes:
    return name + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)


def _encode_ffmpeg(
    file: Any,
    parts: Iterable[np.ndarray],
    format: OutputFormat,
    rate: int,
    comment: str,
    book: Audiobook | None = None,
) -> Iterator[None]:
    """Encode with FFmpeg, yielding after each part is written and after the end."""
    import av

    options = _MUXER | (_OGG_MUXER if format.container == "ogg" else {})
    if comment and format.container == "adts":  # it has no tags of its own
        options["write_id3v2"] = "1"
    if book:
        options["brand"] = "M4A "  # by which players know that it has no video
    with av.open(file, "w", format.container, container_options=options) as container:
        if comment:
            container.metadata["comment"] = comment
        codec_options = _AUDIOBOOK_CODEC if book else {}
        stream: Any = container.add_stream(format.codec, rate, codec_options, layout="mono")
        stream.codec_context.bit_rate, samples = round(format.bits_per_sample * rate), 0
        if format.container == "wav":  # FFmpeg would write no header for a file with no samples
            container.start_encoding()
        if book:
            book.start(container)

        def mux(frame: av.AudioFrame | None) -> None:
            for packet in stream.encode(frame):
                if format.container == "mp3":
                    _state_whole_delay(packet)
                container.mux(packet)

        for part in parts:
            frame = av.AudioFrame.from_ndarray(part[None], "s16", "mono")
            frame.sample_rate, frame.pts, samples = rate, samples, samples + len(part)
            mux(frame)
            yield
        mux(None)
        if book:
            book.finish(container, samples / rate)
    yield


def _state_whole_delay(packet: Any) -> None:
    """Have a packet from before time zero ask for all samples up to that time to be skipped.

    FFmpeg 9.1 spreads the encoder's delay over the packets, but its MP3 muxer takes the header's
    delay from the first alone. Below 32 kHz, players would then start 529 samples late.
    """
    if packet.pts < 0 and (skip := packet.get_sidedata("skip_samples")):
        skip.update((-packet.pts).to_bytes(4, "little") + bytes(skip)[4:])
        packet.set_sidedata(skip)


def _encode_vorbis(
    file: Any, parts: Iterable[np.ndarray], format: OutputFormat, rate: int, comment: str
) -> Iterator[None]:
    """Encode with libsndfile, since PyAV's wheels have no Vorbis encoder for one channel."""
    import soundfile

    with soundfile.SoundFile(file, "w", rate, 1, format.codec, format=format.container) as output:
        if comment:
            output.comment = comment
        for part in parts:
            output.write(part)
            yield
    yield
