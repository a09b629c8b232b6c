"""What the microphone and the room did to each clip, whatever was said in it."""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from fastspeech.audio.features.mel import MEL_PER_DECIBEL
from fastspeech.corpus import PreparedClip, PreparedCorpus
from fastspeech.text.phones import NO_WORD

_SHAPES = 6  # cosines across the bands: finer detail is the voice's pitch
_WIDE_BANDS, _LOW_BANDS = 8, 2  # the lowest ring on in any room
_DECAY_FRAMES, _FASTEST = 4, 3  # and percent
_FEWEST_FRAMES = 80  # of speech: under a second says little


@dataclass(frozen=True)
class Conditions:
    colour: np.ndarray  # [shapes]: the spectrum beside what its phones usually have, in RMS dB
    decay: float  # dB a second at which its sounds can end; an echo slows that


def measure_conditions(corpus: PreparedCorpus) -> list[Conditions | None]:
    """For each clip that is long enough."""
    sums = np.zeros((len(corpus.symbols), corpus.settings.bands))
    counts = np.zeros(len(corpus.symbols))
    for clip in corpus.clips:
        mel, phones = _speech(corpus, clip)
        sums += (phones == np.arange(len(counts))[:, None]).astype(np.float32) @ mel
        counts += np.bincount(phones, minlength=len(counts))
    usual = sums / counts.clip(1)[:, None]
    return [_conditions(corpus, clip, usual) for clip in corpus.clips]


def _speech(corpus: PreparedCorpus, clip: PreparedClip) -> tuple[np.ndarray, np.ndarray]:
    """`[frames, bands]` without the pauses, and the `[frames]` symbols."""
    phones = corpus.measurements(clip)
    frames = phones.repeat(phones["duration"])
    spoken = frames["word"] != NO_WORD
    return corpus.mel(clip)[spoken].astype(np.float32), frames["symbol"][spoken]


def _conditions(corpus: PreparedCorpus, clip: PreparedClip, usual: np.ndarray) -> Conditions | None:
    mel, phones = _speech(corpus, clip)
    if len(mel) < _FEWEST_FRAMES:
        return None
    difference = (mel - usual[phones]).mean(axis=0) / MEL_PER_DECIBEL
    colour = scipy.fft.dct(difference, norm="ortho")[1 : 1 + _SHAPES] / np.sqrt(len(difference))

    power = np.exp(2 * corpus.mel(clip).astype(np.float32))
    bands = 10 * np.log10(power.reshape(clip.frames, _WIDE_BANDS, -1).sum(axis=2))[:, _LOW_BANDS:]
    falls = np.percentile(bands[:-_DECAY_FRAMES] - bands[_DECAY_FRAMES:], 100 - _FASTEST, axis=0)
    seconds = _DECAY_FRAMES * corpus.settings.frame_seconds
    return Conditions(colour, max(float(falls.mean()) / seconds, 1.0))
