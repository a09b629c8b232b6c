"""Comparing an exported graph, as ONNX Runtime runs it, with the voice that it was made from."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from fastspeech import ops
from fastspeech.export.network import Network
from fastspeech.text.symbols import STRESS_LEVELS, WORD_POSITIONS
from fastspeech.voice import VoiceFile

MEL_TOLERANCE = 1e-3


@dataclass(frozen=True)
class GraphControls:
    """Every input of the graph but the phones, in the graph's order."""

    speaker: int = 0
    pace: float = 1.0
    pitch: float = 0.0
    pitch_range: float = 1.0
    energy: float = 0.0

    def inputs(self) -> dict[str, np.ndarray]:
        """Return the arrays to give ONNX Runtime."""
        return {
            field.name: np.array(
                [getattr(self, field.name)], np.int64 if field.type is int else np.float32
            )
            for field in fields(self)
        }


class Difference(NamedTuple):
    """How far a graph's outputs are from PyTorch's."""

    # Given the same durations: the largest, or after a renderer the mean. There a rounding of the
    # pitch moves later pulses against the noise, which changes a few weak bands by more.
    mel: float
    moved: int  # frames, added up over the ends of all the phones


class Comparison:
    """Runs a graph and its voice's model on the same inputs."""

    def __init__(self, voice: VoiceFile, graph: Path | bytes) -> None:
        import onnxruntime

        self._network = Network(voice)
        self._session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])

    def run(self, phones: int, controls: GraphControls, seed: int = 0) -> Difference:
        """Compare them on this many random phones. The first is a sound, so there is a frame."""
        network, random = self._network, np.random.default_rng(seed)
        tokens = random.integers(
            [len(network.min_durations), STRESS_LEVELS, WORD_POSITIONS], size=(phones, 3)
        )
        tokens[0, 0] = network.min_durations.argmax()
        inputs = {"phones": tokens, **controls.inputs()}
        mel, durations = self._session.run(["mel", "durations"], inputs)

        *first_inputs, energy = map(torch.from_numpy, inputs.values())
        with ops.use_kernels("reference"), torch.no_grad():  # an export needs no compiler
            encoded, predicted = network.first_half(*first_inputs)
            expected = network.second_half(encoded, torch.from_numpy(durations), energy)
        summary = np.max if expected.audio is None else np.mean
        moved = np.abs((durations - predicted.numpy()).cumsum()).sum()
        return Difference(float(summary(np.abs(mel.T - expected.mel.numpy()))), int(moved))
