"""A speaker's profile: how each of their sounds differs from their average, measured with no text.

The aligner's network says which sound each frame is, and the frames of a sound are averaged. So a
profile has no order in time, and no recording can be played back from it. This needs no torch.
"""

import numpy as np

from fastspeech.alignment import network
from fastspeech.alignment.hmm import STATES_PER_PHONE
from fastspeech.audio.features.envelope import ENVELOPE_POINTS

SOUNDS = 45  # the network's: silence, and then 44 of English
ROWS = 1 + SOUNDS  # the first is the average of all speech
# Only what lies below 7.5 kHz, so that a profile does not depend on a recording's sample rate.
PROFILE_POINTS = 69
_FEATURES = [*range(PROFILE_POINTS), *range(ENVELOPE_POINTS, ENVELOPE_POINTS + 6), -2, -1]
COLUMNS = 1 + len(_FEATURES)  # the first is the row's confidence, from 0 to 1
_SCALES = np.array([1] * PROFILE_POINTS + [3] * 6 + [2, 1 / 4], np.float32)
_HALF_CONFIDENCE_FRAMES = 10


def sound_totals(mel: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Return `[SOUNDS, 1 + channels]`: each sound's count of frames, and their features' sum.

    The totals of several recordings can be added. A recording with no pitch counts for nothing.
    """
    mel = mel.astype(np.float32)
    scores = network.state_scores(network.inputs(mel, network.timbre(mel)))
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares = np.add.reduceat(shares, [0, *range(1, shares.shape[1], STATES_PER_PHONE)], axis=1)
    shares /= shares.sum(axis=1, keepdims=True)
    counted = np.column_stack([np.ones(len(features), np.float32), features])
    totals = shares.T @ counted
    return totals if np.isfinite(totals).all() else np.zeros_like(totals)


def speech_mean(totals: np.ndarray) -> np.ndarray:
    """Return the `[channels]` mean features of all the sounds but silence."""
    speech = totals[1:].sum(axis=0)
    return speech[1:] / max(speech[0], 1)


def profile_of(totals: np.ndarray) -> np.ndarray:
    """Return the `[ROWS, COLUMNS]` profile. Each row's features are scaled by its confidence."""
    counts, mean = totals[:, :1], speech_mean(totals)
    departures = (totals[:, 1:] - counts * mean) / (counts + _HALF_CONFIDENCE_FRAMES)
    rows = np.vstack([mean, departures])[:, _FEATURES] * _SCALES
    confidence = np.vstack([[1], counts / (counts + _HALF_CONFIDENCE_FRAMES)])
    return np.hstack([confidence, rows]).astype(np.float32)


def usual_profile(profiles: np.ndarray) -> np.ndarray:
    """Return the `[ROWS, COLUMNS - 1]` features of the average of several speakers' profiles."""
    total = profiles.sum(axis=0)
    return total[:, 1:] / (total[:, :1] + 1e-3)
