"""Cutting audio to the lengths that a recogniser can take."""

import logging
from collections.abc import Callable, Iterator

import numpy as np

log = logging.getLogger(__name__)

# Whisper drops all past 30 s, and in some scripts it runs out of tokens before then.
_LONGEST_SECONDS = 20.0
_SHORTEST_SECONDS = 0.1  # less is padded
_PAUSE_SECONDS = 0.1  # the window in which a cut must be quiet
_MIN_SECONDS_TO_SPLIT = 4.0  # with less, running out of tokens is only repetition


def split_at_pauses(
    samples: np.ndarray, rate: int, seconds: float = _LONGEST_SECONDS
) -> Iterator[np.ndarray]:
    """Yield chunks of at most `seconds`, cut where the audio is quietest."""
    longest, pause = int(seconds * rate), int(_PAUSE_SECONDS * rate)
    while len(samples) > longest:
        energy = np.cumsum(np.square(samples[longest // 2 : longest], dtype=np.float64))
        cut = longest // 2 + int((energy[pause:] - energy[:-pause]).argmin()) + pause // 2
        yield samples[:cut]
        samples = samples[cut:]
    yield np.pad(samples, (0, max(int(_SHORTEST_SECONDS * rate) - len(samples), 0)))


def transcribe_in_parts(
    transcribe: Callable[[list[np.ndarray]], list[str]], samples: np.ndarray, rate: int, so_far: str
) -> str:
    """Split and transcribe again a clip that had more tokens than Whisper can write."""
    if (seconds := len(samples) / rate) < _MIN_SECONDS_TO_SPLIT:
        log.warning("Whisper reached its limit of tokens, usually by repeating itself.")
        return so_far
    return " ".join(transcribe(list(split_at_pauses(samples, rate, 0.75 * seconds))))
