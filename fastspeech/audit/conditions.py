"""Recording conditions: what the microphone and the room did to a clip, whatever it says."""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from fastspeech.audio.features.mel import MEL_PER_DECIBEL
from fastspeech.corpus import PreparedClip, PreparedCorpus
from fastspeech.text.phones import NO_WORD

_SHAPES = 6  # cosines across the bands: finer detail is the voice's pitch
_WIDE_BANDS = 8
_LOW_BANDS = 2  # left out of the decay, since they ring on in any room
_DECAY_FRAMES = 4  # over which a fall in level is measured
_FASTEST_PERCENT = 3  # of those falls
_MIN_FRAMES = 80  # of speech: under a second says little


@dataclass(frozen=True)
class Conditions:
    """The colouration and the reverberation of one clip."""

    colour: np.ndarray  # [shapes]: the clip's spectrum less its phones' means, in RMS dB
    decay: float  # dB a second at which the clip's sounds can end; an echo slows that


def measure_conditions(corpus: PreparedCorpus) -> list[Conditions | None]:
    """Return each clip's conditions, or None for a clip with too little speech."""
    sums = np.zeros((len(corpus.symbols), corpus.settings.bands))
    counts = np.zeros(len(corpus.symbols))
    for clip in corpus.clips:
        mel, phones = _speech_frames(corpus, clip)
        sums += (phones == np.arange(len(counts))[:, None]).astype(np.float32) @ mel
        counts += np.bincount(phones, minlength=len(counts))
    phone_means = sums / counts.clip(1)[:, None]
    return [_conditions(corpus, clip, phone_means) for clip in corpus.clips]


def _speech_frames(corpus: PreparedCorpus, clip: PreparedClip) -> tuple[np.ndarray, np.ndarray]:
    """Return a clip's `[frames, bands]` log-mel without its pauses, and each frame's symbol."""
    phones = corpus.measurements(clip)
    frames = phones.repeat(phones["duration"])
    spoken = frames["word"] != NO_WORD
    return corpus.mel(clip)[spoken].astype(np.float32), frames["symbol"][spoken]


def _conditions(
    corpus: PreparedCorpus, clip: PreparedClip, phone_means: np.ndarray
) -> Conditions | None:
    mel, phones = _speech_frames(corpus, clip)
    if len(mel) < _MIN_FRAMES:
        return None
    difference = (mel - phone_means[phones]).mean(axis=0) / MEL_PER_DECIBEL
    colour = scipy.fft.dct(difference, norm="ortho")[1 : 1 + _SHAPES] / np.sqrt(len(difference))

    power = np.exp(2 * corpus.mel(clip).astype(np.float32))
    bands = 10 * np.log10(power.reshape(clip.frames, _WIDE_BANDS, -1).sum(axis=2))[:, _LOW_BANDS:]
    falls = np.percentile(
        bands[:-_DECAY_FRAMES] - bands[_DECAY_FRAMES:], 100 - _FASTEST_PERCENT, axis=0
    )
    seconds = _DECAY_FRAMES * corpus.settings.frame_seconds
    return Conditions(colour, max(float(falls.mean()) / seconds, 1.0))
