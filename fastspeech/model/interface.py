"""The inputs and outputs of `predict` and `render`.

An `Array` is a NumPy array above a backend and a tensor inside the model, so this module imports
neither library.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

Array = Any
Value = TypeVar("Value")

MAX_DURATION = 500  # frames of one phone; an undertrained model must not ask for hours of audio


class SpeakerStats(NamedTuple):
    """What is measured on a speaker's recordings. The model predicts departures from these."""

    frame_mean: Array  # [rows, channels] the mean of the frames that the head predicts
    pitch_mean: Array  # [rows, 1] semitones above 1 Hz
    pitch_deviation: Array  # [rows, 1] semitones


class Speaker(NamedTuple):
    """A speaker as a value, which need not be in the voice's table. One speaker has one row."""

    embedding: Array  # [rows, width]
    stats: SpeakerStats


class Sentence(NamedTuple):
    """The input of `predict`: a sentence's phones, who says them, and how fast."""

    tokens: Array  # [phones, 3] symbol, stress and place, from `SymbolTable.encode`
    min_durations: Array  # [phones] 1 for a sound, and 0 for a pause
    speaker: Speaker
    pace: Array  # [1] 2 is twice as fast
    rate: Array | None = None  # [phones] a further factor, which moves no phone where it is 1
    ends_paragraph: Array | None = None  # [1] 1 adds a paragraph's pause


class Prediction(NamedTuple):
    """The output of `predict`: all that `render` needs to know of a sentence."""

    encoded: Array  # [phones, width] the encoder's output
    stats: SpeakerStats
    prosody: Array  # [phones, 2] pitch and energy, as standard scores for the speaker
    durations: Array  # [phones] frames to decode
    silence: Array | None  # [phones, 2] silent frames to add before and after those


class Controls(NamedTuple):
    """What a user changes in a prediction as it is rendered."""

    pitch: Array  # [phones] semitones to add
    pitch_range: Array  # [phones] a factor on the distance from the speaker's mean pitch
    energy: Array  # [phones] decibels to add
    breaks: Mapping[int, int]  # frames of true silence that replace a pause, by the pause's index


class Rendering(NamedTuple):
    """The output of `render` for one sentence."""

    audio: Array | None  # [frames * hop]; None from a head with no renderer, and no vocoder
    mel: Array  # [frames, bands]
    lengths: Array  # [phones] the frames of each phone, with its silence
    decoded_phones: Array  # [decoded frames] each frame's phone row, before silence is added
    decoded_pitch: Array  # [decoded frames] semitones above 1 Hz


def map_arrays(function: Callable[..., Array], first: Value, *others: Value) -> Value:
    """Apply `function` to each array of a record above, or to the matching arrays of several."""
    if isinstance(first, tuple):
        fields = zip(first, *others, strict=True)
        return type(first)(*(map_arrays(function, *field) for field in fields))
    return first if first is None or isinstance(first, Mapping) else function(first, *others)
