"""The default head, which predicts what a frame is made of and leaves the harmonics to a renderer.

Its constants were chosen by the predicted opinion score and a recogniser's errors, on other
sentences than those reported. Nothing is trained on either.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fastspeech.audio import MelSettings
from fastspeech.audio.features.envelope import (
    APERIODICITY_POINTS,
    ENVELOPE_POINTS,
    SILENT_ENVELOPE,
    point_frequencies,
)
from fastspeech.audio.features.mel import MEL_PER_DECIBEL
from fastspeech.corpus.cache.prepared import FEATURES
from fastspeech.model.batch import Batch
from fastspeech.model.discriminator import Discriminator
from fastspeech.model.heads.base import Head
from fastspeech.model.interface import Controls, SpeakerStats
from fastspeech.model.losses import Losses, Spectra, masked_mean
from fastspeech.model.profiles import PROFILE_POINTS
from fastspeech.ops import Linear
from fastspeech.ops.arithmetic import without_autocast
from fastspeech.vocoders.source_filter import CHANNELS, FrameFeatures, Renderer

_LOSS_WEIGHTS = {"envelope": 1, "aperiodicity": 0.5, "voicing": 0.1, "contour": 0.2}
_BLUR_WEIGHT = 0.1  # in the distance between checkpoints
_SHARPENING = (0.25, 0.25)  # that a new voice is given
# What is measured also holds jitter and echo, which are not hiss, so each point gets a power.
_APERIODICITY_POWERS = torch.tensor([6, 5, 3.5, 2.5, 2, 2, 1.5, 1.5], dtype=torch.float32)
_VOICING_SLOPE = 2.0  # a frame is seldom half voiced
_UNBLURRED_CEPSTRA = 3  # the level, tilt and bow, which sharpening leaves as they are


class SourceFilterHead(Head):
    """Predicts each frame's envelope, aperiodicity, voicing and pitch.

    The raw output has the first two as departures from the speaker's means, the voicing as a
    logit, and the pitch as a standard score.
    """

    targets = (FEATURES,)
    discriminator = Discriminator
    learns_quickly = True

    renderer: Renderer
    sharpening: Tensor  # [2] when speaking: of the envelope's formants, and of their edges
    frequencies: Tensor  # of the envelope's points and the aperiodicity's

    def __init__(self, width: int, settings: MelSettings, filterbank: Tensor) -> None:
        super().__init__(width, settings, filterbank)
        self.stats_channels = ENVELOPE_POINTS + APERIODICITY_POINTS
        self.projection = Linear(width, CHANNELS)
        self.register_buffer("sharpening", torch.tensor(_SHARPENING))
        self.renderer = Renderer(settings, filterbank)
        shares = [point_frequencies(n, settings) for n in (ENVELOPE_POINTS, APERIODICITY_POINTS)]
        frequencies = torch.from_numpy(np.concatenate(shares))
        self.register_buffer("frequencies", frequencies, persistent=False)

    def forward(self, decoded: Tensor) -> Tensor:
        return self.projection(decoded)

    def with_envelope(self, raw: Tensor, departures: Tensor) -> Tensor:
        return raw + functional.pad(departures, (0, CHANNELS - PROFILE_POINTS))

    def losses(
        self, raw: Tensor, stats: SpeakerStats, batch: Batch, count: Tensor
    ) -> tuple[Losses, Spectra]:
        """Return the losses, and the envelopes less their speaker's mean."""
        ours = FrameFeatures.of(raw.float())
        true = FrameFeatures.of(batch.targets[FEATURES].float())
        mean_envelope, mean_aperiodicity = _means(stats)
        # Where a clip lacks a band that other speakers have, the prediction counts as right.
        bandwidth = batch.bandwidths[batch.frames.packing.clip, None]
        envelope, aperiodicity = (
            true.envelope - mean_envelope,
            true.aperiodicity - mean_aperiodicity,
        )
        heard = self.frequencies[:ENVELOPE_POINTS] <= bandwidth
        envelopes = Spectra(torch.where(heard, ours.envelope, envelope), envelope)
        # A clip with no voiced frame has no pitch.
        contour = ((true.pitch - stats.pitch_mean) / stats.pitch_deviation).nan_to_num()
        errors = {
            "envelope": (envelopes.predicted - envelopes.true).abs(),
            "aperiodicity": (ours.aperiodicity - aperiodicity).abs()
            * (self.frequencies[ENVELOPE_POINTS:] <= bandwidth),
            "voicing": functional.binary_cross_entropy_with_logits(
                ours.voicing, true.voicing, reduction="none"
            ),
            "contour": (ours.pitch - contour).abs() * (0.25 + 0.75 * true.voicing),
        }
        mask = batch.frames.packing.mask
        terms = {name: masked_mean(each.mean(dim=1), mask, count) for name, each in errors.items()}
        total = sum(_LOSS_WEIGHTS[name] * term for name, term in terms.items())
        return Losses(total, terms), envelopes  # type: ignore[arg-type]

    def distance(self, terms: Mapping[str, Tensor], spectra: Spectra, mask: Tensor) -> Tensor:
        """Add the envelope's blur to its error, since a discriminator trades between them."""
        predicted, true = (rows.float().cpu()[mask.cpu()].numpy() for rows in spectra)
        return terms["envelope"] + _BLUR_WEIGHT * _blur(predicted, true)

    def as_targets(self, raw: Tensor, stats: SpeakerStats) -> dict[str, Tensor]:
        return {FEATURES: _denormalised(raw, stats).joined()}

    def from_target(self, target: Tensor) -> Tensor:
        features, powers = FrameFeatures.of(target), _APERIODICITY_POWERS.to(target.device)
        return features._replace(aperiodicity=features.aperiodicity**powers).joined()

    def control_pitch(
        self, prosody: Tensor, stats: SpeakerStats, controls: Controls
    ) -> tuple[Tensor, SpeakerStats]:
        """Move the speaker's own pitch, which is exact and leaves the timbre alone."""
        mean = stats.pitch_mean + controls.pitch[:, None]
        deviation = stats.pitch_deviation * controls.pitch_range[:, None]
        return prosody, stats._replace(pitch_mean=mean, pitch_deviation=deviation)

    def frames(self, raw: Tensor, stats: SpeakerStats) -> Tensor:
        features = _denormalised(raw.float(), stats)
        with without_autocast(raw):
            sharp = _sharpened(FrameFeatures.of(raw.float()).envelope, self.sharpening)
        sharp = sharp + _means(stats)[0]
        # Higher peaks would make the frame louder.
        gain = (2 * features.envelope).logsumexp(1, True) - (2 * sharp).logsumexp(1, True)
        return self.from_target(features._replace(envelope=sharp + gain / 2).joined())

    def pitch(self, frames: Tensor, phone_pitch: Tensor) -> Tensor:
        return FrameFeatures.of(frames).pitch[:, 0]

    def amplify(self, frames: Tensor, decibels: Tensor) -> Tensor:
        features = FrameFeatures.of(frames)
        return features._replace(envelope=features.envelope + decibels * MEL_PER_DECIBEL).joined()

    def silence(self, frames: Tensor, mask: Tensor) -> Tensor:
        features = FrameFeatures.of(frames)
        envelope = features.envelope.masked_fill(mask[:, None], SILENT_ENVELOPE)
        return features._replace(envelope=envelope).joined()

    def render_between(self, frames: Tensor, start: Tensor, stop: Tensor) -> Tensor:
        return self.renderer.between(frames, start, stop)

    def mel(self, frames: Tensor, audio: Tensor | None) -> Tensor:
        assert audio is not None
        return self.renderer.mel(audio)


def _means(stats: SpeakerStats) -> tuple[Tensor, Tensor]:
    """Return the speaker's mean envelope and mean aperiodicity."""
    return stats.frame_mean[:, :ENVELOPE_POINTS], stats.frame_mean[:, ENVELOPE_POINTS:]


def _denormalised(raw: Tensor, stats: SpeakerStats) -> FrameFeatures:
    """Return the raw output in the units in which a recording is measured."""
    features, (mean_envelope, mean_aperiodicity) = FrameFeatures.of(raw), _means(stats)
    return FrameFeatures(
        mean_envelope + features.envelope,
        (mean_aperiodicity + features.aperiodicity).clamp(0, 1),
        (_VOICING_SLOPE * features.voicing).sigmoid(),
        stats.pitch_mean + features.pitch * stats.pitch_deviation,
    )


def _sharpened(envelope: Tensor, amounts: Tensor) -> Tensor:
    """Undo the blur that analysis, prediction and rendering each add to an envelope."""
    points = torch.arange(ENVELOPE_POINTS, device=envelope.device)
    terms = torch.arange(_UNBLURRED_CEPSTRA, device=envelope.device)[:, None]
    basis = (torch.pi * (points + 0.5) / ENVELOPE_POINTS * terms).cos()
    basis = basis / basis.square().sum(dim=1, keepdim=True).sqrt()
    formants = envelope - envelope @ basis.T @ basis
    rises = functional.pad(envelope[:, 2:] - envelope[:, :-2], (2, 2))
    edges = rises[:, :-2] - rises[:, 2:]
    return envelope + amounts[0] * formants + amounts[1] * edges


def _blur(predicted: np.ndarray, true: np.ndarray) -> float:
    """Return how unlike two `[frames, points]` envelopes are in how much their cepstra move."""
    points = np.arange(true.shape[1])
    cosines = np.cos(np.pi * (points[:, None] + 0.5) / len(points) * points)
    ours, theirs = ((np.diff(rows, axis=0) @ cosines).std(axis=0) for rows in (predicted, true))
    return float(np.abs(np.log((ours + 1e-4) / (theirs + 1e-4))).mean())
