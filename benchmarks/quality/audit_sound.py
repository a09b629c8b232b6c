"""Whether `audit` finds clips that were degraded on purpose, and how far hum moves their pitch.

python -m benchmarks.quality.audit_sound CORPUS --each 5

A few clips are degraded in each of seven ways: hum, buzz, hiss or a fan 20 dB below the speech,
resampling to 8 kHz, cutting the bass, and an echo. It fails if over a tenth of them are missed.
"""

import random
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.signal
import soxr

from benchmarks.helpers.corpora import linked_corpus
from benchmarks.helpers.reporting import parser_for
from fastspeech import audio
from fastspeech.audio.features.pitch import track_pitch
from fastspeech.audio.levels import speech_level
from fastspeech.audit import Finding, examine
from fastspeech.config import DataConfig
from fastspeech.preparation import prepare

_SETTINGS = audio.MelSettings()
_RATE = _SETTINGS.sample_rate
_BELOW_DB = 20
_GROSS = 0.2  # a relative change of pitch
_FLAGS = ("hum", "noise", "narrow band", "unlike the rest")
_RANDOM = np.random.default_rng(0)


def _mix_below(samples: np.ndarray, sound: np.ndarray) -> np.ndarray:
    level = speech_level(samples, _SETTINGS) - _BELOW_DB
    return (samples + sound / sound.std() * 10 ** (level / 20)).astype(np.float32)


def _hum(samples: np.ndarray, mains: int, tones: int) -> np.ndarray:
    phase = 2 * np.pi * (mains + _RANDOM.uniform(-0.1, 0.1)) * np.arange(len(samples)) / _RATE
    parts = [np.sin(n * phase + _RANDOM.uniform(0, 7)) / n for n in range(1, tones + 1)]
    return _mix_below(samples, np.sum(parts, axis=0))


def _filtered(samples: np.ndarray, order: int, hertz: float, kind: str) -> np.ndarray:
    return scipy.signal.sosfilt(
        scipy.signal.butter(order, hertz, kind, False, "sos", _RATE), samples
    )


def _reverberate(samples: np.ndarray) -> np.ndarray:
    """Add as much echo as direct sound, falling by 60 dB in half a second."""
    echo = _RANDOM.normal(size=_RATE // 2) * np.logspace(0, -3, _RATE // 2)
    return samples + scipy.signal.fftconvolve(samples, echo / np.linalg.norm(echo))[: len(samples)]


_FAULTS: dict[str, tuple[str, Callable[[np.ndarray], np.ndarray]]] = {
    "60 Hz hum": ("hum", lambda x: _hum(x, 60, 1)),
    "50 Hz buzz": ("hum", lambda x: _hum(x, 50, 12)),
    "Hiss": ("noise", lambda x: _mix_below(x, _RANDOM.normal(size=len(x)))),
    "A fan": (
        "noise",
        lambda x: _mix_below(x, _filtered(_RANDOM.normal(size=len(x)), 1, 500, "low")),
    ),
    "8 kHz": ("narrow band", lambda x: soxr.resample(soxr.resample(x, _RATE, 8000), 8000, _RATE)),
    "No bass": ("unlike the rest", lambda x: _filtered(x, 2, 500, "high")),
    "An echo": ("unlike the rest", _reverberate),
}


def _flagged(findings: list[Finding]) -> dict[str, set[str]]:
    return {f.clip.id: {flag.name for flag in f.flags if flag.name in _FLAGS} for f in findings}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("corpus", type=Path, help="one speaker's clips, in one folder")
    parser.add_argument("--language", default="en-us")
    parser.add_argument("--each", type=int, default=3, help="clips to degrade in each way")
    given = parser.parse_args()
    clean = prepare(DataConfig(path=given.corpus, language=given.language))
    counts = Counter(name for own in _flagged(examine(clean)).values() for name in own)
    print(f"As it is: {len(clean.clips)} clips, flagged {dict(counts)}")

    clips = list(clean.sources.values())
    chosen = random.Random(0).sample(clips, given.each * len(_FAULTS))
    faults = dict(zip(chosen, list(_FAULTS) * given.each, strict=True))
    pitches = []
    with tempfile.TemporaryDirectory() as folder:
        for clip, fault in faults.items():
            samples = audio.read_recording(clip.audio, _RATE).samples
            degraded = _FAULTS[fault][1](samples)
            audio.write_wav(path := Path(folder, f"{clip.id}.wav"), degraded, _RATE)
            clips[clips.index(clip)] = replace(clip, audio=path)
            if _FAULTS[fault][0] == "hum":
                pitches.append([track_pitch(each, _SETTINGS) for each in (samples, degraded)])
        with linked_corpus(clips, given.language) as data:
            flags = _flagged(examine(prepare(data, strict=False)))
    found = Counter(fault for c, fault in faults.items() if _FAULTS[fault][0] in flags.pop(c.id))
    print(f"Found, of {given.each} each: {dict(found)}")
    print(f"Others flagged: {sum(map(bool, flags.values()))} of {len(flags)}")
    before, after = np.hstack(pitches)
    moved = np.abs(after - before) > _GROSS * before
    print(f"Under hum, {moved.mean():.1%} of frames change their voicing, or their pitch by 20%")
    raise SystemExit(0 if found.total() >= 0.9 * len(faults) else "Too many were missed.")


if __name__ == "__main__":
    main()
