"""The noise that chooses a take, and the ending that a sentence is held to. Both are traceable."""

from functools import cache

import torch
from torch import Tensor

from fastspeech.model.interface import Sentence
from fastspeech.model.sampler import VARIANCES
from fastspeech.text.intonation import Label

_PRIME = 2**31 - 1
_QUANTILES = 1024
_RISE_SEMITONES = 6.0  # above the sentence's mean, at its very end
_FALL_SEMITONES = 2.0
# From its median too, which lies far from the mean in a sentence that starts high and dips.
_RISE_OVER_MEDIAN = 3.5
_FALL_UNDER_MEDIAN = 1.0
RISE_ENERGY = 0.4  # added to its standard score, or a voice that trails off loses its voicing
_GLIDE_SEMITONES = 7.0  # of a rise that takes up its whole sentence


@cache
def _normal_quantiles() -> Tensor:
    with torch.inference_mode(False):
        return torch.special.ndtri((torch.arange(_QUANTILES) + 0.5) / _QUANTILES).float()


def noise_for(sentence: Sentence) -> Tensor:
    """Return `[phones, 3]` normal noise, which is a hash of the sentence's symbols and seed.

    So a sentence has one take for each seed, in any batch, on any device, and in an export.
    """
    symbols = sentence.tokens[:, 0]
    position = torch.arange(symbols.shape[0])
    key = ((symbols + 1) * (position + 1)).sum() * 65_537 + sentence.seed * 16_807
    mixed = ((position[:, None] * VARIANCES + torch.arange(VARIANCES)) * 48_271 + key) % _PRIME
    for _ in range(3):
        mixed = (mixed * mixed + key % _PRIME + 40_692) % _PRIME
    return _normal_quantiles()[mixed % _QUANTILES]


def with_ending(pitch: Tensor, durations: Tensor, sentence: Sentence) -> Tensor:
    """Hold `[phones]` pitch, from the last stressed vowel on, to the ending that is asked for.

    The label alone is followed only as well as a corpus shows it, and a small one shows few rises.
    Pitch that already goes far enough is left as it is.
    """
    index, is_sound = torch.arange(pitch.shape[0]), sentence.min_durations > 0
    frames = (durations * is_sound).to(pitch.dtype)
    mean = (pitch * frames).sum() / frames.sum().clamp(min=1)
    nucleus, last = _nucleus_and_last(sentence)
    progress = ((index - nucleus + 1) / (last - nucleus + 2)).clamp(max=1)
    semitone, labels = 1 / sentence.speaker.stats.pitch_deviation[0], sentence.labels
    floor = mean + _RISE_SEMITONES * semitone * (0.5 + 0.5 * progress)
    ceiling = mean - _FALL_SEMITONES * semitone * progress
    rises = (labels[-1] == Label.RISE.value) & (index >= nucleus)
    # The nucleus keeps its accent, unless no later sound could carry the fall.
    is_low = (index > nucleus) | ((index == last) & (labels != Label.PROMINENT.value))
    falls = (labels[-1] == Label.FALL.value) & is_low
    floor = floor.maximum(_median_below(pitch, frames, rises) + _RISE_OVER_MEDIAN * semitone)
    ceiling = ceiling.minimum(-_median_below(-pitch, frames, falls) - _FALL_UNDER_MEDIAN * semitone)
    pitch = torch.where(falls, pitch.minimum(ceiling), pitch)
    return torch.where(rises, pitch.maximum(floor), pitch)


def glide_for(durations: Tensor, sentence: Sentence) -> Tensor:
    """Return the `[phones]` pitch to add by each phone's end, in a sentence that rises.

    A phone has one pitch, so the long last vowel of "Can we go?" would only be high, and not rise.
    """
    index, frames = torch.arange(durations.shape[0]), (durations * sentence.min_durations).float()
    elapsed = (frames * (index >= _nucleus_and_last(sentence)[0])).cumsum(0)
    share = elapsed / frames.sum().clamp(min=1) * elapsed / elapsed[-1].clamp(min=1)
    rises = sentence.labels[-1] == Label.RISE.value
    return (
        torch.where(rises, share, 0) * _GLIDE_SEMITONES / sentence.speaker.stats.pitch_deviation[0]
    )


def _nucleus_and_last(sentence: Sentence) -> tuple[Tensor, Tensor]:
    """Return the indices of the last stressed vowel and of the last sound."""
    index = torch.arange(sentence.tokens.shape[0])
    last = (index * (sentence.min_durations > 0)).max()
    nucleus = (index * (sentence.tokens[:, 1] == 1)).max()
    return torch.where(nucleus > 0, nucleus, last - 1), last  # "Is it?" has no stress


def _median_below(pitch: Tensor, frames: Tensor, is_ending: Tensor) -> Tensor:
    """Return the median pitch once the ending is the highest part, or else the rest's highest."""
    others = frames * ~is_ending
    under = ((pitch < pitch[:, None]) * others).sum(dim=1)
    return torch.where((2 * under < frames.sum()) & (others > 0), pitch, pitch.min()).max()
