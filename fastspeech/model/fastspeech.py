"""FastSpeech (Ren and others, 2019): an encoder, a variance adaptor, a decoder and a head."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from fastspeech.config import ModelConfig
from fastspeech.model.batch import Batch, Frames
from fastspeech.model.blocks import ConvFeedForward, SelfAttention, Stack
from fastspeech.model.heads import Head
from fastspeech.model.interface import Speaker, SpeakerStats
from fastspeech.model.losses import Losses, Spectra
from fastspeech.model.profile_reader import ProfileReader
from fastspeech.model.speaker import SpeakerTable, select_stats, with_references
from fastspeech.model.variance_adaptor import VarianceAdaptor, VariancePredictor
from fastspeech.ops import PackedConv, Packing
from fastspeech.text.intonation import Label
from fastspeech.text.symbols import STRESS_LEVELS, WORD_POSITIONS

# What the master-weight modes store in half. Norms, residual sums and losses stay in fp32.
HALF_LAYERS = (SelfAttention, ConvFeedForward, VariancePredictor)


class Encoder(nn.Module):
    """Encodes each phone's symbol, stress and place in its word, and with melody its label."""

    def __init__(self, config: ModelConfig, symbols: int) -> None:
        super().__init__()
        self.symbol = nn.Embedding(symbols, config.width)
        self.stress = nn.Embedding(STRESS_LEVELS, config.width)
        self.place = nn.Embedding(WORD_POSITIONS, config.width)
        for embedding in (self.stress, self.place):
            nn.init.zeros_(embedding.weight)
        self.stack = Stack(config, config.encoder_blocks)
        self.label = nn.Embedding(len(Label), config.width) if config.melody else None
        if self.label is not None:
            nn.init.zeros_(self.label.weight)

    def forward(self, tokens: Tensor, labels: Tensor, phones: Packing) -> Tensor:
        """Encode `[phone rows, 3]` tokens and their `[phone rows]` labels."""
        symbol, stress, place = tokens.unbind(1)
        x = self.symbol(symbol) + self.stress(stress) + self.place(place)
        return self.stack(x if self.label is None else x + self.label(labels), phones)


class Decoder(nn.Module):
    """Repeats each phone's encoding for its frames, and refines those."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.timing = nn.Linear(4, config.width)
        self.stack = Stack(config, config.decoder_blocks)

    def forward(self, encoded: Tensor, frames: Frames) -> Tensor:
        """Decode `[phone rows, width]` to `[frame rows, width]`."""
        # Each frame is told how far through its phone it is, and how long that phone lasts.
        duration = frames.duration.float()  # ONNX's Log takes no integer
        progress = (frames.offset + 0.5) / duration
        angle = torch.pi * progress
        timing = [2 * progress - 1, angle.sin(), (2 * angle).sin(), duration.log() - 2]
        x = encoded.index_select(0, frames.phone) + self.timing(torch.stack(timing, dim=1))
        return self.stack(x, frames.packing)


class AcousticModel(nn.Module):
    """The parts of a voice, and their pass over a training batch. `inference` speaks with them."""

    def __init__(
        self,
        speakers: SpeakerTable,
        encoder: Encoder,
        variance_adaptor: VarianceAdaptor,
        decoder: Decoder,
        head: Head,
        profile_reader: ProfileReader | None = None,
    ) -> None:
        super().__init__()
        self.speakers = speakers
        self.encoder = encoder
        self.variance_adaptor = variance_adaptor
        self.decoder = decoder
        self.head = head
        self.profile_reader = profile_reader

    @property
    def device(self) -> torch.device:
        return self.speakers.frame_mean.device

    @property
    def has_melody(self) -> bool:
        return self.encoder.label is not None

    def freeze(self) -> Self:
        """Prepare for inference alone. Call it once the weights are loaded, cast and moved."""
        for layer in self.eval().modules():
            if isinstance(layer, PackedConv):
                layer.freeze()
        return self

    def encode(self, tokens: Tensor, labels: Tensor, phones: Packing, speakers: Speaker) -> Tensor:
        """Return the `[phone rows, width]` encoding with its speakers, who have a row a clip."""
        encoded = self.encoder(tokens, labels, phones)
        if self.profile_reader is not None:
            encoded = encoded + self.profile_reader.for_phones(encoded, phones, speakers.profile)
        return encoded + functional.embedding(phones.clip, speakers.embedding)

    def decode(
        self, encoded: Tensor, prosody: Tensor, frames: Frames, profiles: Tensor | None
    ) -> Tensor:
        """Return the head's raw `[frame rows, channels]` output for encoded phones."""
        decoded = self.decoder(self.variance_adaptor(encoded, prosody), frames)
        raw = self.head(decoded)
        if self.profile_reader is None or profiles is None:
            return raw
        return self.head.with_envelope(
            raw, self.profile_reader.for_frames(decoded, frames.packing, profiles)
        )

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor, SpeakerStats]:
        """Decode a batch from its true durations, pitch and energy.

        Returns the encoded phones, the head's raw output, and each frame's speaker statistics.
        """
        speakers = self.speakers(batch.speakers)
        if batch.references is not None:
            speakers = with_references(speakers, batch.references)
        encoded = self.encode(batch.tokens, batch.labels, batch.phones, speakers)
        raw = self.decode(encoded, batch.prosody, batch.frames, speakers.profile)
        return encoded, raw, select_stats(speakers.stats, batch.frames.packing.clip)

    def losses(self, batch: Batch) -> tuple[Losses, Spectra]:
        """Return the head's and the variance adaptor's losses together, and the head's spectra."""
        encoded, raw, stats = self(batch)
        counts = batch.counts()
        of_phones = self.variance_adaptor.losses(encoded, batch, counts)
        of_frames, spectra = self.head.losses(raw, stats, batch, counts.frames)
        terms = {**of_frames.terms, **of_phones.terms}
        return Losses(of_frames.total + of_phones.total, terms), spectra
