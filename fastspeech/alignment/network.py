"""A small pretrained network that scores each frame as the states of phones.

It learnt English (tools/make_aligner.py). A sound of another language takes the scores of the
nearest English one, which is close enough to start from.
"""

import json
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import safe_open

from fastspeech.alignment.hmm import SILENCE, STATES_PER_PHONE
from fastspeech.text.g2p.ipa_chart import has_vowel, nearest_phone

WEIGHTS = Path(__file__).with_name("network.safetensors")
INPUTS = 40
OFFSETS = ((-2, -1, 0, 1, 2), (-2, 0, 2), (-3, 0, 3), (-5, 0, 5))  # frames that each layer sees
REACH = sum(offsets[-1] for offsets in OFFSETS)  # frames that the network sees on each side
_FLOOR = -4.0  # 35 dB below the timbre, so that a dead room and a noisy one fall silent alike


def timbre(mel: np.ndarray) -> np.ndarray:
    """Return the `[bands]` average spectrum of the louder half of a log-mel's frames."""
    level = mel.mean(axis=1)
    return mel[level >= np.median(level)].mean(axis=0)


def inputs(mel: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return the network's `[frames, INPUTS]` input: a log-mel less its `reference` timbre."""
    normalised = (mel - reference).astype(np.float32).reshape(len(mel), INPUTS, -1).mean(axis=2)
    return np.logaddexp(normalised, np.float32(_FLOOR)) / 2 + np.float32(0.5)


@cache
def _load() -> tuple[list[str], Mapping[str, np.ndarray]]:
    with safe_open(WEIGHTS, "np") as file:
        weights = {name: file.get_tensor(name).astype(np.float32) for name in file.keys()}  # noqa: SIM118
        return json.loads(file.metadata()["sounds"]), weights


def state_scores(frames: np.ndarray) -> np.ndarray:
    """Return `[frames, states]` log likelihoods of `inputs`' result, up to a constant a frame."""
    weights = _load()[1]
    hidden = np.pad(frames, ((REACH + 2, REACH - 1), (0, 0)), "edge")
    for layer, offsets in enumerate(OFFSETS):
        side, length = offsets[-1], len(hidden) - 2 * offsets[-1]
        seen = np.hstack([hidden[side + step :][:length] for step in offsets])
        output = np.maximum(seen @ weights[f"{layer}.weight"] + weights[f"{layer}.bias"], 0)
        hidden = output + hidden[side:-side] if layer else output
    # The models that it learnt from begin a phone early, so it is made a frame and a half late.
    return (hidden[:-1] + hidden[1:]) / 2 @ weights["output.weight"] + weights["output.bias"]


def states_of(sounds: Sequence[str]) -> np.ndarray:
    """Return the network's state for each emission model: silence, then three for each sound."""
    from anyascii import anyascii

    known, states = _load()[0], [SILENCE]

    def first_state(sound: str) -> int:
        sound = sound.replace("g", "ɡ")
        nearest = sound if sound in known else nearest_phone(sound, known)
        return 1 + STATES_PER_PHONE * known.index(nearest)

    for sound in sounds:
        # A letter of the language `characters` is taken to sound as its Latin spelling does.
        is_latin = unicodedata.name(sound[0], "").startswith("LATIN") or sound[0] in "βθχ"
        spelt = sound if is_latin else anyascii(sound).lower() or sound
        if is_latin or len(spelt) == 1 or not has_vowel(spelt):
            states += range(first := first_state(spelt), first + STATES_PER_PHONE)
        else:  # a syllable: the middles of its first, middle and last sounds
            states += [first_state(spelt[place]) + 1 for place in (0, len(spelt) // 2, -1)]
    return np.array(states)
