"""The one chain that brings a voice or a checkpoint of any earlier version up to today's.

A step writes out the names of its own time, so that no later change to the code can alter it.
It is also given files of which only the documents were read.
"""

import zlib
from collections.abc import Callable

import torch

from fastspeech.common.tensor_file import TensorFile

_VOICE, _CHECKPOINT = "fastspeech.voice", "fastspeech.checkpoint"


def _name_the_architecture(file: TensorFile) -> None:
    file.documents[_VOICE].setdefault("architecture", "fastspeech-mel")


def _add_the_later_recipe(file: TensorFile) -> None:
    """With each addition switched off, so that the run goes on as it began."""
    checkpoint = file.documents[_CHECKPOINT]
    checkpoint["recipe"] |= {"accumulate": 1, "processes": 1, "optimizer": "adamw"}
    checkpoint["recipe"] |= {"shuffle_words": 0.0, "detail_weight": 0.0, "averaging": 0.0}
    checkpoint["corpus_facts"] = {"trim": False, "level": False, "alignments": False}
    checkpoint |= {"validation_loss": None, "crc32": _checksum_2(file)}


def _checksum_2(file: TensorFile) -> int:
    total = 0
    for prefix in ("filterbank", "model.", "training.", "rehearsal."):
        for _, tensor in sorted(file.under(prefix).items()):
            total = zlib.crc32(tensor.view(-1).view(torch.uint8).numpy().data, total)
    return total


def _name_the_parts(file: TensorFile) -> None:
    """The state becomes named parts, and the recipe becomes settings."""
    old = file.documents[_CHECKPOINT]
    if file.tensors and old["crc32"] != _checksum_2(file):
        raise ValueError("its checksum differs")
    recipe, facts = old["recipe"], old["corpus_facts"]
    settings = {key: recipe.pop(key) for key in ("model", "precision", "seed", "processes")}
    settings["train"] = recipe
    settings["data"] = {k: facts.pop(k) for k in ("trim", "level", "language") if k in facts}
    settings["corpus"] = {"digest": old["corpus_digest"], **facts}

    voice, state = file.under("model."), file.under("training.")
    scale = {"value": "loss_scale", "clean_steps": "clean_steps"}
    moments = ("applied_steps", "step.", "exp_avg.", "exp_avg_sq.")
    parts = {
        "weights": file.under("training.latest.") or voice,
        "acoustic.optimizer": {k: v for k, v in state.items() if k.startswith(moments)},
        "acoustic.loss_scale": {new: state[was] for new, was in scale.items() if was in state},
        "acoustic.average": {k: v for k, v in voice.items() if k != "mel_mean"},
        "cursor": {name: torch.tensor(value) for name, value in old["cursor"].items()},
        "task": file.under("rehearsal."),
    }
    for name in [name for name in file.tensors if name.startswith(("training.", "rehearsal."))]:
        del file.tensors[name]
    for part, tensors in parts.items():
        file.tensors.update({f"state/{part}/{name}": each for name, each in tensors.items()})
    file.documents[_CHECKPOINT] = {
        "step": old["cursor"]["step"],
        "settings": settings,
        "validation_loss": old["validation_loss"],
        "parts": list(parts),
        "links": {},
    }


# A document, the version that a step takes, and the step, which gives the next version.
_CHAIN: tuple[tuple[str, int, Callable[[TensorFile], None]], ...] = (
    (_CHECKPOINT, 1, _add_the_later_recipe),
    (_CHECKPOINT, 2, _name_the_parts),
    (_VOICE, 1, _name_the_architecture),
)


def migrate(file: TensorFile) -> None:
    """In place. A damaged file raises `KeyError`, `TypeError` or `ValueError`."""
    for document, version, step in _CHAIN:
        if file.documents.get(document, {}).get("version") == version:
            step(file)
            file.documents[document]["version"] = version + 1
