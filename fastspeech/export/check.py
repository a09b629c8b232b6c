"""Comparing an exported graph, as ONNX Runtime runs it, with the voice that it was made from."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
import torch

from fastspeech import ops
from fastspeech.common import notices
from fastspeech.config.synthesis import MAX_SEED
from fastspeech.errors import VoiceError
from fastspeech.export.network import DERIVED, Network, optional_inputs
from fastspeech.text import SymbolTable, split_words, transcribe
from fastspeech.text.intonation import Label, question_words
from fastspeech.text.symbols import STRESS_LEVELS, WORD_POSITIONS
from fastspeech.voice import VoiceFile

MEL_TOLERANCE = 1e-3
_ERRORS_ONLY = 3  # a level of ONNX Runtime's log


@dataclass(frozen=True)
class GraphControls:
    """Every required input of the graph but the phones, in the graph's order."""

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


def check_finite(voice: VoiceFile) -> None:
    """Raise `VoiceError` if any of the voice's weights is NaN or infinite."""
    if not all(np.isfinite(weight).all() for weight in voice.weights.values()):
        raise VoiceError("This voice's weights hold NaN. Export an earlier checkpoint.")


def ending_texts(language: str) -> list[str]:
    """Return a statement and a question of each kind, if the language has labels for endings."""
    words = question_words(language)
    return ["a 7.", "a 7?", f"{words[0]} a 7?"] if words else []


class Comparison:
    """Runs a graph and its voice's model on the same inputs."""

    def __init__(self, voice: VoiceFile, graph: Path | bytes) -> None:
        self._voice, self._network = voice, Network(voice)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _ERRORS_ONLY  # it warns of each optional input
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def run_all(self) -> Iterator[tuple[int, Difference]]:
        """Yield the phones and the difference of each comparison that an export must pass."""
        voice = self._voice
        last = len(voice.speakers) - 1
        changed = GraphControls(last, pace=1.7, pitch=2, pitch_range=0.6, energy=-3)
        for phones, controls in ((1, GraphControls()), (20, GraphControls()), (150, changed)):
            yield phones, self.run(phones, controls)
        if not voice.model.melody:
            return
        labels = np.resize(np.array([DERIVED, *Label], np.int64), 20)
        labels[-1] = Label.RISE
        given: dict[str, np.ndarray] = {
            "temperature": np.array([0.6], np.float32),
            "seed": np.array([MAX_SEED], np.int64),
            "labels": labels,
        }
        yield len(labels), self._compare(self._random_tokens(len(labels), 0), changed, given)
        for text in ending_texts(voice.language):
            with notices.silenced("fastspeech"):  # the user did not choose these texts
                transcript = transcribe(split_words(text, voice.language)[0], voice.language)
                tokens = SymbolTable(voice.symbols).encode(transcript.phones)
            yield len(tokens), self._compare(tokens, GraphControls(), {})

    def run(self, phones: int, controls: GraphControls, seed: int = 0) -> Difference:
        """Compare them on this many random phones, with no optional input."""
        return self._compare(self._random_tokens(phones, seed), controls, {})

    def _random_tokens(self, phones: int, seed: int) -> np.ndarray:
        """Return random tokens. The first is a sound, so that there is a frame."""
        network, random = self._network, np.random.default_rng(seed)
        tokens = random.integers(
            [len(network.min_durations), STRESS_LEVELS, WORD_POSITIONS], size=(phones, 3)
        )
        tokens[0, 0] = network.min_durations.argmax()
        return tokens

    def _compare(
        self, tokens: np.ndarray, controls: GraphControls, optional: dict[str, np.ndarray]
    ) -> Difference:
        network, inputs = self._network, {"phones": tokens, **controls.inputs()}
        mel, durations = self._session.run(["mel", "durations"], inputs | optional)

        *first_inputs, energy = map(torch.from_numpy, inputs.values())
        first_inputs += map(torch.from_numpy, (optional_inputs(self._voice) | optional).values())
        with ops.use_kernels("reference"), torch.no_grad():  # an export needs no compiler
            encoded, predicted = network.first_half(*first_inputs)
            audio, expected, _ = network.second_half(encoded, torch.from_numpy(durations), energy)
        summary = np.max if audio is None else np.mean
        moved = np.abs((durations - predicted.numpy()).cumsum()).sum()
        return Difference(float(summary(np.abs(mel.T - expected.numpy()))), int(moved))
