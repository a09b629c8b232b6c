"""Words in a new order, so that a model cannot learn a small corpus's sentences by heart."""

from dataclasses import replace

import numpy as np
import torch

from fastspeech.model import Example

_CUT_SHARE = 0.4  # of the gaps between words, so a run has two or three


def shuffled(example: Example, random: np.random.Generator) -> Example:
    """Runs of words change places, with their frames, and a pause goes with the word before it.

    The first and last runs stay, since they carry a sentence's intonation. No size changes, so the
    batch plan and a fixed shape still hold.
    """
    opens_word = example.codes[:, 2].numpy() % 2 == 1
    gaps = np.flatnonzero(opens_word)[1:]
    runs = np.split(np.arange(len(opens_word)), gaps[random.random(len(gaps)) < _CUT_SHARE])
    if len(runs) < 4:
        return example
    middle = (runs[1 + index] for index in random.permutation(len(runs) - 2))
    order = np.concatenate([runs[0], *middle, runs[-1]])
    durations = example.durations.numpy()
    moves = durations.cumsum()[order] - durations[order].cumsum()  # of each phone's frames
    frames = np.arange(len(example.mel)) + moves.repeat(durations[order])
    phones = torch.from_numpy(order)
    return replace(
        example,
        codes=example.codes[phones],
        durations=example.durations[phones],
        prosody=example.prosody[phones],
        mel=example.mel[torch.from_numpy(frames)],
    )
