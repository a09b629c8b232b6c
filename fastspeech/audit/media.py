"""What a page needs to draw histograms and spectrograms and to play clips, with no other file."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass

import matplotlib.image
import numpy as np
import soundfile
from matplotlib.ticker import MaxNLocator

_BARS = 36


@dataclass(frozen=True)
class Bar:
    low: float
    high: float
    count: int


@dataclass(frozen=True)
class Histogram:
    title: str
    unit: str
    least: float
    median: float
    most: float
    bars: list[Bar]  # of equal width, from the first tick to the last
    ticks: list[float]

    @classmethod
    def of(cls, title: str, unit: str, values: Sequence[float]) -> "Histogram":
        least, median, most = np.percentile(values, [0, 50, 100]).tolist()
        slack = max(0.0, 1 - (most - least)) / 2  # equal values still need an axis
        ticks = np.array(MaxNLocator(5, steps=[1, 2, 5]).tick_values(least - slack, most + slack))
        steps = len(ticks) - 1
        edges = np.linspace(ticks[0], ticks[-1], steps * (_BARS // steps) + 1)
        counts = np.histogram(np.clip(values, ticks[0], ticks[-1]), edges)[0]
        bars = list(map(Bar, edges[:-1].tolist(), edges[1:].tolist(), counts.tolist()))
        return cls(title, unit, least, median, most, bars, ticks.round(6).tolist())


def spectrogram_url(mel: np.ndarray) -> str:
    """A `[frames, bands]` log-mel, a pixel for each number, on a colour scale common to all."""
    file = io.BytesIO()
    matplotlib.image.imsave(
        file, mel.T.astype(np.float32), -11, 1.5, "magma", format="jpeg", origin="lower"
    )
    return _url("image/jpeg", file)


def audio_url(samples: np.ndarray, sample_rate: int) -> str:
    """MP3 plays in every browser. A system's libsndfile before 1.1 cannot write it."""
    file, samples = io.BytesIO(), samples.clip(-1, 1)
    if "MP3" in soundfile.available_formats():
        soundfile.write(file, samples, sample_rate, format="MP3", compression_level=0.6)
        return _url("audio/mpeg", file)
    soundfile.write(file, samples, sample_rate, format="OGG")
    return _url("audio/ogg", file)


def _url(kind: str, file: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
