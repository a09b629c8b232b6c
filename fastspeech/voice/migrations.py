"""The one chain that brings a voice, a checkpoint or a `config.yaml` up to today's version.

A step writes out the names of its own time, so that no later change to the code can alter it. It
may be given NumPy's arrays or torch's tensors, or a file of which only the documents were read.
"""

import json
import zlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from fastspeech.common.tensor_file import Tensor, TensorFile

_VOICE = "fastspeech.voice"
_CHECKPOINT = "fastspeech.checkpoint"
_CONFIG = "fastspeech.config"


def migrate(file: TensorFile) -> None:
    """Update a file in place. A damaged one raises whatever error its wrong contents cause."""
    for document, version, step in _CHAIN:
        if file.documents.get(document, {}).get("version") == version:
            step(file)
            file.documents[document]["version"] = version + 1


def migrate_config(record: dict[str, Any]) -> None:
    """Update the contents of a run's `config.yaml` in place."""
    migrate(TensorFile({}, {_CONFIG: record}))


def _name_the_architecture(file: TensorFile) -> None:
    file.documents[_VOICE].setdefault("architecture", "fastspeech-mel")


def _add_the_later_recipe(file: TensorFile) -> None:
    """Add the settings of version 2, each switched off, so that the run goes on as it began."""
    checkpoint = file.documents[_CHECKPOINT]
    checkpoint["recipe"] |= {"accumulate": 1, "processes": 1, "optimizer": "adamw"}
    checkpoint["recipe"] |= {"shuffle_words": 0.0, "detail_weight": 0.0, "averaging": 0.0}
    checkpoint["corpus_facts"] = {"trim": False, "level": False, "alignments": False}
    checkpoint |= {"validation_loss": None, "crc32": _checksum_2(file)}


def _crc32(tensors: Iterable[tuple[str, Tensor]], total: int = 0) -> int:
    for _, tensor in sorted(tensors):
        total = zlib.crc32(np.asarray(tensor).reshape(-1).data, total)
    return total


def _checksum_2(file: TensorFile) -> int:
    total = 0
    for prefix in ("filterbank", "model.", "training.", "rehearsal."):
        total = _crc32(file.under(prefix).items(), total)
    return total


def _checksum_3(file: TensorFile) -> int:
    documents = file.documents | {_CHECKPOINT: file.documents[_CHECKPOINT] | {"crc32": 0}}
    header = json.dumps([documents, sorted(file.tensors)], sort_keys=True)
    return _crc32(file.tensors.items(), zlib.crc32(header.encode()))


def _name_the_parts(file: TensorFile) -> None:
    """Turn the state into named parts, and the recipe into settings."""
    import torch  # only training reads a checkpoint's state

    old = file.documents[_CHECKPOINT]
    if file.tensors and old["crc32"] != _checksum_2(file):
        raise ValueError("its checksum differs")
    recipe, facts = old["recipe"], old["corpus_facts"]
    settings = {key: recipe.pop(key) for key in ("model", "precision", "seed", "processes")}
    settings["train"] = recipe
    settings["data"] = {k: facts.pop(k) for k in ("trim", "level", "language") if k in facts}
    settings["corpus"] = {"digest": old["corpus_digest"], **facts}
    settings["auto"] = ["device", "train.compile"]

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
        "crc32": None,
    }


# The first part of each weight's name, from before the model was composed of parts.
_PARTS_OF_VOICE_3 = {
    "symbol": "encoder.symbol",
    "stress": "encoder.stress",
    "place": "encoder.place",
    "encoder": "encoder.stack",
    "speaker": "speakers.embedding",
    "duration": "variance_adaptor.duration",
    "pitch": "variance_adaptor.pitch",
    "energy": "variance_adaptor.energy",
    "prosody": "variance_adaptor.prosody_embedding",
    "timing": "decoder.timing",
    "decoder": "decoder.stack",
    "mel": "head.projection",
    "features": "head.projection",
    "sharpening": "head.sharpening",
}


def _rename_weights(file: TensorFile, prefix: str) -> None:
    """Give the weights under `prefix` their names in voice 3, and each speaker a mean frame."""
    weights = file.under(prefix)
    for name in weights:
        del file.tensors[prefix + name]
    for name, weight in weights.items():
        first, dot, rest = name.partition(".")
        if name == "usual":  # its last columns were the voicing, and the pitch that the JSON has
            name, weight = "speakers.frame_mean", weight[:, :-3]
        elif name == "mel_mean":
            # A view, since no size has been checked yet.
            shape = len(weights["speaker.weight"]), *weight.shape
            is_numpy = isinstance(weight, np.ndarray)
            weight = np.broadcast_to(weight, shape) if is_numpy else weight.expand(shape)
            name = "speakers.frame_mean"
        else:
            name = _PARTS_OF_VOICE_3.get(first, first) + dot + rest
        file.tensors[prefix + name] = weight


def _compose_the_voice(file: TensorFile) -> None:
    voice = file.documents[_VOICE]
    voice["model"] = {"attention": True, "melody": False} | voice["model"]
    _rename_weights(file, "model.")


def _compose_the_state(file: TensorFile) -> None:
    """Rename the state as the voice's weights are, and write out what its settings implied."""
    checkpoint = file.documents[_CHECKPOINT]
    if file.tensors:
        if checkpoint["crc32"] is not None and checkpoint["crc32"] != _checksum_3(file):
            raise ValueError("its checksum differs")
        file.tensors.update({name: file.tensors[to] for name, to in checkpoint["links"].items()})
    checkpoint |= {"links": {}, "crc32": None}
    moments = (f"acoustic.optimizer/{name}." for name in ("step", "exp_avg", "exp_avg_sq"))
    for part in ("weights/", "acoustic.average/", *moments):
        _rename_weights(file, f"state/{part}")
    for name in [name for name in file.tensors if name.endswith(".codes")]:
        file.tensors[name.removesuffix("codes") + "tokens"] = file.tensors.pop(name)

    _name_the_output(checkpoint["settings"])
    corpus = checkpoint["settings"]["corpus"]
    for count in ("clips", "speakers", "words", "seconds"):
        corpus.setdefault(count, None)
    alignments = corpus["alignments"]  # false, true or a digest
    corpus["alignments"] = bool(alignments)
    corpus["boundaries"] = alignments if isinstance(alignments, str) else None


def _name_the_output(settings: dict[str, Any]) -> None:
    """Write out the model that settings meant if they named no output, attention or melody."""
    if isinstance(settings.get("model"), dict):
        implied = {"output": "mel", "attention": True, "melody": False}
        settings["model"] = implied | settings["model"]


def _list_the_auto_keys(file: TensorFile) -> None:
    """List as `auto` each key that suits a machine, if it has the value that `auto` gave."""
    config = file.documents[_CONFIG]
    train = config.get("train")
    compiled = isinstance(train, dict) and train.get("compile")
    config["auto"] = ["device"]
    if config.get("kernels") == "native":
        config["auto"].append("kernels")
    if not (compiled and config.get("device") == "cpu"):
        config["auto"].append("train.compile")


# A document, the version that a step takes, and the step, which gives the next version. A
# checkpoint's steps come before its voice's, since its checksum covers the voice as it was stored.
_CHAIN: tuple[tuple[str, int, Callable[[TensorFile], None]], ...] = (
    (_CHECKPOINT, 1, _add_the_later_recipe),
    (_CHECKPOINT, 2, _name_the_parts),
    (_CHECKPOINT, 3, _compose_the_state),
    (_VOICE, 1, _name_the_architecture),
    (_VOICE, 2, _compose_the_voice),
    (_CONFIG, 1, _list_the_auto_keys),
    (_CONFIG, 2, lambda file: _name_the_output(file.documents[_CONFIG])),
)
