"""The start and end times of words and phones."""

from collections.abc import Sequence
from dataclasses import dataclass

from fastspeech.text.phones import NO_WORD, Phone


@dataclass(frozen=True)
class Timing:
    """A word or a phone, and when it is said."""

    text: str
    start: float  # seconds
    end: float


def timings(
    words: Sequence[str], phones: Sequence[Phone], durations: Sequence[int], frame_seconds: float
) -> tuple[list[Timing], list[Timing]]:
    """Return the timings of the words and of the phones, from each phone's duration in frames.

    Pauses get no timing, and so are the gaps.
    """
    by_word: dict[int, Timing] = {}
    by_phone, frame = [], 0
    for phone, duration in zip(phones, durations, strict=True):
        start, frame = frame * frame_seconds, frame + duration
        if phone.word != NO_WORD:
            end = frame * frame_seconds
            by_phone.append(Timing(phone.text, start, end))
            word = by_word.get(phone.word) or Timing(words[phone.word], start, end)
            by_word[phone.word] = Timing(word.text, word.start, end)
    return list(by_word.values()), by_phone
