"""FastSpeech that predicts what each frame is made of, and leaves the harmonics to a renderer.

Settings were chosen by the predicted opinion score and a recogniser's errors, on other sentences
than those reported. Nothing is trained on either.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from fastspeech.audio.features.envelope import ENVELOPE_POINTS
from fastspeech.config import ModelConfig
from fastspeech.model.acoustic import AcousticModel, Prediction, detail, mean
from fastspeech.model.batch import Batch, Frames
from fastspeech.model.controls import Controls
from fastspeech.ops import Linear
from fastspeech.ops.arithmetic import without_autocast
from fastspeech.vocoders.source_filter import FEATURES, Features, Renderer

SHARPENING = (0.25, 0.25)  # that a new voice is given
_WEIGHTS = {"aperiodicity": 0.5, "voicing": 0.1, "contour": 0.2}
# What is measured also holds jitter and echo, which are not hiss, so each point gets a power.
_APERIODICITY_POWERS = torch.tensor([6, 5, 3.5, 2.5, 2, 2, 1.5, 1.5], dtype=torch.float32)
_VOICING_SLOPE = 2.0  # a frame is seldom half voiced
_PLAIN_TERMS = 3  # of the cepstrum: the level, tilt and bow are not blurred, and stay as they are


class SourceFilterLosses(NamedTuple):
    total: Tensor
    envelope: Tensor
    aperiodicity: Tensor
    voicing: Tensor
    contour: Tensor  # of each frame's pitch
    duration: Tensor
    pitch: Tensor
    energy: Tensor


class SourceFilterFastSpeech(AcousticModel):
    """It learns from `batch.extras["features"]`.

    Its head gives each frame's envelope and aperiodicity about its speaker's usual ones, the
    logit of its voicing, and its pitch as a standard score.
    """

    usual: Tensor  # [speakers, FEATURES + 1] each one's means, and the deviation of its pitch
    sharpening: Tensor  # [2] when speaking: of the envelope's formants, and of their edges

    def __init__(
        self, config: ModelConfig, symbols: int, speakers: int, renderer: Renderer
    ) -> None:
        super().__init__(config, symbols, speakers)
        self.features = Linear(config.width, FEATURES)
        self.register_buffer("usual", torch.zeros(speakers, FEATURES + 1))
        self.register_buffer("sharpening", torch.zeros(2))
        self.renderer = renderer

    def forward(self, batch: Batch) -> Prediction:
        """Predict everything, decoding from the true durations, pitch and energy."""
        raw, usual, *predicted = self._teacher_forced(batch)
        packing = batch.frames.packing
        mels = [self.mel_of(rows) for rows in packing.unpack(self._spoken(raw, usual))]
        return Prediction(packing.pack(mels), *predicted)

    def losses(self, batch: Batch) -> SourceFilterLosses:
        """Means over real frames and phones, or with `batch.counts`, this batch's part of them."""
        return self.losses_and_envelopes(batch)[0]

    def losses_and_envelopes(self, batch: Batch) -> tuple[SourceFilterLosses, Tensor, Tensor]:
        """With the predicted and true `[frame rows, points]` envelopes, less the usual ones."""
        raw, speakers, log_durations, prosody = self._teacher_forced(batch)
        ours, usual = Features.of(raw.float()), Features.of(speakers[:, :FEATURES])
        true = Features.of(batch.extras["features"].float())
        of_frames, weighted, per_phone = self._phone_losses(batch, log_durations, prosody)
        true_envelope = true.envelope - usual.envelope
        misses = ours.envelope - true_envelope
        # A clip with no voiced frame has no pitch.
        contour = ((true.pitch - usual.pitch) / speakers[:, FEATURES:]).nan_to_num()
        errors = {
            "envelope": misses.abs(),
            "aperiodicity": (ours.aperiodicity + usual.aperiodicity - true.aperiodicity).abs(),
            "voicing": functional.binary_cross_entropy_with_logits(
                ours.voicing, true.voicing, reduction="none"
            ),
            "contour": (ours.pitch - contour).abs() * (0.25 + 0.75 * true.voicing),
        }
        means = {name: mean(error.mean(dim=1), *of_frames) for name, error in errors.items()}
        total = weighted + sum(_WEIGHTS.get(name, 1) * value for name, value in means.items())
        if self.detail_weight:
            total = total + self.detail_weight * detail(misses, *of_frames)
        # Not `_make`, which torch 2.6 cannot compile.
        losses = SourceFilterLosses(*[total, *means.values(), *per_phone])
        return losses, ours.envelope, true_envelope

    def as_measured(self, batch: Batch) -> Tensor:
        """The `[frame rows, FEATURES]` that it expects of a recording with this prosody."""
        raw, usual, *_ = self._teacher_forced(batch)
        return _as_measured(Features.of(raw), usual).joined()

    def mel_of(self, frames: Tensor) -> Tensor:
        return self.renderer.mel(self.renderer(frames))

    def _speaker_table(self) -> Tensor:
        return torch.cat([self.speaker.weight, self.usual], dim=1)

    def _teacher_forced(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        encoded = self._encode(batch.phones, self.speaker(batch.phones.speakers))
        raw = self.features(self._decode(encoded + self.prosody(batch.prosody), batch.frames))
        usual = self.usual[batch.phones.speakers][batch.frames.packing.clip]
        return raw, usual, *self._predict(encoded, batch.phones.packing)

    def _conditioned(
        self, encoded: Tensor, prosody: Tensor, speakers: Tensor, controls: Controls | None
    ) -> Tensor:
        """The controls move the speaker's own pitch, which is exact and leaves the timbre alone."""
        usual, centre, deviation = speakers[:, -FEATURES - 1 :].split([FEATURES - 1, 1, 1], dim=1)
        if controls:
            parts = controls.pitch, controls.pitch_range, controls.energy
            shift, scale, energy = (
                part.to(prosody.device, torch.float32)[:, None] for part in parts
            )
            centre, deviation = centre + shift * deviation, scale * deviation
            prosody = prosody + functional.pad(energy, (1, 0))
        return torch.cat([encoded + self.prosody(prosody), usual, centre, deviation], dim=1)

    def _speak(self, encoded: Tensor, frames: Frames) -> Tensor:
        encoded, usual = encoded.split([self.symbol.embedding_dim, FEATURES + 1], dim=1)
        raw = self.features(self._decode(encoded, frames))
        return self._spoken(raw, usual[frames.phone])

    def _spoken(self, raw: Tensor, usual: Tensor) -> Tensor:
        """From the head's outputs to the renderer's inputs."""
        own = Features.of(raw.float())
        with without_autocast(raw):
            sharp = _sharpened(own.envelope, self.sharpening)
        own = _as_measured(own, usual)
        sharp = sharp + Features.of(usual[:, :FEATURES]).envelope
        # Higher peaks would make the frame louder.
        gain = (2 * own.envelope).logsumexp(1, True) - (2 * sharp).logsumexp(1, True)
        return for_rendering(own._replace(envelope=sharp + gain / 2).joined())


def for_rendering(measured: Tensor) -> Tensor:
    """From `[frames, FEATURES]` as they are measured on a recording, to the renderer's."""
    own = Features.of(measured)
    powers = _APERIODICITY_POWERS.to(measured.device)
    return own._replace(aperiodicity=own.aperiodicity**powers).joined()


def _as_measured(own: Features, speakers: Tensor) -> Features:
    usual = Features.of(speakers[:, :FEATURES])
    return Features(
        usual.envelope + own.envelope,
        (usual.aperiodicity + own.aperiodicity).clamp(0, 1),
        (_VOICING_SLOPE * own.voicing).sigmoid(),
        usual.pitch + own.pitch * speakers[:, FEATURES:],
    )


def _sharpened(envelope: Tensor, amounts: Tensor) -> Tensor:
    """Analysis, prediction and rendering each blur a little, and this gives it back."""
    points = torch.arange(ENVELOPE_POINTS, device=envelope.device)
    terms = torch.arange(_PLAIN_TERMS, device=envelope.device)[:, None]
    plain = (torch.pi * (points + 0.5) / ENVELOPE_POINTS * terms).cos()
    plain = plain / plain.square().sum(dim=1, keepdim=True).sqrt()
    formants = envelope - envelope @ plain.T @ plain
    rises = functional.pad(envelope[:, 2:] - envelope[:, :-2], (2, 2))
    edges = rises[:, :-2] - rises[:, 2:]
    return envelope + amounts[0] * formants + amounts[1] * edges
