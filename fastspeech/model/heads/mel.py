"""The conventional head, which predicts the mel spectrogram for a vocoder."""

import torch
from torch import Tensor

from fastspeech.audio import MelSettings
from fastspeech.audio.features.mel import MEL_PER_DECIBEL, SILENT_MEL
from fastspeech.corpus.cache.prepared import MEL
from fastspeech.model.batch import Batch
from fastspeech.model.heads.base import Head
from fastspeech.model.interface import SpeakerStats
from fastspeech.model.losses import Losses, Spectra, masked_mean
from fastspeech.ops import Linear


class MelHead(Head):
    """Predicts each frame's log-mel, as a departure from its speaker's mean."""

    targets = (MEL,)

    def __init__(self, width: int, settings: MelSettings, filterbank: Tensor) -> None:
        super().__init__(width, settings, filterbank)
        self.stats_channels = settings.bands
        self.projection = Linear(width, settings.bands)

    def forward(self, decoded: Tensor) -> Tensor:
        return self.projection(decoded)

    def losses(
        self, raw: Tensor, stats: SpeakerStats, batch: Batch, count: Tensor
    ) -> tuple[Losses, Spectra]:
        spectra = Spectra(self.frames(raw, stats), batch.targets[MEL])
        errors = (spectra.predicted - spectra.true).abs().mean(dim=1)
        loss = masked_mean(errors, batch.frames.packing.mask, count)
        return Losses(loss, {"mel": loss}), spectra

    def as_targets(self, raw: Tensor, stats: SpeakerStats) -> dict[str, Tensor]:
        return {MEL: self.frames(raw, stats)}

    def amplify(self, frames: Tensor, decibels: Tensor) -> Tensor:
        amplified = (frames + decibels * MEL_PER_DECIBEL).clamp(min=SILENT_MEL)
        return torch.where(decibels == 0, frames, amplified)

    def silence(self, frames: Tensor, mask: Tensor) -> Tensor:
        return frames.masked_fill(mask[:, None], SILENT_MEL)

    def mel(self, frames: Tensor, audio: Tensor | None) -> Tensor:
        return frames
