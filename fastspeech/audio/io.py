"""Reading recordings, and writing speech.

The libraries are imported on use, since training on prepared features must run without them.
"""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fastspeech import files
from fastspeech.errors import FORBIDDEN, AudioError

MIN_SECONDS = 0.1
MAX_SECONDS = 60
_SILENCE = 1e-3  # a peak of -60 dB
_CEILING = 0.99
# libsndfile reads a truncated WAV or Ogg file without an error, and only notes it in its log.
_WAV_SIZES = re.compile(r"^data : (\d+) \(should be (\d+)\)", re.MULTILINE)
_OGG_UNFINISHED = re.compile(r"lacks an end-of-stream|ended unexpectedly", re.IGNORECASE)
_UNKNOWN_WAV_SIZE = 0x7FFF0000  # recorders that stream write a size of this or more


@dataclass(frozen=True)
class Segment:
    """Part of a longer recording, in seconds."""

    start: float
    seconds: float | None = None  # to the end, if not given

    def frames(self, rate: int, total: int) -> range:
        first = round(self.start * rate)
        return range(total)[first : first + round(self.seconds * rate) if self.seconds else None]


@dataclass(frozen=True)
class Recording:
    samples: np.ndarray  # [samples] of mono float32, at the rate asked for
    seconds: float
    clipped: float  # the share of the file's own samples that lie flat at its peak
    digest: str  # of the decoded samples, so the same for a WAV and its FLAC


_WHOLE = Segment(0)


def check_header(path: str | Path, segment: Segment | None = None) -> None:
    """Raise `AudioError` for what a file's header gives away, without reading its samples."""
    import soundfile

    path = files.as_path(path)
    try:
        path.open("rb").close()  # libsndfile gives no reason for a file that will not open
        if path.stat().st_size == 0:
            raise AudioError("empty audio", f"{path.name} has 0 bytes")
        info = soundfile.info(path)
    except PermissionError as error:
        raise AudioError(FORBIDDEN, f"{path} may not be read") from error
    except (soundfile.SoundFileError, OSError) as error:
        raise AudioError("unreadable audio", f"{path.name} is not WAV, FLAC, MP3 or Ogg") from error
    sizes = _WAV_SIZES.search(info.extra_info)
    short_wav = sizes and int(sizes[2]) + 1 < int(sizes[1]) < _UNKNOWN_WAV_SIZE
    if short_wav or _OGG_UNFINISHED.search(info.extra_info):
        raise AudioError("audio cut short", f"{path.name} ends early; copy it again")
    frames = len((segment or _WHOLE).frames(info.samplerate, info.frames))
    seconds = frames / info.samplerate
    if segment and seconds < (segment.seconds or 0) - MIN_SECONDS:
        detail = f"{path.name} ends at {info.duration:.1f} s; check the offset and duration"
        raise AudioError("audio cut short", detail)
    if seconds >= MAX_SECONDS:
        raise AudioError("too long", f"{seconds:.0f} s; split it to under {MAX_SECONDS} s")
    if seconds < MIN_SECONDS:
        raise AudioError("too short", f"{frames} samples; the least is {MIN_SECONDS} s")


def read_audio(path: str | Path, sample_rate: int) -> np.ndarray:
    """`[samples]` of mono float32 at `sample_rate`. Raises `AudioError` if it is unusable."""
    return read_recording(path, sample_rate).samples


def read_recording(path: str | Path, sample_rate: int, segment: Segment | None = None) -> Recording:
    """As `read_audio`, with what can be measured only before mixing and resampling."""
    import soundfile
    import soxr

    path = files.as_path(path)
    check_header(path, segment)
    try:
        with soundfile.SoundFile(path) as file:
            rate = file.samplerate
            promised = (segment or _WHOLE).frames(rate, file.frames)
            if promised.start:
                file.seek(promised.start)
            channels = file.read(len(promised), dtype="float32", always_2d=True)
    except soundfile.SoundFileError as error:
        raise AudioError("audio cut short", f"{path.name} is damaged; copy it again") from error
    if len(channels) < 0.95 * len(promised):  # an MP3's length can be an estimate
        raise AudioError("audio cut short", f"{path.name} ends early; copy it again")
    if not np.isfinite(channels).all():
        raise AudioError("invalid samples", f"{path.name} holds NaN or infinity")
    audio = channels.mean(axis=1)
    if np.ptp(audio) < 2 * _SILENCE:
        raise AudioError("silent audio", f"{path.name} stays below -60 dB")
    digest = hashlib.sha256(audio.tobytes()).hexdigest()[:16]
    if rate != sample_rate:
        # librosa.resample makes this same call, after 25 s of compiling on its first use.
        audio = soxr.resample(audio, rate, sample_rate)
    return Recording(audio, len(channels) / rate, _clipped_share(channels), digest)


def _clipped_share(channels: np.ndarray) -> float:
    """Flat tops stay when a clipped take is turned down; a lossy codec ripples them about 1."""
    size = np.abs(channels)
    peak = float(size.max())
    at_top = size >= (_CEILING if _CEILING < peak < 2 else 0.999 * peak)
    return float(np.mean(at_top[1:] & at_top[:-1]))


def limit(audio: np.ndarray) -> np.ndarray:
    """Turn a loud signal down until its peak fits."""
    peak = float(np.abs(audio).max(initial=0.0))
    return audio * (_CEILING / peak) if peak > _CEILING else audio


def write_wav(path: str | Path, audio: np.ndarray, sample_rate: int) -> None:
    import soundfile

    with files.as_path(path).open("wb") as file:
        soundfile.write(file, limit(audio), sample_rate, subtype="PCM_16", format="WAV")
