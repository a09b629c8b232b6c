"""The labels that ask a model for a melody, and how they are measured on a corpus.

No corpus marks them, and most have too few question marks to learn from. So each phrase's end and
each prominent vowel is labelled by how it was spoken. This needs no torch.
"""

import numpy as np

from fastspeech.text.intonation import Label
from fastspeech.text.phones import NO_WORD

_RISE_SEMITONES = (2.0, 10.0)  # above the clip's median; more is the pitch tracker's error
_FALL_SEMITONES = -1.5
_PROMINENT_SHARE = 0.12  # of the vowels with primary stress
_PROMINENCE_WEIGHTS = np.array([1.0, 0.5, 0.5])  # of pitch, energy and length
_KEPT_SHARE = 0.6  # of the labels, so that a phone with none may still be spoken in any way


def measure_labels(records: np.ndarray, prosody: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return the `Label` of each of a corpus's phone records.

    `prosody` has their pitch and energy as standard scores, and `starts` each clip's first record.
    """
    labels = np.zeros(len(records), np.int64)
    clip = np.searchsorted(starts, np.arange(len(records)), "right") - 1
    is_sound, pitch = records["word"] != NO_WORD, np.nan_to_num(records["pitch"])
    clips = zip(np.split(pitch, starts[1:]), np.split(is_sound, starts[1:]), strict=True)
    medians = np.array([np.median(own[sounds]) for own, sounds in clips])

    ends = np.flatnonzero(is_sound[:-1] & ~is_sound[1:])
    height = pitch[ends] - medians[clip[ends]]
    labels[ends[(height >= _RISE_SEMITONES[0]) & (height <= _RISE_SEMITONES[1])] + 1] = Label.RISE
    labels[ends[height <= _FALL_SEMITONES] + 1] = Label.FALL

    vowels = np.flatnonzero(records["stress"] == 1)
    labels[vowels[_is_prominent(records[vowels], prosody[vowels], clip[vowels])]] = Label.PROMINENT
    return labels * (np.random.default_rng(0).random(len(labels)) < _KEPT_SHARE)


def _is_prominent(vowels: np.ndarray, prosody: np.ndarray, clip: np.ndarray) -> np.ndarray:
    """Return which stressed vowels stand out most from the one before and the one after."""
    length, symbol = np.log(vowels["duration"].clip(1)), vowels["symbol"]
    length = length - np.bincount(symbol, length)[symbol] / np.bincount(symbol)[symbol]
    if len(vowels) < 2 or not length.std():
        return np.zeros(len(vowels), bool)
    strength = np.column_stack([prosody, length / length.std()]) @ _PROMINENCE_WEIGHTS
    same = clip[1:] == clip[:-1]
    before = np.append(-np.inf, np.where(same, strength[:-1], -np.inf))
    after = np.append(np.where(same, strength[1:], -np.inf), -np.inf)
    # Among weak neighbours, a vowel must still be stronger than the usual one.
    contrast = strength - np.maximum(np.maximum(before, after), np.median(strength))
    return contrast > np.quantile(contrast, 1 - _PROMINENT_SHARE)
