"""What a head must offer. Everything that depends on the kind of frame is behind this class."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from fastspeech.audio import MelSettings
from fastspeech.model.batch import Batch
from fastspeech.model.interface import Controls, SpeakerStats
from fastspeech.model.losses import Losses, Spectra
from fastspeech.vocoders.loading import Vocoder


class Head(nn.Module, ABC):
    """The model's last part, which says what a frame is, how it is learnt, and how it sounds.

    `forward` maps the decoder's `[rows, width]` to a raw output. `frames` turns that into the
    `[rows, channels]` frames that `amplify`, `silence`, `renderer` and `mel` take. The methods
    that inference calls must be traceable.
    """

    # The prepared arrays that a batch must hold. The first is the one whose frames it predicts.
    targets: ClassVar[tuple[str, ...]]
    # The network that judges its spectra late in a run. It is built from the model's width.
    discriminator: ClassVar[type[nn.Module] | None] = None
    # If true, `auto` gives it shorter runs, no shuffling, and no attention when small.
    learns_quickly: ClassVar[bool] = False

    stats_channels: int  # of `SpeakerStats.frame_mean`
    renderer: Vocoder | None = None  # from its frames to audio; with none, a vocoder takes its mel

    def __init__(self, width: int, settings: MelSettings, filterbank: Tensor) -> None:
        """Raise `ValueError` for settings that it cannot use. `filterbank` is `[bands, bins]`."""
        super().__init__()
        self.settings = settings

    def with_envelope(self, raw: Tensor, departures: Tensor) -> Tensor:
        """Add `[rows, points]` to the lower points of its envelope, if it has one."""
        return raw + 0 * departures[:, :1]  # since every weight must get a gradient

    # Training

    def speaker_mean(self, mean_target: np.ndarray) -> np.ndarray:
        """Return a speaker's `frame_mean`, from the mean of the first target over their frames."""
        return mean_target[: self.stats_channels]

    @abstractmethod
    def losses(
        self, raw: Tensor, stats: SpeakerStats, batch: Batch, count: Tensor
    ) -> tuple[Losses, Spectra]:
        """Return its losses over `count` frames, and the spectra that further losses compare."""

    def distance(self, terms: Mapping[str, Tensor], spectra: Spectra, mask: Tensor) -> Tensor:
        """Return the figure that ranks checkpoints: by default, the first of its loss terms."""
        return next(iter(terms.values()))

    @abstractmethod
    def as_targets(self, raw: Tensor, stats: SpeakerStats) -> dict[str, Tensor]:
        """Return the targets that it expects of a recording, for a voice to learn from itself."""

    def from_target(self, target: Tensor) -> Tensor:
        """Return the frames for the first target of a recording, to resynthesise it."""
        return target

    # Inference

    def control_pitch(
        self, prosody: Tensor, stats: SpeakerStats, controls: Controls
    ) -> tuple[Tensor, SpeakerStats]:
        """Apply the pitch controls, to the prosody or to the statistics. All have a row a phone.

        By default it changes the pitch that the decoder is given, which is followed only roughly.
        """
        pitch = prosody[:, 0] * controls.pitch_range + controls.pitch / stats.pitch_deviation[:, 0]
        return torch.stack([pitch, prosody[:, 1]], dim=1), stats

    def frames(self, raw: Tensor, stats: SpeakerStats) -> Tensor:
        """Turn the raw output into frames. `stats` has a row for each."""
        return raw + stats.frame_mean

    def pitch(self, frames: Tensor, phone_pitch: Tensor) -> Tensor:
        """Return the `[frames]` pitch in semitones. `phone_pitch` is that of each frame's phone."""
        return phone_pitch

    @abstractmethod
    def amplify(self, frames: Tensor, decibels: Tensor) -> Tensor:
        """Change the level of each frame by exactly its `[frames, 1]` decibels."""

    @abstractmethod
    def silence(self, frames: Tensor, mask: Tensor) -> Tensor:
        """Make frames silent where the `[frames]` mask is true."""

    def render_between(self, frames: Tensor, start: Tensor, stop: Tensor) -> Tensor:
        """Return the renderer's samples of some of these frames. A head may know a quicker way."""
        assert self.renderer is not None
        return self.renderer(frames)[start * self.settings.hop : stop * self.settings.hop]

    @abstractmethod
    def mel(self, frames: Tensor, audio: Tensor | None) -> Tensor:
        """Return the `[frames, bands]` log-mel. `audio` is the renderer's, if there is one."""
