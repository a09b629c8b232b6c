"""FastSpeech (Ren and others, 2019), with FastSpeech 2's pitch and energy at phone level.

This is all of it but the head, which says what a frame is.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from fastspeech.config import ModelConfig
from fastspeech.model.batch import Batch, Frames, Phones
from fastspeech.model.blocks import ConvFeedForward, SelfAttention, Stack
from fastspeech.model.controls import Controls, traceable_ends, whole_frames
from fastspeech.ops import FusedGRU, Linear, PackedConv, Packing, ZMDropout
from fastspeech.ops.arithmetic import widen
from fastspeech.ops.gru import run_together
from fastspeech.ops.one_clip import OneClip
from fastspeech.text.symbols import PLACES, STRESSES
from fastspeech.utils import average_vectors

_PROSODY_WEIGHT = 0.1
MAX_DURATION = 500  # frames; an undertrained predictor must not ask for hours of audio


class Predictor(nn.Module):
    """One number for each phone."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.gru = FusedGRU(config.width, config.predictor_width, bidirectional=True)
        self.dropout = ZMDropout(config.dropout)
        self.out = Linear(2 * config.predictor_width, 1)

    def forward(self, encoded: Tensor, packing: Packing) -> Tensor:
        states, _ = self.gru.forward_packed(encoded, packing)
        return self.out(self.dropout.out_of_place(states)).squeeze(1)

    @staticmethod
    def together(predictors: Sequence["Predictor"], encoded: Tensor, packing: Packing) -> Tensor:
        """`[rows, predictors]`, in the launches that one of them would take."""
        weights = torch.cat([each.out.weight for each in predictors])
        biases = torch.cat([each.out.bias for each in predictors])
        states = run_together([each.gru for each in predictors], encoded.to(weights.dtype), packing)
        kept = predictors[0].dropout.out_of_place(states)
        return (widen(kept) * weights).sum(dim=2) + biases


# What the master-weight modes store in half. Norms, residual sums and losses stay in fp32.
HALF_LAYERS = (SelfAttention, ConvFeedForward, Predictor)


class Prediction(NamedTuple):
    mel: Tensor  # [frame rows, bands]
    log_durations: Tensor  # [phone rows] log(1 + frames)
    prosody: Tensor  # [phone rows, 2]


class Sentence(NamedTuple):
    frames: Tensor  # as from `infer_frames`
    durations: Tensor  # [phones]
    encoded: Tensor  # [phones, channels] with pitch and energy added
    frame_phones: Tensor  # [frames] the phone that each repeats


def mean(values: Tensor, keep: Tensor, count: Tensor) -> Tensor:
    return torch.where(keep, values, 0).sum() / count


def detail(misses: Tensor, keep: Tensor, count: Tensor) -> Tensor:
    """The error of a spectrum's slopes, across bands and across two frames.

    The plain error hardly minds blurred harmonics and onsets, and a listener does.
    """
    in_bands, in_time = misses.diff(dim=1).abs(), (misses[2:] - misses[:-2]).abs()
    in_one_clip = keep[2:] & keep[1:-1] & keep[:-2]
    return mean(in_bands.mean(dim=1), keep, count) + mean(in_time.mean(dim=1), in_one_clip, count)


class AcousticModel(nn.Module, ABC):
    def __init__(self, config: ModelConfig, symbols: int, speakers: int) -> None:
        super().__init__()
        self.symbol = nn.Embedding(symbols, config.width)
        self.stress = nn.Embedding(STRESSES, config.width)
        self.place = nn.Embedding(PLACES, config.width)
        self.speaker = nn.Embedding(speakers, config.width)
        for embedding in (self.stress, self.place, self.speaker):
            nn.init.zeros_(embedding.weight)
        self.encoder = Stack(config, config.encoder_blocks)
        self.duration = Predictor(config)
        self.pitch = Predictor(config)
        self.energy = Predictor(config)
        self.prosody = nn.Linear(2, config.width, bias=False)
        self.timing = nn.Linear(4, config.width)
        self.decoder = Stack(config, config.decoder_blocks)
        self.detail_weight = 0.0  # in the total loss; a setting of training, and no part of a voice

    @abstractmethod
    def losses(self, batch: Batch) -> Any:
        """A named tuple of scalars, of which the first is the total."""

    @abstractmethod
    def mel_of(self, frames: Tensor) -> Tensor:
        """The `[frames, bands]` mel of one clip from `infer_frames`."""

    @abstractmethod
    def _speak(self, encoded: Tensor, frames: Frames) -> Tensor:
        """The rows of `infer_frames`, from those of `_conditioned`."""

    @property
    def device(self) -> torch.device:
        return self.symbol.weight.device

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        """Each parameter, under the way that an optimizer should treat it.

        `hidden` matrices map activations to activations, and suit Muon. The other `matrices` are
        embeddings, heads and recurrences. `vectors` are biases and norms, which do not decay.
        """
        in_blocks = {*self.encoder.blocks.parameters(), *self.decoder.blocks.parameters()}
        # Training hangs its discriminator on the model, and gives it an optimizer of its own.
        own = [p for name, p in self.named_parameters() if not name.startswith("discriminator.")]
        matrices = [p for p in own if p.dim() > 1]
        return {
            "matrices": [p for p in matrices if p not in in_blocks],
            "vectors": [p for p in own if p.dim() <= 1],
            "hidden": [p for p in matrices if p in in_blocks],
        }

    def freeze(self) -> Self:
        """For inference alone: call it last, once the weights are loaded, cast and moved."""
        for layer in self.eval().modules():
            if isinstance(layer, PackedConv):
                layer.freeze()
        return self

    def blend(self, speakers: Sequence[int]) -> Tensor:
        """The vector of a speaker midway between these."""
        return average_vectors(self._speaker_table()[index].detach() for index in speakers)

    def infer(
        self,
        phones: Phones,
        least: Tensor,
        pace: float = 1.0,
        controls: Controls | None = None,
        speakers: Tensor | None = None,
    ) -> list[tuple[Tensor, Tensor]]:
        """As `infer_frames`, but each clip's frames are its `[frames, bands]` mel."""
        said = self.infer_frames(phones, least, pace, controls, speakers)
        return [(self.mel_of(frames), durations) for frames, durations in said]

    @torch.no_grad()
    def infer_frames(
        self,
        phones: Phones,
        least: Tensor,
        pace: float = 1.0,
        controls: Controls | None = None,
        speakers: Tensor | None = None,
        fixed: Tensor | None = None,
    ) -> list[tuple[Tensor, Tensor]]:
        """Each clip's frames, which are a mel or a renderer's features, and `[phones]` durations.

        `least` is `[phone rows]`, on the host: the fewest frames that each phone may get.
        `speakers` has a row from `blend` for each clip, to use in place of `phones.speakers`.
        `fixed` is like `least`. Where it is not 0, it is a phone's frames, and moves no other's.
        """
        speakers = self._speaker_table()[phones.speakers] if speakers is None else speakers
        encoded, unpack = self._encode(phones, speakers), phones.packing.unpack
        log_durations, prosody = self._predict(encoded, phones.packing)
        prosody = prosody + 0 * log_durations[:, None]  # a NaN must reach the caller
        encoded = self._conditioned(encoded, prosody, speakers[phones.packing.clip], controls)
        wanted = unpack(log_durations.cpu().double().nan_to_num().expm1().clamp(0, MAX_DURATION))
        rates = unpack(controls.rate) if controls else [None] * len(wanted)
        durations = [
            whole_frames(clip, fewest, pace, rate)
            for clip, fewest, rate in zip(wanted, unpack(least), rates, strict=True)
        ]
        if fixed is not None:
            durations = [f.where(f > 0, d) for f, d in zip(unpack(fixed), durations, strict=True)]
        frames = Frames.of(phones.packing.pack(durations), phones.packing.to("cpu"))
        rows = self._speak(encoded, frames.to(encoded.device))
        return list(zip(frames.packing.unpack(rows), durations, strict=True))

    @torch.no_grad()
    def infer_prosody(self, phones: Phones, speakers: Tensor) -> Tensor:
        """`[phone rows, 2]`: the pitch and energy that `infer_frames` decodes from."""
        return self._predict(self._encode(phones, speakers), phones.packing)[1]

    def sentence(
        self, codes: Tensor, speaker: Tensor, least: Tensor, pace: Tensor, controls: Controls
    ) -> Sentence:
        """`infer_frames` for one clip, in a form that a trace can follow at any length.

        `codes` is `[phones, 3]`, `least` is `[phones]`, and the rest are `[1]`. `controls.rate` is
        not read. A graph can be cut at the other three results, which give the frames.
        """
        phones = Phones(OneClip.over(codes), codes, speaker)
        speakers = self._speaker_table()[speaker]
        encoded = self._encode(phones, speakers)
        log_durations, prosody = self._predict(encoded, phones.packing)
        encoded = self._conditioned(encoded, prosody, speakers[phones.packing.clip], controls)
        wanted = (log_durations.double().exp() - 1).clamp(0, MAX_DURATION)  # ONNX has no expm1
        ends = traceable_ends(wanted, least, pace)
        durations = ends - torch.cat([ends.new_zeros(1), ends[:-1]])
        phone = (torch.arange(ends[-1])[:, None] >= ends).sum(dim=1)  # type: ignore[call-overload]
        packing, lengths = OneClip.over(phone), durations.float()  # ONNX's Log takes no integer
        offset = packing.position - (lengths.cumsum(0) - lengths)[phone]
        frames = Frames(packing, phone, offset, lengths[phone])
        return Sentence(self._speak(encoded, frames), durations, encoded, phone)

    def _speaker_table(self) -> Tensor:
        """A row for each speaker, which opens with its embedding."""
        return self.speaker.weight

    def _conditioned(
        self, encoded: Tensor, prosody: Tensor, speakers: Tensor, controls: Controls | None
    ) -> Tensor:
        """All that the decoder and the head need to know of each phone. Each has a row a phone."""
        return encoded + self.prosody(controls.apply(prosody) if controls else prosody)

    def _encode(self, phones: Phones, speakers: Tensor) -> Tensor:
        symbol, stress, place = phones.codes.unbind(1)
        x = self.symbol(symbol) + self.stress(stress) + self.place(place)
        embeddings = speakers[:, : self.speaker.embedding_dim]
        return self.encoder(x, phones.packing) + functional.embedding(
            phones.packing.clip, embeddings
        )

    def _predict(self, encoded: Tensor, packing: Packing) -> tuple[Tensor, Tensor]:
        predictors = self.duration, self.pitch, self.energy
        if isinstance(packing, OneClip):
            predicted = torch.stack([each(encoded, packing) for each in predictors], dim=1)
        else:
            predicted = Predictor.together(predictors, encoded, packing)
        return predicted[:, 0], predicted[:, 1:]

    def _phone_losses(
        self, batch: Batch, log_durations: Tensor, prosody: Tensor
    ) -> tuple[tuple[Tensor, Tensor], Tensor, tuple[Tensor, Tensor, Tensor]]:
        """The frames' mask and count; the share of the total; duration, pitch and energy."""
        phones = batch.phones.packing.mask
        keeps = batch.frames.packing.mask, phones, phones & (batch.durations > 0)
        counts = [keep.sum() for keep in keeps] if batch.counts is None else batch.counts.unbind()
        of_frames, of_phones, of_heard = zip(keeps, counts, strict=True)
        duration = mean((log_durations - batch.durations.log1p()).square(), *of_phones)
        errors = (prosody - batch.prosody).square()
        pitch, energy = (mean(error, *of_heard) for error in errors.unbind(1))
        return of_frames, _PROSODY_WEIGHT * (duration + pitch + energy), (duration, pitch, energy)

    def _decode(self, encoded: Tensor, frames: Frames) -> Tensor:
        x = encoded.index_select(0, frames.phone)
        # Each frame is told how far through its phone it is, and how long that phone lasts.
        progress = (frames.offset + 0.5) / frames.duration
        angle = torch.pi * progress
        timing = [2 * progress - 1, angle.sin(), (2 * angle).sin(), frames.duration.log() - 2]
        x = x + self.timing(torch.stack(timing, dim=1))
        return self.decoder(x, frames.packing)
