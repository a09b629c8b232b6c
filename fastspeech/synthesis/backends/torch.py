"""The backend that runs the model in PyTorch, on a CPU or a GPU."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

import torch

from fastspeech import modes, ops
from fastspeech.config import PrecisionConfig
from fastspeech.model import inference
from fastspeech.model.interface import Controls, Prediction, Rendering, Sentence, map_arrays
from fastspeech.model.loading import load_model
from fastspeech.ops.device import choose_device
from fastspeech.utils import Precision
from fastspeech.vocoders import GriffinLim
from fastspeech.voice import VoiceFile

Record = TypeVar("Record")


class TorchBackend:
    """A `Backend` that holds the model on one device, in one precision."""

    is_single_threaded = False

    def __init__(
        self,
        stored: VoiceFile,
        device: str | torch.device,
        precision: str | PrecisionConfig | Precision,
        vocoder: str | Path,
    ) -> None:
        self._device = device = choose_device(device) if isinstance(device, str) else device
        self._precision = _choose_precision(precision, device)
        model = load_model(stored, self._precision)
        self._model = model.to(device).freeze()
        filterbank = torch.from_numpy(stored.filterbank).to(device)
        self._vocoder = inference.choose_vocoder(vocoder, model.head, filterbank)
        ops.active_kernels(device)  # built now, so that the first sentence does not wait

    def wait_until_loaded(self) -> None:
        """Do nothing: it is loaded when it is made."""

    def predict(self, sentences: Sequence[Sentence]) -> list[Prediction]:
        with self._precision.inference(self._device):
            return _as_numpy(inference.predict(self._model, _as_tensors(sentences)))

    def render(
        self,
        predictions: Sequence[Prediction],
        controls: Sequence[Controls],
        low_latency: bool = False,
    ) -> list[Iterator[Rendering]]:
        vocoder = self._vocoder
        if low_latency and isinstance(vocoder, GriffinLim):
            vocoder = vocoder.low_latency
        with self._precision.inference(self._device):
            inputs = _as_tensors(predictions), _as_tensors(controls)
            renderings = _as_numpy(inference.render(self._model, *inputs, vocoder))
        return [iter([whole]) for whole in renderings]


@contextmanager
def runtime(kernels: str, threads: int | None) -> Iterator[None]:
    """Use these `kernels`, and this many threads if given, within the block."""
    with ExitStack() as stack:
        if threads:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        stack.enter_context(ops.use_kernels(kernels))
        yield


def _choose_precision(asked: str | PrecisionConfig | Precision, device: torch.device) -> Precision:
    if isinstance(asked, Precision):
        return asked
    if isinstance(asked, str):
        return modes.build(modes.choose(None if asked == "auto" else modes.named(asked), device))
    return modes.build(modes.choose(asked, device))


def _as_tensors(records: Sequence[Record]) -> list[Record]:
    return [map_arrays(torch.from_numpy, record) for record in records]


def _as_numpy(records: Sequence[Record]) -> list[Record]:
    return [map_arrays(lambda tensor: tensor.cpu().numpy(), record) for record in records]
