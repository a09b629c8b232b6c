"""A part-of-speech tagger for English, which judges a word by the words around it.

One GRU reads up to the word, and another back to it. Neither sees the word itself, so what they
learned from all nouns and verbs serves the rarest heteronym. tools/make_tagger.py trains
them.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import safe_open

PATH = Path(__file__).with_name("tagger.safetensors")
PENN = {
    "noun": "NN",
    "plural": "NNS",
    "adjective": "JJ",
    "adverb": "RB",
    "verb": "VB VBP",
    "verbs": "VBZ",  # "she reads"
    "past": "VBD",
    "participle": "VBN",
}
TAGS = tuple(PENN)
_ENDINGS = ("'s", "ing", "ed", "ly", "ss", "us", "s", "al", "ic", "er", "e", "y", "")
_EDGE = "<edge>"
SPECIAL = (_EDGE, *(f"<{ending}>" for ending in _ENDINGS))
EMBEDDING_STEP = 1 / 24  # the embeddings are stored as 8-bit multiples of this
_CONTEXT_WORDS = 16  # words on each side


def encode(words: Sequence[str], ids: Mapping[str, int], unknown: bool = False) -> list[int]:
    """Return the ids of a sentence's words, between two edge markers.

    A word that is not in `ids` gets the id of its ending. With `unknown`, every word does.
    """

    def by_ending(word: str) -> int:
        return ids[next(f"<{ending}>" for ending in _ENDINGS if word.endswith(ending))]

    found = (None if unknown else ids.get(word) for word in words)
    inner = (known or by_ending(word) for known, word in zip(found, words, strict=True))
    return [ids[_EDGE], *inner, ids[_EDGE]]


@cache
def vocabulary() -> dict[str, int]:
    """Return the rank of each of the commonest English words, which is also its id."""
    with safe_open(PATH, "np") as file:
        return {word: index for index, word in enumerate(file.metadata()["words"].split())}


@cache
def _weights() -> dict[str, np.ndarray]:
    with safe_open(PATH, "np") as file:
        weights = {name: file.get_tensor(name).astype(np.float32) for name in file.keys()}  # noqa: SIM118
    weights["embedding.weight"] *= EMBEDDING_STEP
    return weights


def _run_gru(ids: Sequence[int], direction: str) -> np.ndarray:
    """Return the last state of one direction of the trained `torch.nn.GRU`, using NumPy alone."""
    weights = _weights()
    names = ("weight_ih", "bias_ih", "weight_hh", "bias_hh")
    from_word, word_bias, from_state, bias = (weights[f"gru.{n}_l0{direction}"] for n in names)
    size = from_state.shape[1]
    state = np.zeros(size, np.float32)
    for word in weights["embedding.weight"][ids] @ from_word.T + word_bias:
        recurrent = from_state @ state + bias
        gates = 0.5 + 0.5 * np.tanh(0.5 * (word[:-size] + recurrent[:-size]))  # the sigmoid
        new = np.tanh(word[-size:] + gates[:size] * recurrent[-size:])
        state = new + gates[size:] * (state - new)
    return state


def tag_odds(words: Sequence[str], place: int) -> dict[str, float]:
    """Return how many times likelier each tag is at `words[place]` than in English at large.

    `words` are a sentence's words in lower case, and its pauses.
    """
    weights, ids = _weights(), encode(words, vocabulary())
    before, after = ids[: place + 1], ids[: place + 1 : -1]
    around = np.concatenate(
        [_run_gru(before[-_CONTEXT_WORDS:], ""), _run_gru(after[-_CONTEXT_WORDS:], "_reverse")]
    )
    hidden = np.maximum(weights["hidden.weight"] @ around + weights["hidden.bias"], 0)
    scores = weights["output.weight"] @ hidden + weights["output.bias"]
    odds = np.exp(scores - scores.max())
    return dict(zip(TAGS, (odds / odds.sum() / weights["shares"]).tolist(), strict=True))
