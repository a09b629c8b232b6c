"""Finding the graphs for a voice: its own, the starter's, the cache's, or newly traced ones."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fastspeech.common import files
from fastspeech.common.digests import digest
from fastspeech.common.extras import is_installed
from fastspeech.common.tensor_file import TensorFile
from fastspeech.errors import DamagedFileError, VoiceError
from fastspeech.voice import VoiceFile
from fastspeech.voice.graphs import Graphs
from fastspeech.voice.locating import starter_file

log = logging.getLogger(__name__)

GRAPHS_VERSION = 1


def with_graphs(voice: VoiceFile) -> VoiceFile:
    """Return `voice` with graphs that this release can speak with."""
    shape = replace(voice.model, name="", dropout=0), voice.mel
    key = digest(f"{GRAPHS_VERSION} {shape}".encode() + voice.filterbank.tobytes())
    if voice.graphs and voice.graphs.key == key:
        return voice
    graphs = next((each for each in _kept(key) if each and each.key == key), None)
    return replace(voice, graphs=graphs or _traced(voice, key))


def _cached(key: str) -> Path:
    return files.cache_root() / "graphs" / f"{key}.safetensors"


def _kept(key: str) -> Iterator[Graphs | None]:
    for path in (_cached(key), starter_file()):
        with suppress(DamagedFileError, VoiceError):  # it is missing, or can be made again
            yield Graphs.from_file(TensorFile.load(path, Graphs.has_tensor, "numpy"))


def _traced(voice: VoiceFile, key: str) -> Graphs:
    if not is_installed("torch", "onnx"):
        raise VoiceError(
            f"{voice.source} has no graphs for this release, and making them needs torch. On a "
            'machine with the whole package, run Voice.load(OLD).save("new.safetensors") once.'
        )
    from fastspeech.graphs.speaking import trace_graphs

    log.info("Making graphs for ONNX Runtime, which is done once for each shape of model.")
    graphs, path = Graphs.of(key, trace_graphs(voice)), _cached(key)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        graphs.as_file().save(path)
    except OSError as error:
        log.warning(f"The graphs will be made again next time, since they were not kept: {error}")
    return graphs
