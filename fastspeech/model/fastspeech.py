"""FastSpeech that draws the mel spectrogram itself, for a vocoder."""

from typing import NamedTuple

import torch
from torch import Tensor

from fastspeech.config import ModelConfig
from fastspeech.model.acoustic import AcousticModel, Prediction, detail, mean
from fastspeech.model.batch import Batch, Frames
from fastspeech.ops import Linear


class Losses(NamedTuple):
    total: Tensor
    mel: Tensor
    duration: Tensor
    pitch: Tensor
    energy: Tensor


class FastSpeech(AcousticModel):
    mel_mean: Tensor

    def __init__(self, config: ModelConfig, symbols: int, speakers: int, bands: int) -> None:
        super().__init__(config, symbols, speakers)
        self.mel = Linear(config.width, bands)
        self.register_buffer("mel_mean", torch.zeros(bands))

    def forward(self, batch: Batch) -> Prediction:
        """Predict everything, decoding from the true durations, pitch and energy."""
        encoded = self._encode(batch.phones, self.speaker(batch.phones.speakers))
        mel = self._speak(encoded + self.prosody(batch.prosody), batch.frames)
        return Prediction(mel, *self._predict(encoded, batch.phones.packing))

    def losses(self, batch: Batch) -> Losses:
        """Means over real frames and phones, or with `batch.counts`, this batch's part of them."""
        predicted, *of_phones = self(batch)
        of_frames, weighted, per_phone = self._phone_losses(batch, *of_phones)
        misses = predicted - batch.mel
        mel = mean(misses.abs().mean(dim=1), *of_frames)
        total = mel + weighted
        if self.detail_weight:
            total = total + self.detail_weight * detail(misses, *of_frames)
        return Losses(total, mel, *per_phone)

    def mel_of(self, frames: Tensor) -> Tensor:
        return frames

    def _speak(self, encoded: Tensor, frames: Frames) -> Tensor:
        return self.mel(self._decode(encoded, frames)) + self.mel_mean
