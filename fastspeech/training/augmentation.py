"""Changes to a clip, so that a model cannot learn a small corpus's sentences by heart."""

from dataclasses import replace

import numpy as np

from fastspeech.config import ScheduleConfig
from fastspeech.model.batch import Example

_CUT_SHARE = 0.4  # of the gaps between words, so a run has two or three


def augment(
    examples: list[Example], train: ScheduleConfig, random: np.random.Generator
) -> list[Example]:
    """Apply the augmentations that `train` asks for to the examples of a batch."""
    if train.shuffle_words or train.energy_noise:
        examples = [
            shuffle_words(example, random) if random.random() < train.shuffle_words else example
            for example in examples
        ]
    if train.energy_noise:
        examples = [add_energy_noise(example, train.energy_noise, random) for example in examples]
    return [replace(example, seed=int(random.integers(2**63))) for example in examples]


def shuffle_words(example: Example, random: np.random.Generator) -> Example:
    """Shuffle runs of words, with their frames. A pause goes with the word before it.

    The first and last runs stay, since they carry a sentence's intonation. No size changes, so the
    batch plan and a fixed shape still hold.
    """
    opens_word = example.tokens[:, 2] % 2 == 1
    gaps = np.flatnonzero(opens_word)[1:]
    runs = np.split(np.arange(len(opens_word)), gaps[random.random(len(gaps)) < _CUT_SHARE])
    if len(runs) < 4:
        return example
    middle = (runs[1 + index] for index in random.permutation(len(runs) - 2))
    return example.select(np.concatenate([runs[0], *middle, runs[-1]]))


def add_energy_noise(example: Example, deviation: float, random: np.random.Generator) -> Example:
    """Add noise to each phone's energy. A decoder that trusts a predicted one blurs consonants."""
    noise = np.zeros_like(example.prosody)
    noise[:, 1] = random.normal(0, deviation, len(noise))
    return replace(example, prosody=example.prosody + noise)
