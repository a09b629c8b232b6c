"""Reading recordings, and writing speech.

The libraries are imported on use, since training on prepared features must run without them.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fastspeech.audio import decoding, encoding
from fastspeech.common import files
from fastspeech.common.digests import digest
from fastspeech.errors import AudioError

MIN_SECONDS = 0.1
MAX_SECONDS = 60
_SILENT_PEAK = 1e-3  # a peak of -60 dB
CEILING = 0.99  # the highest peak that is written


@dataclass(frozen=True)
class Segment:
    """Part of a longer recording, in seconds."""

    start: float
    seconds: float | None = None  # to the end, if not given

    def frames(self, rate: int, total: int) -> range:
        """Return the indices of the segment's samples, in a file of `total` samples."""
        first = round(self.start * rate)
        return range(total)[first : first + round(self.seconds * rate) if self.seconds else None]


@dataclass(frozen=True)
class Recording:
    """A clip's decoded samples, with what was measured before mixing and resampling."""

    samples: np.ndarray  # [samples] of mono float32, at the rate asked for
    seconds: float
    clipped: float  # the share of the file's own samples that lie flat at its peak
    digest: str  # of the decoded samples, so the same for a WAV and its FLAC


_WHOLE = Segment(0)


def check_header(path: str | Path, segment: Segment | None = None) -> None:
    """Raise `AudioError` if the header shows that a clip is unusable. No samples are read."""
    path = files.as_path(path)
    header = decoding.probe(path)
    if header.seconds is not None:
        rate = header.sample_rate
        frames = (segment or _WHOLE).frames(rate, round(header.seconds * rate))
        _check_length(path, segment, len(frames), rate)


def _check_length(path: Path, segment: Segment | None, frames: int, rate: int) -> None:
    seconds = frames / rate
    if segment and seconds < (segment.seconds or 0) - MIN_SECONDS:
        end = f"ends at {segment.start + seconds:.1f} s" if frames else "ends before the clip"
        raise AudioError("audio cut short", f"{path.name} {end}; check the offset and duration")
    if seconds >= MAX_SECONDS:
        raise AudioError("too long", f"{seconds:.0f} s; split it to under {MAX_SECONDS} s")
    if seconds < MIN_SECONDS:
        raise AudioError("too short", f"{frames} samples; the least is {MIN_SECONDS} s")


def read_recording(path: str | Path, sample_rate: int, segment: Segment | None = None) -> Recording:
    """Read a clip, or a segment of a longer file, as mono float32 at `sample_rate`.

    Raises `AudioError` with the reason if the clip is unusable.
    """
    import soxr

    path = files.as_path(path)
    check_header(path, segment)
    rate, channels = _read_channels(path, segment or _WHOLE)
    _check_length(path, segment, channels.shape[1], rate)
    audio, _ = decoding.mix_down(channels)
    if np.ptp(audio) < 2 * _SILENT_PEAK:
        raise AudioError("silent audio", f"{path.name} stays below -60 dB")
    samples_digest = digest(audio.tobytes())[:16]
    if rate != sample_rate:
        # librosa.resample makes this same call, after 25 s of compiling on its first use.
        audio = soxr.resample(audio, rate, sample_rate)
    return Recording(audio, channels.shape[1] / rate, _clipped_share(channels.T), samples_digest)


def _read_channels(path: Path, segment: Segment) -> tuple[int, np.ndarray]:
    """Return the sample rate and `[channels, samples]`, stopping at the limit on length."""
    rate, parts, count = 1, list[np.ndarray](), 0
    for part_rate, part in decoding.channel_blocks(path, segment.start):
        if parts and (part_rate, len(part)) != (rate, len(parts[0])):
            detail = f"{path.name} changes its sample rate or channels; save it as WAV or FLAC"
            raise AudioError("unreadable audio", detail)
        rate, count = part_rate, count + part.shape[1]
        parts.append(part)
        if segment.seconds and count >= (wanted := round(segment.seconds * rate)):
            return rate, np.hstack(parts)[:, :wanted]
        if count >= MAX_SECONDS * rate:
            raise AudioError("too long", f"over {MAX_SECONDS} s; split it to under that")
    return rate, np.hstack(parts or [np.zeros((1, 0), np.float32)])


def _clipped_share(channels: np.ndarray) -> float:
    """Return the share of `[samples, channels]` that lies flat at the peak.

    Flat tops stay when a clipped take is turned down, and a lossy codec ripples them about 1.
    """
    size = np.abs(channels)
    peak = float(size.max())
    at_top = size >= (CEILING if CEILING < peak < 2 else 0.999 * peak)
    return float(np.mean(at_top[1:] & at_top[:-1]))


def limit(audio: np.ndarray) -> np.ndarray:
    """Turn a loud signal down until its peak fits."""
    peak = float(max(audio.max(initial=0.0), -audio.min(initial=0.0)))
    return audio * (CEILING / peak) if peak > CEILING else audio


def write_wav(path: str | Path, audio: np.ndarray, sample_rate: int) -> None:
    """Write mono audio as a 16-bit WAV file, turned down first if it would clip."""
    # Rounded as libsndfile rounds. So 16-bit samples come back unchanged, and a clip that is cut
    # again has the digest by which `split` tells its own files from edited ones.
    samples = np.rint(limit(audio) * 2**31).astype(np.int32) >> 16
    with files.as_path(path).open("wb") as file:
        encoding.write(file, [samples / encoding.FULL_SCALE], "wav", sample_rate)
