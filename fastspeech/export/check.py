"""Comparing an ONNX file, as ONNX Runtime runs it, with the voice that it was made from."""

import math
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from fastspeech import ops
from fastspeech.export.network import least_frames
from fastspeech.model import Controls, Phones
from fastspeech.synthesis.rendering import amplified
from fastspeech.text.symbols import PLACES, STRESSES
from fastspeech.vocoders.source_filter import louder
from fastspeech.voice import VoiceFile
from fastspeech.voice.architectures import SOURCE_FILTER

MEL_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Settings:
    """Every input of the file but the phones."""

    speaker: int = 0
    pace: float = 1.0
    pitch: float = 0.0
    pitch_range: float = 1.0
    energy: float = 0.0

    def inputs(self) -> dict[str, np.ndarray]:
        return {
            field.name: np.array(
                [getattr(self, field.name)], np.int64 if field.type is int else np.float32
            )
            for field in fields(self)
        }


class Difference(NamedTuple):
    # Given the same durations: the largest, or after a renderer the mean. There a rounding of the
    # pitch moves later pulses against the noise, which changes a few weak bands by more.
    mel: float
    moved: int  # frames, added up over the ends of all the phones


class Comparison:
    def __init__(self, voice: VoiceFile, path: Path | bytes) -> None:
        import onnxruntime

        self._voice, self._model = voice, voice.load_model().eval()
        self._session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])

    def run(self, phones: int, settings: Settings, seed: int = 0) -> Difference:
        """On this many random phones. The first is a sound, so that there is a frame."""
        random, least = np.random.default_rng(seed), least_frames(self._voice)
        codes = random.integers([len(least), STRESSES, PLACES], size=(phones, 3))
        codes[0, 0] = least.argmax()
        inputs = settings.inputs()
        mel, durations = self._session.run(["mel", "durations"], {"phones": codes, **inputs})
        pace = float(inputs["pace"][0])
        expected, wanted = self._infer(codes, least[codes[:, 0]], pace, settings)
        if moved := int(np.abs((durations - wanted).cumsum()).sum()):
            expected, _ = self._infer(codes, durations, math.inf, settings)  # each gets its least
        summary = np.mean if self._voice.architecture == SOURCE_FILTER else np.max
        return Difference(float(summary(np.abs(mel.T - expected))), moved)

    def _infer(
        self, codes: np.ndarray, least: np.ndarray, pace: float, settings: Settings
    ) -> tuple[np.ndarray, np.ndarray]:
        speaker = self._voice.speakers[settings.speaker]
        phones = Phones.of([torch.from_numpy(codes)], [settings.speaker])
        ones = torch.ones(phones.packing.rows)
        controls = Controls(
            rate=ones,
            pitch=ones * settings.pitch / speaker.pitch_deviation,
            pitch_range=ones * settings.pitch_range,
            energy=ones * 0,
        )
        with ops.use_kernels("reference"):  # an export needs no compiler
            packed = phones.packing.pack([torch.from_numpy(least)])
            [(frames, durations)] = self._model.infer_frames(phones, packed, pace, controls)
        amplify = louder if self._voice.architecture == SOURCE_FILTER else amplified
        return self._model.mel_of(amplify(frames, settings.energy)).numpy(), durations.numpy()
