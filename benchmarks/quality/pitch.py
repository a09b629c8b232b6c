"""The accuracy and speed of our pitch tracker, beside WORLD's Harvest and DIO.

pip install pyworld
python -m benchmarks.quality.pitch RECORDINGS...

WORLD resynthesises each recording with a known pitch, around 85, 130, 220 and 380 Hz, and noise is
added 25 dB below the speech. That pitch is Harvest's own, smoothed, so the test favours WORLD.
"""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyworld
from scipy.ndimage import median_filter

from benchmarks.helpers.reporting import parser_for, print_header, print_row
from fastspeech import audio
from fastspeech.audio.features.pitch import track_pitch

_SETTINGS = audio.MelSettings()
_RATE = _SETTINGS.sample_rate
_STEP_MS = 500 * _SETTINGS.frame_seconds  # WORLD takes half frames
_MEDIANS_HZ = (85, 130, 220, 380)
_NOISE_DB = -25
_GROSS = 0.2  # a relative error
_VOICED = 0.5  # WORLD renders a frame as noise alone if its lowest band's aperiodicity is near 1


def _world(tracker: Callable[..., tuple[np.ndarray, np.ndarray]]) -> Callable[..., np.ndarray]:
    def track(samples: np.ndarray) -> np.ndarray:
        wide = samples.astype(np.float64)
        hertz, times = tracker(wide, _RATE, f0_floor=55.0, f0_ceil=700.0, frame_period=_STEP_MS)
        return pyworld.stonemask(wide, hertz, times, _RATE)[1::2]

    return track


_TRACKERS = {
    "Ours": lambda samples: track_pitch(samples, _SETTINGS),
    "Harvest": _world(pyworld.harvest),
    "DIO": _world(pyworld.dio),
}


def _resynthesize(path: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the resynthesised audio and its true `[frames]` pitch, for each median pitch."""
    samples = audio.read_recording(path, _RATE).samples.astype(np.float64)
    hertz, times = pyworld.harvest(samples, _RATE, frame_period=_STEP_MS)
    envelope = pyworld.cheaptrick(samples, hertz, times, _RATE)
    aperiodicity = pyworld.d4c(samples, hertz, times, _RATE)
    hertz = median_filter(hertz * (aperiodicity[:, 0] < _VOICED), 7)
    aperiodicity[hertz > 0, :20] = aperiodicity[hertz > 0, :20].clip(max=_VOICED)
    random, found = np.random.default_rng(0), []
    for median in _MEDIANS_HZ:
        true = hertz * median / np.median(hertz[hertz > 0])
        true = np.where(true > 0, true.clip(60, 650), 0)
        made = pyworld.synthesize(true, envelope, aperiodicity, _RATE, _STEP_MS)
        made += random.normal(0, made.std() * 10 ** (_NOISE_DB / 20), len(made))
        found.append((made.astype(np.float32), true[1::2][: len(made) // _SETTINGS.hop]))
    return found


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("recordings", type=Path, nargs="+")
    cases = [_resynthesize(path) for path in parser.parse_args().recordings]
    shares = "Gross errors", "Voiced missed", "Unvoiced missed"
    print_header("Tracker", "Median, Hz", *shares, "Cents", "Times real time")
    for name, track in _TRACKERS.items():
        for median, clips in zip(_MEDIANS_HZ, zip(*cases, strict=True), strict=True):
            start = time.process_time()
            found = np.concatenate([track(samples)[: len(true)] for samples, true in clips])
            speed = len(found) * _SETTINGS.frame_seconds / (time.process_time() - start)
            true = np.concatenate([true for _, true in clips])
            ratios = found[found * true > 0] / true[found * true > 0]
            gross = np.abs(ratios - 1) > _GROSS
            cents = np.median(np.abs(1200 * np.log2(ratios[~gross])))
            missed = (found[true > 0] == 0).mean(), (found[true == 0] > 0).mean()
            cells = [f"{share:.1%}" for share in (gross.mean(), *missed)]
            print_row(name, median, *cells, f"{cents:.1f}", f"{speed:.0f}")


if __name__ == "__main__":
    main()
