"""A transcript as a hidden Markov model: a left-to-right chain of states, three for each phone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from fastspeech.text.phones import NO_WORD, PAUSE, Phone

STATES_PER_PHONE = 3
SILENCE = 0  # the one emission model that every pause shares
# Without punctuation a pause must be long and clear, or the closure of every stop would be one.
_UNMARKED_PAUSE_FRAMES = 5
_UNMARKED_PAUSE_COST = 10.0
_SKIP_COST = 15.0  # of skipping a phone's middle state


def min_frames(phones: Sequence[Phone]) -> int:
    """Return the fewest frames that can hold `phones`: two each, skipping the middle state."""
    return 2 * sum(phone.word != NO_WORD for phone in phones)


def number_models(sounds: Sequence[str]) -> dict[str, int]:
    """Return the index of each sound's first emission model. Index 0 is silence's."""
    return {sound: 1 + STATES_PER_PHONE * index for index, sound in enumerate(sounds)}


def uniform_state_labels(
    phones: Sequence[Phone], durations: np.ndarray, models: Mapping[str, int]
) -> np.ndarray:
    """Return each frame's emission model, if a phone's states share its frames evenly."""
    return np.concatenate(
        [
            models[phone.symbol] + STATES_PER_PHONE * (2 * np.arange(frames) + 1) // (2 * frames)
            if phone.word != NO_WORD
            else np.full(frames, SILENCE)
            for phone, frames in zip(phones, durations.tolist(), strict=True)
        ]
    )


@dataclass(frozen=True)
class StateGraph:
    """The states of one transcript, with the transitions between them and their costs."""

    phones: tuple[Phone, ...]  # the transcript's, with an optional pause between all words
    phone: np.ndarray  # [states] index into `phones`
    model: np.ndarray  # [states] the emission model
    entry_cost: np.ndarray  # [states] of coming from the state before
    jump_from: np.ndarray  # [states] an earlier state that also leads here, or -1
    jump_cost: np.ndarray  # [states]
    window: np.ndarray | None = None  # [states, 2]: the first frame for it, and one past the last


def _phone_windows(phones: Sequence[Phone], words: np.ndarray) -> np.ndarray:
    """Return `[phones, 2]` frame windows: a sound has its word's, and a pause the gap between."""
    edges = np.vstack([(-1, 0), words, (np.iinfo(np.int32).max, -1)])
    windows, last = [], 0
    for phone in phones:
        last = max(last, phone.word + 1)
        inside = phone.word != NO_WORD or (edges[last] == edges[last + 1]).all()
        windows.append(edges[last] if inside else (edges[last, 1], edges[last + 1, 0]))
    return np.array(windows)


def build_graph(
    phones: Sequence[Phone], models: Mapping[str, int], windows: np.ndarray | None = None
) -> StateGraph:
    """Build the state graph of a transcript, with an optional pause between any two words.

    `models` gives each symbol's first emission model. `windows` gives each word's frames, if known.
    """
    expanded, unmarked = [phones[0]], set()
    for before, phone in pairwise(phones):
        if NO_WORD != before.word != phone.word != NO_WORD:
            if windows is None or (windows[before.word] == windows[phone.word]).all():
                unmarked.add(len(expanded))
            expanded.append(Phone(PAUSE))
        expanded.append(phone)

    # Each state's phone, model, entry cost, jump source and jump cost.
    states: list[tuple[int, int, float, int, float]] = []
    before_pause = -1
    for index, phone in enumerate(expanded):
        here = len(states)
        if phone.word == NO_WORD:
            before_pause = here - 1
            if index in unmarked:
                states.append((index, SILENCE, _UNMARKED_PAUSE_COST, -1, 0))
                states += [(index, SILENCE, 0, -1, 0)] * (_UNMARKED_PAUSE_FRAMES - 1)
            else:
                states.append((index, SILENCE, 0, -1, 0))
        else:
            model = models[phone.symbol]
            states.append((index, model, 0, before_pause, 0))
            states.append((index, model + 1, 0, -1, 0))
            states.append((index, model + 2, 0, here, _SKIP_COST))
            before_pause = -1
    graph = StateGraph(tuple(expanded), *map(np.array, zip(*states, strict=True)))
    if windows is None:
        return graph
    return replace(graph, window=_phone_windows(expanded, windows)[graph.phone])
