"""The one decoder of users' audio and video: FFmpeg, through PyAV.

The libraries are imported on use, since training on prepared features must run without them.
"""

import io
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import numpy as np

from fastspeech.audio.containers import missing_bytes
from fastspeech.common import files
from fastspeech.common.notices import notify
from fastspeech.errors import FORBIDDEN, AudioError

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream
    from av.container import InputContainer

log = logging.getLogger(__name__)

# FFmpeg's demuxers, with their extensions. None of them opens another file, as a playlist would.
_DEMUXERS = {
    "wav": ".wav .wave .bwf .rf64",
    "flac": ".flac",
    "mp3": ".mp3 .mp2 .mpga",
    "ogg": ".ogg .opus .oga .ogv .spx",
    "mov": ".m4a .m4b .mp4 .m4v .mov .3gp .3ga .qta",
    "aac": ".aac",
    "matroska": ".webm .weba .mka .mkv",
    "aiff": ".aiff .aif .aifc",
    "caf": ".caf",
    "asf": ".wma .wmv",
    "amr": ".amr",
    "au": ".au",
    "w64": ".w64",
    "nistsphere": ".sph",
    "wv": ".wv",
    "ape": ".ape",
    "ac3": ".ac3",
    "avi": ".avi",
    "flv": ".flv",
    "mpeg": ".mpg .mpeg",
    "mpegts": ".ts .mts .m2ts",
}
SUFFIXES = tuple(" ".join(_DEMUXERS.values()).split())

_OPTIONS = {"format_whitelist": ",".join(_DEMUXERS), "protocol_whitelist": "none"}
_BLOCK = 1 << 16  # samples
_STATES_LENGTH = ("aiff", "ape", "au", "caf", "mov", "wv")  # FFmpeg never overestimates these
# An excerpt that was copied out of such a file keeps the header or the timestamps of the whole.
_MEASURED_BY_PACKETS = ("flac", "ogg")
_PREROLL_SECONDS = 1.0  # decoded before a start: a lossy codec needs the frames that went before
_TIMING_FRAMES = 15  # whose median timestamp tells where a seek landed
_SLACK_SECONDS = 0.15  # seconds by which a header may overstate: it can count the encoder's padding
_GLITCH_SECONDS = 0.06  # that may be undecodable
_GLITCH_SHARE = 1e-3  # likewise, of a long recording
# A longer jump in the timestamps is a gap. Some are rounded or jitter, and Vorbis's are rough.
_JITTER = 0.05  # seconds
_MP4_JITTER = 0.012
_VORBIS_JITTER = 0.15
_LONGEST_GAP = 3600.0  # beyond it, the clock was reset
_MIN_CORRELATION = 0.7  # a correlation between channels that is no accident
_UNFINISHED = "ends early: its recording or copying did not finish"
# Of a file in memory. With its limit on seconds, these bound the samples that are decoded.
_MAX_RATE = 192_000
_MAX_CHANNELS = 8


@dataclass(frozen=True)
class MemoryFile:
    """The bytes of a file that someone sent, which are decoded only within limits."""

    name: str  # what messages call it
    content: bytes = field(repr=False)
    max_seconds: float

    def __str__(self) -> str:
        return self.name

    def check(self, seconds: float, rate: int, channels: int) -> None:
        """Raise `AudioError` if the header's figures, or those decoded so far, pass a limit."""
        if seconds > self.max_seconds + _SLACK_SECONDS:
            detail = f"{self.name} lasts over {self.max_seconds:g} seconds; trim it"
            raise AudioError("too long", detail)
        if rate > _MAX_RATE or channels > _MAX_CHANNELS:
            most = f"{_MAX_CHANNELS} channels or {_MAX_RATE // 1000} kHz"
            raise AudioError("too large", f"{self.name} has over {most}; save it as mono at 48 kHz")


Source = Path | MemoryFile


def as_source(source: str | Source) -> Source:
    """Return a user's path as a `Path`, and a file in memory as it is."""
    return source if isinstance(source, MemoryFile) else files.as_path(source)


@dataclass(frozen=True)
class Probe:
    """The sample rate, channels and length that a file's header gives."""

    sample_rate: int
    channels: int
    seconds: float | None  # what the header claims, if it has a length


def probe(path: str | Path) -> Probe:
    """Read a file's header. Raises `AudioError` with the cause if there is nothing to decode."""
    with _open_stream(files.as_path(path)) as (stream, claimed):
        if _demuxer(stream) in _MEASURED_BY_PACKETS and stream.duration:
            claimed = _span_of_packets(stream)
        return Probe(stream.codec_context.rate, stream.codec_context.channels, claimed)


def blocks(path: str | Source, sample_rate: int | None = None) -> Iterator[np.ndarray]:
    """Yield mono float32 blocks, at `sample_rate` or else at the file's own rate.

    Raises `AudioError`, possibly after the last block, if the file is cut short or damaged.
    """
    import soxr

    signs = None
    for rate, run in groupby(channel_blocks(path), key=lambda block: block[0]):
        sample_rate = sample_rate or rate
        resampler = soxr.ResampleStream(rate, sample_rate, 1) if rate != sample_rate else None
        for _, channels in run:
            mono, signs = mix_down(channels, signs)
            yield resampler.resample_chunk(mono) if resampler else mono
        if resampler:
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def mix_down(
    channels: np.ndarray, signs: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Mix `[channels, samples]` to mono, inverting any channel that would cancel the first.

    Returns the mix and the `[channels, 1]` signs that were applied. Pass those `signs` with the
    next block, to be kept where its samples do not tell, as in a pause.
    """
    if signs is None or len(signs) != len(channels):
        signs = np.ones((len(channels), 1), np.float32)
    if len(channels) > 1:
        with np.errstate(all="ignore"):
            centred = channels - channels.mean(axis=1, keepdims=True)
            power = np.square(centred).sum(axis=1, keepdims=True)
            shared = (centred * centred[0]).sum(axis=1, keepdims=True) / np.sqrt(power * power[0])
        signs = np.where(np.abs(shared) > _MIN_CORRELATION, np.sign(shared), signs)
    return (channels * signs).mean(axis=0), signs


def channel_blocks(path: str | Source, start: float = 0.0) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the sample rate and `[channels, samples]` float32 blocks, from `start` seconds on."""
    path = as_source(path)
    with _open_stream(path) as (stream, claimed):
        if isinstance(path, MemoryFile):
            path.check(claimed or 0, stream.codec_context.rate, stream.codec_context.channels)
        if claimed is not None and start >= claimed:
            return
        if not start and (tracks := len(stream.container.streams.audio)) > 1:
            number = stream.container.streams.audio.index(stream) + 1
            message = f"{path.name} has {tracks} sound tracks, and only track {number} is read."
            notify(log, "several sound tracks", message)
        seconds, frames = _frames_before(stream, path, start)
        timeline = _Timeline(stream)
        for frame in _as_float_blocks(timeline.without_gaps(frames)):
            early = max(round(start * frame.rate) - round(seconds * frame.rate), 0)
            seconds += frame.samples / frame.rate
            if isinstance(path, MemoryFile):  # a header may understate, or state nothing
                path.check(seconds, frame.rate, frame.layout.nb_channels)
            if early < frame.samples:
                samples = frame.to_ndarray().reshape(frame.samples, -1)[early:]
                if not np.isfinite(samples).all():
                    raise AudioError("invalid samples", f"{path.name} holds NaN or infinity")
                yield frame.rate, np.ascontiguousarray(samples.T)
        seconds += timeline.unfilled
        if claimed and claimed - seconds > max(_SLACK_SECONDS, _GLITCH_SHARE * claimed):
            raise _cut_short(path, f"ends after {seconds:.1f} of its {claimed:.1f} s")


class _Timeline:
    """A filler of the gaps that a recorder left between the timestamps of its frames.

    A header's duration is a span of timestamps, so it includes the gaps.
    """

    def __init__(self, stream: "AudioStream") -> None:
        if stream.codec_context.name == "vorbis":
            self._jitter = _VORBIS_JITTER
        else:
            self._jitter = _MP4_JITTER if _demuxer(stream) == "mov" else _JITTER
        self.unfilled = 0.0  # seconds by which the timestamps have run ahead of the samples

    def without_gaps(self, frames: Iterator["AudioFrame"]) -> Iterator["AudioFrame"]:
        """Yield the frames, with silence in each gap between them."""
        due = None
        for frame in frames:
            jump = 0.0 if due is None or frame.time is None else frame.time - due
            self.unfilled += jump
            if self._jitter < (gap := min(jump, self.unfilled)) < _LONGEST_GAP:
                self.unfilled -= gap
                yield from _silence(round(gap * frame.rate), frame)
            due = None if frame.time is None else frame.time + frame.samples / frame.rate
            frame.pts = None
            yield frame


def _silence(samples: int, like: "AudioFrame") -> Iterator["AudioFrame"]:
    import av

    for start in range(0, samples, _BLOCK):
        zeros = np.zeros((1, min(_BLOCK, samples - start) * like.layout.nb_channels), np.float32)
        frame = av.AudioFrame.from_ndarray(zeros, "flt", like.layout)
        frame.rate = like.rate
        yield frame


def _span_of_packets(stream: "AudioStream") -> float | None:
    """Return the seconds from the start of the first packet to the end of the last."""
    import av

    container, tick = _container(stream), float(stream.time_base or 0)
    with suppress(av.FFmpegError, StopIteration, ValueError):
        first = max(next(p.pts for p in container.demux(stream) if p.pts is not None), 0)
        container.seek(first + (stream.duration or 0), stream=stream)
        timed = (p for p in container.demux(stream) if p.pts is not None)
        return (max(p.pts + (p.duration or 0) for p in timed if p.pts is not None) - first) * tick
    return None


def _cut_short(path: Source, how: str) -> AudioError:
    return AudioError("audio cut short", f"{path.name} {how}; copy it again")


def _unreadable(path: Source, why: str) -> AudioError:
    return AudioError("unreadable audio", f"{path.name} {why}; save it as WAV or FLAC")


def _open_file(path: Source) -> tuple[BinaryIO, int]:
    """Return the open file and its size, which is not zero."""
    try:
        size = len(path.content) if isinstance(path, MemoryFile) else path.stat().st_size
        if size == 0:
            raise AudioError("empty audio", f"{path.name} has 0 bytes")
        return io.BytesIO(path.content) if isinstance(path, MemoryFile) else path.open("rb"), size
    except PermissionError as error:
        raise AudioError(FORBIDDEN, f"{path} may not be read") from error
    except OSError as error:
        raise AudioError("unreadable audio", f"{path}: {error.strerror}") from error


@contextmanager
def _open_stream(path: Source) -> Iterator[tuple["AudioStream", float | None]]:
    """Open a file, and yield its default sound track and the seconds that its header claims."""
    import av

    # A tag need not be UTF-8. PyAV 19 accepts any, and 18, the last for Python 3.11, must be told.
    any_tags: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__[:3] == "18." else {}
    # FFmpeg decodes a few of a video's pictures as it opens it, however large they are.
    no_pictures = {"max_pixels": "1"} if isinstance(path, MemoryFile) else {}
    file, size = _open_file(path)
    with file:
        if (missing := missing_bytes(file)) is not None and missing > 0:
            raise _cut_short(path, _UNFINISHED)
        try:
            container = av.open(
                file, "r", options=no_pictures, container_options=_OPTIONS, **any_tags
            )
        except (av.FFmpegError, OSError) as error:
            file.seek(0)
            if re.match(rb"caff|....ftyp", file.read(8), re.DOTALL):  # their index can come last
                raise _cut_short(path, _UNFINISHED) from error
            raise _unreadable(path, "is not audio or video of a known kind") from error
        with container:
            if not container.streams.audio:
                raise AudioError(
                    "no audio stream", f"{path.name} has no sound track; export it with one"
                )
            default = av.stream.Disposition.default
            stream = max(container.streams.audio, key=lambda track: default in track.disposition)
            codec = stream.codec_context
            if not (codec and codec.rate and codec.channels):
                raise _unreadable(path, "has no sound that can be decoded")
            sized = missing is not None and -missing < size / 16
            yield stream, _claimed_seconds(stream, sized)


def _claimed_seconds(stream: "AudioStream", sized: bool) -> float | None:
    """Return the length that the header states, or None where FFmpeg may only be estimating.

    `sized` is whether `missing_bytes` found a header that agrees with the file's size.
    """
    if (demuxer := _demuxer(stream)) in _MEASURED_BY_PACKETS:
        return None
    if demuxer == "matroska":
        if clock := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
            return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3]) - _origin(stream)
        duration = _container(stream).duration
        return duration / 1e6 if duration and len(stream.container.streams) == 1 else None
    # For uncompressed CAF, FFmpeg derives the duration from the bytes that are left.
    if demuxer == "caf" and "pcm" in stream.codec_context.name:
        return stream.frames / stream.codec_context.rate or None
    if stream.duration and stream.time_base and (sized or demuxer in _STATES_LENGTH):
        return float(stream.duration * stream.time_base)
    return None


def _demuxer(stream: "AudioStream") -> str:
    return str(stream.container.format.name.partition(",")[0])


def _container(stream: "AudioStream") -> "InputContainer":
    return cast("InputContainer", stream.container)


def _origin(stream: "AudioStream") -> float:
    return float((stream.start_time or 0) * (stream.time_base or 0))


def _frames_before(
    stream: "AudioStream", path: Source, start: float
) -> tuple[float, Iterator["AudioFrame"]]:
    """Seek to shortly before `start`. Return the first frame's time, and the frames from there."""
    import av

    frames = _decode(stream, path)
    if start <= _PREROLL_SECONDS or not stream.time_base:
        return 0.0, frames
    # An encoder's delay is dropped from the first frame, so that frame's time is the origin.
    origin = next((frame.time or 0.0 for frame in frames), 0.0)
    with suppress(av.FFmpegError):
        ticks = int((origin + start - _PREROLL_SECONDS) / stream.time_base)
        _container(stream).seek(ticks, stream=stream)
        frames = _decode(stream, path, after_seek=True)
        if first := list(islice(frames, _TIMING_FRAMES)):
            # A Vorbis frame is given a wrong time where the length of the frames changes.
            passed = np.cumsum([0] + [frame.samples / frame.rate for frame in first[:-1]])
            times = np.array([frame.time for frame in first], float)  # NaN where there is none
            seconds = float(np.median(times - passed)) - origin
            if seconds <= start:
                return seconds, chain(first, frames)
    return 0.0, _decode_from_start(path)


def _decode_from_start(path: Source) -> Iterator["AudioFrame"]:
    with _open_stream(path) as (stream, _):
        yield from _decode(stream, path)


def _decode(
    stream: "AudioStream", path: Source, after_seek: bool = False
) -> Iterator["AudioFrame"]:
    """Yield the stream's frames, skipping a few damaged ones with a warning.

    A seek can land inside a frame, so `after_seek` excuses damage before the first good frame.
    """
    import av

    tick, seconds, lost, intact = float(stream.time_base or 0), 0.0, 0.0, True
    duration = _container(stream).duration or 0
    tolerance = max(_GLITCH_SECONDS, _GLITCH_SHARE * duration / av.time_base)
    try:
        for packet in _container(stream).demux(stream):
            seconds = seconds if packet.pts is None else packet.pts * tick
            if packet.is_corrupt and _demuxer(stream) == "mov":  # the file ends inside the packet
                raise _cut_short(path, f"ends early, at {seconds:.1f} s")
            try:
                yield from packet.decode()
                intact = intact or packet.size > 0  # an empty packet only flushes the decoder
                after_seek = False
            except av.InvalidDataError:  # as for the tag between two MP3 files that were joined
                if after_seek:
                    continue
                lost, intact = lost + ((packet.duration or 0) * tick or _GLITCH_SECONDS / 2), False
                if lost > tolerance:
                    raise
                message = f"{path.name}: the frame at {seconds:.1f} s is damaged, and lost."
                notify(log, "damaged frame", message)
    except (av.FFmpegError, OSError) as error:
        raise _cut_short(path, f"is damaged or ends early, at {seconds:.1f} s") from error
    if not intact and stream.container.format.name in ("aac", "amr", "flac"):  # their only sign
        raise _cut_short(path, f"ends early, at {seconds:.1f} s")


def _as_float_blocks(frames: Iterator["AudioFrame"]) -> Iterator["AudioFrame"]:
    """Regroup frames into float32 blocks. In joined files, the rate or the channels may change."""
    import av

    for _, run in groupby(frames, lambda f: (f.rate, f.layout.nb_channels, f.format.name)):
        converter = av.AudioResampler("flt", frame_size=_BLOCK)
        for frame in chain(run, [None]):
            yield from converter.resample(frame)
