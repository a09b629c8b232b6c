"""The pitch tracker on speech whose pitch is known, beside WORLD's Harvest and DIO.

pip install pyworld
python -m benchmarks.quality.pitch RECORDINGS...

WORLD makes each recording again with a pitch that it is given, at several heights, and noise is
added. That pitch is Harvest's own, smoothed, so the test favours WORLD's trackers.

The published figures are of nine clips by three speakers, around 85, 130, 220 and 380 Hz, with
noise 25 dB below the speech.
"""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyworld
from scipy.ndimage import median_filter

from benchmarks.helpers.reporting import parser_for
from fastspeech import audio
from fastspeech.audio.features.pitch import track_pitch

_SETTINGS = audio.MelSettings()
_RATE, _STEP_MS = _SETTINGS.sample_rate, 500 * _SETTINGS.frame_seconds  # WORLD takes half frames
_HEIGHTS, _NOISE_DB, _GROSS = (85, 130, 220, 380), -25, 0.2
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


def _known(path: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each height, audio and its `[frames]` pitch."""
    samples = audio.read_audio(path, _RATE).astype(np.float64)
    hertz, times = pyworld.harvest(samples, _RATE, frame_period=_STEP_MS)
    envelope = pyworld.cheaptrick(samples, hertz, times, _RATE)
    aperiodicity = pyworld.d4c(samples, hertz, times, _RATE)
    hertz = median_filter(hertz * (aperiodicity[:, 0] < _VOICED), 7)
    aperiodicity[hertz > 0, :20] = aperiodicity[hertz > 0, :20].clip(max=_VOICED)
    random, found = np.random.default_rng(0), []
    for height in _HEIGHTS:
        true = hertz * height / np.median(hertz[hertz > 0])
        true = np.where(true > 0, true.clip(60, 650), 0)
        made = pyworld.synthesize(true, envelope, aperiodicity, _RATE, _STEP_MS)
        made += random.normal(0, made.std() * 10 ** (_NOISE_DB / 20), len(made))
        found.append((made.astype(np.float32), true[1::2][: len(made) // _SETTINGS.hop]))
    return found


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("recordings", type=Path, nargs="+")
    cases = [_known(path) for path in parser.parse_args().recordings]
    print("| Tracker | Median | Gross errors | Cents | Voiced missed | Unvoiced missed | Speed |")
    print("| --- " * 7 + "|")
    for name, track in _TRACKERS.items():
        for height, clips in zip(_HEIGHTS, zip(*cases, strict=True), strict=True):
            start = time.process_time()
            found = np.concatenate([track(samples)[: len(true)] for samples, true in clips])
            speed = len(found) * _SETTINGS.frame_seconds / (time.process_time() - start)
            true = np.concatenate([true for _, true in clips])
            ratios = found[found * true > 0] / true[found * true > 0]
            gross = np.abs(ratios - 1) > _GROSS
            cents = np.median(np.abs(1200 * np.log2(ratios[~gross])))
            missed = (found[true > 0] == 0).mean(), (found[true == 0] > 0).mean()
            cells = f"{gross.mean():.1%} | {cents:.1f} | {missed[0]:.1%} | {missed[1]:.1%}"
            print(f"| {name} | {height} Hz | {cells} | {speed:.0f} times real time |")


if __name__ == "__main__":
    main()
