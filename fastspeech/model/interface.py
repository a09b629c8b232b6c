"""The inputs and outputs of `predict` and `render`.

A `Tensor` is NumPy's array above a backend and torch's inside the model, so this module imports
neither library.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

Tensor = Any
Value = TypeVar("Value")

MAX_DURATION = 500  # frames of one phone; an undertrained model must not ask for hours of audio
NO_BREAK = -1
LOOKAHEAD = 4  # frames after its own that a frame's audio and mel may depend on


class SpeakerStats(NamedTuple):
    """What is measured on a speaker's recordings. The model predicts departures from these."""

    frame_mean: Tensor  # [rows, channels] the mean of the frames that the head predicts
    pitch_mean: Tensor  # [rows, 1] semitones above 1 Hz
    pitch_deviation: Tensor  # [rows, 1] semitones


class Speaker(NamedTuple):
    """A speaker as a value, which need not be in the voice's table. One speaker has one row."""

    embedding: Tensor  # [rows, width]
    stats: SpeakerStats
    profile: Tensor = None  # [rows, profile rows, columns]; None unless the model reads one


class Sentence(NamedTuple):
    """The input of `predict`: a sentence's phones, who says them, and how fast."""

    tokens: Tensor  # [phones, 3] symbol, stress and place, from `SymbolTable.encode`
    min_durations: Tensor  # [phones] 1 for a sound, and 0 for a pause
    speaker: Speaker
    pace: Tensor  # [1] 2 is twice as fast
    rate: Tensor | None = None  # [phones] a further factor, which moves no phone where it is 1
    ends_paragraph: Tensor | None = None  # [1] 1 adds a paragraph's pause
    # These three are read only by a model with melody. With None, it gives its mean reading.
    labels: Tensor = None  # [phones] each a `text.intonation.Label`
    temperature: Tensor = None  # [1] scales the sampled departures from the mean
    seed: Tensor = None  # [1] which take, if there is a temperature


class Prediction(NamedTuple):
    """The output of `predict`: all that `render` needs to know of a sentence."""

    encoded: Tensor  # [phones, width] the encoder's output
    stats: SpeakerStats
    prosody: Tensor  # [phones, 2] pitch and energy, as standard scores for the speaker
    durations: Tensor  # [phones] frames to decode
    silence: Tensor | None  # [phones, 2] silent frames to add before and after those
    profile: Tensor = None  # the speaker's
    glide: Tensor = None  # [phones] pitch that each phone's frames have gained by its end


class Controls(NamedTuple):
    """What a user changes in a prediction as it is rendered."""

    pitch: Tensor  # [phones] semitones to add
    pitch_range: Tensor  # [phones] a factor on the distance from the speaker's mean pitch
    energy: Tensor  # [phones] decibels to add
    breaks: Tensor = None  # [phones] silent frames that replace a pause, or `NO_BREAK`


class Decoding(NamedTuple):
    """The first half of `render`: one sentence's frames, or some of them, with their silence."""

    frames: Tensor  # [frames, channels] of the head's kind
    pitch: Tensor  # [frames] semitones above 1 Hz
    lengths: Tensor  # [phones] the frames of each phone, with its silence
    decoded_phones: Tensor = None  # [decoded frames] each one's phone row, before silence is added


class Rendering(NamedTuple):
    """The output of `render` for one sentence, or for a block of its frames."""

    audio: Tensor | None  # [frames * hop]; None from a head with no renderer, and no vocoder
    mel: Tensor  # [frames, bands]
    pitch: Tensor  # [frames] semitones above 1 Hz
    lengths: Tensor  # [phones] the frames of each of the sentence's phones, with its silence


def map_arrays(function: Callable[..., Tensor], first: Value, *others: Value) -> Value:
    """Apply `function` to each array of a record above, or to the matching arrays of several."""
    if isinstance(first, tuple):
        fields = zip(first, *others, strict=True)
        return type(first)(*(map_arrays(function, *field) for field in fields))
    return first if first is None else function(first, *others)


def to_named(record: Any) -> dict[str, Tensor]:
    """Return the arrays of a record above, and of those within it, by the names of their fields."""
    named: dict[str, Tensor] = {}
    for name, value in record._asdict().items():
        if value is not None:
            named |= to_named(value) if isinstance(value, tuple) else {name: value}
    return named


def from_named(kind: type[Value], named: Mapping[str, Tensor]) -> Value:
    """Undo `to_named`."""
    return kind(
        *(
            from_named(inner, named) if inner in (Speaker, SpeakerStats) else named.get(name)
            for name, inner in kind.__annotations__.items()
        )
    )
