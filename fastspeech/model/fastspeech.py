"""FastSpeech (Ren and others, 2019), with FastSpeech 2's pitch and energy at phone level."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from fastspeech.config import ModelConfig
from fastspeech.model.batch import Batch, Frames, Phones
from fastspeech.model.blocks import ConvFeedForward, SelfAttention, Stack
from fastspeech.model.controls import Controls, traceable_ends, whole_frames
from fastspeech.ops import FusedGRU, Linear, PackedConv, Packing, ZMDropout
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


# What the master-weight modes store in half. Norms, residual sums and losses stay in fp32.
HALF_LAYERS = (SelfAttention, ConvFeedForward, Predictor)


class Losses(NamedTuple):
    total: Tensor
    mel: Tensor
    duration: Tensor
    pitch: Tensor
    energy: Tensor


class Prediction(NamedTuple):
    mel: Tensor  # [frame rows, bands]
    log_durations: Tensor  # [phone rows] log(1 + frames)
    prosody: Tensor  # [phone rows, 2]


class Sentence(NamedTuple):
    mel: Tensor  # [frames, bands]
    durations: Tensor  # [phones]
    encoded: Tensor  # [phones, width] with pitch and energy added
    frame_phones: Tensor  # [frames] the phone that each repeats


def _mean(values: Tensor, keep: Tensor, count: Tensor) -> Tensor:
    return torch.where(keep, values, 0).sum() / count


def _detail(misses: Tensor, keep: Tensor, count: Tensor) -> Tensor:
    """The error of the mel's slopes, across bands and across two frames.

    The plain error hardly minds blurred harmonics and onsets, and a listener does.
    """
    in_bands, in_time = misses.diff(dim=1).abs(), (misses[2:] - misses[:-2]).abs()
    in_one_clip = keep[2:] & keep[1:-1] & keep[:-2]
    return _mean(in_bands.mean(dim=1), keep, count) + _mean(in_time.mean(dim=1), in_one_clip, count)


class FastSpeech(nn.Module):
    mel_mean: Tensor

    def __init__(self, config: ModelConfig, symbols: int, speakers: int, bands: int) -> None:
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
        self.mel = nn.Linear(config.width, bands)
        self.register_buffer("mel_mean", torch.zeros(bands))
        self.detail_weight = 0.0  # in the total loss; a setting of training, and no part of a voice

    def forward(self, batch: Batch) -> Prediction:
        """Predict everything, decoding from the true durations, pitch and energy."""
        encoded = self._encode(batch.phones)
        mel = self._decode(encoded, batch.prosody, batch.frames)
        return Prediction(mel, *self._predict(encoded, batch.phones.packing))

    def losses(self, batch: Batch) -> Losses:
        """Means over real frames and phones, or with `batch.counts`, this batch's part of them."""
        predicted, phones = self(batch), batch.phones.packing.keep
        keeps = batch.frames.packing.keep, phones, phones & (batch.durations > 0)
        counts = [keep.sum() for keep in keeps] if batch.counts is None else batch.counts.unbind()
        of_frames, of_phones, of_heard = zip(keeps, counts, strict=True)
        misses = predicted.mel - batch.mel
        mel = _mean(misses.abs().mean(dim=1), *of_frames)
        duration = _mean((predicted.log_durations - batch.durations.log1p()).square(), *of_phones)
        errors = (predicted.prosody - batch.prosody).square()
        pitch, energy = (_mean(error, *of_heard) for error in errors.unbind(1))
        total = mel + _PROSODY_WEIGHT * (duration + pitch + energy)
        if self.detail_weight:
            total = total + self.detail_weight * _detail(misses, *of_frames)
        return Losses(total, mel, duration, pitch, energy)

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        """Each parameter, under the way that an optimizer should treat it.

        `hidden` matrices map activations to activations, and suit Muon. The other `matrices` are
        embeddings, heads and recurrences. `vectors` are biases and norms, which do not decay.
        """
        in_blocks = {*self.encoder.blocks.parameters(), *self.decoder.blocks.parameters()}
        matrices = [p for p in self.parameters() if p.dim() > 1]
        return {
            "matrices": [p for p in matrices if p not in in_blocks],
            "vectors": [p for p in self.parameters() if p.dim() <= 1],
            "hidden": [p for p in matrices if p in in_blocks],
        }

    def freeze(self) -> Self:
        """For inference alone: call it last, once the weights are loaded, cast and moved."""
        for layer in self.eval().modules():
            if isinstance(layer, PackedConv):
                layer.freeze()
        return self

    def blend(self, speakers: Sequence[int]) -> Tensor:
        """The `[width]` embedding of a speaker midway between these."""
        return average_vectors(self.speaker.weight[index].detach() for index in speakers)

    @torch.no_grad()
    def infer(
        self,
        phones: Phones,
        least: Tensor,
        pace: float = 1.0,
        controls: Controls | None = None,
        speakers: Tensor | None = None,
    ) -> list[tuple[Tensor, Tensor]]:
        """Each clip's `[frames, bands]` mel and `[phones]` durations.

        `least` is `[phone rows]`, on the host: the fewest frames that each phone may get.
        `speakers` is `[clips, width]` from `blend`, to use in place of `phones.speakers`.
        """
        encoded, unpack = self._encode(phones, speakers), phones.packing.unpack
        log_durations, prosody = self._predict(encoded, phones.packing)
        # A NaN passes into the mel, where the caller sees it.
        prosody = (controls.apply(prosody) if controls else prosody) + 0 * log_durations[:, None]
        wanted = unpack(log_durations.cpu().double().nan_to_num().expm1().clamp(0, MAX_DURATION))
        rates = unpack(controls.rate) if controls else [None] * len(wanted)
        durations = [
            whole_frames(clip, fewest, pace, rate)
            for clip, fewest, rate in zip(wanted, unpack(least), rates, strict=True)
        ]
        frames = Frames.of(phones.packing.pack(durations), phones.packing)
        mel = self._decode(encoded, prosody, frames.to(encoded.device))
        return list(zip(frames.packing.unpack(mel), durations, strict=True))

    def sentence(
        self, codes: Tensor, speaker: Tensor, least: Tensor, pace: Tensor, controls: Controls
    ) -> Sentence:
        """`infer` for one clip, in a form that a trace can follow at any length.

        `codes` is `[phones, 3]`, `least` is `[phones]`, and the rest are `[1]`. `controls.rate` is
        not read. The mel depends on the other three results alone, so a graph can be cut there.
        """
        phones = Phones(OneClip.over(codes), codes, speaker)
        encoded = self._encode(phones)
        log_durations, prosody = self._predict(encoded, phones.packing)
        encoded = encoded + self.prosody(controls.apply(prosody))
        wanted = (log_durations.double().exp() - 1).clamp(0, MAX_DURATION)  # ONNX has no expm1
        ends = traceable_ends(wanted, least, pace)
        durations = ends - torch.cat([ends.new_zeros(1), ends[:-1]])
        phone = (torch.arange(ends[-1])[:, None] >= ends).sum(dim=1)  # type: ignore[call-overload]
        packing, lengths = OneClip.over(phone), durations.float()  # ONNX's Log takes no integer
        offset = packing.position - (lengths.cumsum(0) - lengths)[phone]
        mel = self._decode_frames(encoded, Frames(packing, phone, offset, lengths[phone]))
        return Sentence(mel, durations, encoded, phone)

    def _encode(self, phones: Phones, speakers: Tensor | None = None) -> Tensor:
        symbol, stress, place = phones.codes.unbind(1)
        x = self.symbol(symbol) + self.stress(stress) + self.place(place)
        clip = phones.packing.clip
        speaker = self.speaker(phones.speakers[clip]) if speakers is None else speakers[clip]
        return self.encoder(x, phones.packing) + speaker

    def _predict(self, encoded: Tensor, packing: Packing) -> tuple[Tensor, Tensor]:
        prosody = [self.pitch(encoded, packing), self.energy(encoded, packing)]
        return self.duration(encoded, packing), torch.stack(prosody, dim=1)

    def _decode(self, encoded: Tensor, prosody: Tensor, frames: Frames) -> Tensor:
        return self._decode_frames(encoded + self.prosody(prosody), frames)

    def _decode_frames(self, encoded: Tensor, frames: Frames) -> Tensor:
        x = encoded.index_select(0, frames.phone)
        # Each frame is told how far through its phone it is, and how long that phone lasts.
        progress = (frames.offset + 0.5) / frames.duration
        angle = torch.pi * progress
        timing = [2 * progress - 1, angle.sin(), (2 * angle).sin(), frames.duration.log() - 2]
        x = x + self.timing(torch.stack(timing, dim=1))
        return self.mel(self.decoder(x, frames.packing)) + self.mel_mean
