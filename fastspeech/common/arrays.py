"""A clip's prepared features are named arrays, each laid along one of three axes."""

from typing import Generic, Literal, NamedTuple, TypeVar

Values = TypeVar("Values")

# The first dimension counts the clip's phones, its frames, or its samples: a whole hop a frame.
Axis = Literal["phone", "frame", "sample"]


class Array(NamedTuple, Generic[Values]):
    """One prepared feature of a clip."""

    axis: Axis
    values: Values
