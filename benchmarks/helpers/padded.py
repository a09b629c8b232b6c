"""FastSpeech in plain PyTorch on padded batches: the baseline for our packing and kernels."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from benchmarks.helpers.model import RandomClip
from fastspeech.config import ModelConfig
from fastspeech.model.blocks import sinusoids


def pad(clips: Sequence[RandomClip], device: torch.device) -> dict[str, Tensor]:
    """Return the padded inputs, targets and masks that `PaddedFastSpeech` takes."""
    columns = {
        "symbols": [clip.symbols for clip in clips],
        "targets": [torch.cat([c.durations.log1p()[:, None], c.prosody], dim=1) for c in clips],
        "phone_of_frame": [torch.repeat_interleave(clip.durations) for clip in clips],
        "mel": [clip.mel for clip in clips],
        "phones": [torch.ones(len(clip.symbols), dtype=torch.bool) for clip in clips],
        "frames": [torch.ones(len(clip.mel), dtype=torch.bool) for clip in clips],
    }
    return {k: pad_sequence(parts, batch_first=True).to(device) for k, parts in columns.items()}


class _Block(nn.Module):
    def __init__(self, c: ModelConfig) -> None:
        super().__init__()
        self.shape = (3, c.heads, c.head_width)
        self.norms = nn.ModuleList(nn.LayerNorm(c.width) for _ in range(2))
        self.qkv = nn.Linear(c.width, 3 * c.heads * c.head_width)
        self.out = nn.Linear(c.heads * c.head_width, c.width)
        self.expand = nn.Conv1d(c.width, c.conv_width, 3, padding=1)
        self.contract = nn.Conv1d(c.conv_width, c.width, 3, padding=1)
        self.dropout = nn.Dropout(c.dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        query, key, value = (
            self.qkv(self.norms[0](x)).unflatten(2, self.shape).permute(2, 0, 3, 1, 4)
        )
        attended = functional.scaled_dot_product_attention(query, key, value, mask[:, None, None])
        x = x + self.dropout(self.out(attended.transpose(1, 2).flatten(2)))
        wide = self.dropout(self.expand(self.norms[1](x).mT * mask[:, None]).relu())
        return x + self.dropout(self.contract(wide * mask[:, None]).mT)


class PaddedFastSpeech(nn.Module):
    def __init__(self, c: ModelConfig, symbols: int, bands: int) -> None:
        super().__init__()
        self.symbol, self.prosody = nn.Embedding(symbols, c.width), nn.Linear(2, c.width)
        self.encoder = nn.ModuleList(_Block(c) for _ in range(c.encoder_blocks))
        self.decoder = nn.ModuleList(_Block(c) for _ in range(c.decoder_blocks))
        options = {"batch_first": True, "bidirectional": True}
        self.grus = nn.ModuleList(nn.GRU(c.width, c.predictor_width, **options) for _ in range(3))
        self.heads = nn.ModuleList(nn.Linear(2 * c.predictor_width, 1) for _ in range(3))
        self.mel = nn.Linear(c.width, bands)

    @staticmethod
    def _run_blocks(blocks: nn.ModuleList, x: Tensor, mask: Tensor) -> Tensor:
        x = x + sinusoids(torch.arange(x.shape[1], device=x.device), x.shape[2])
        for block in blocks:
            x = block(x, mask)
        return functional.layer_norm(x, x.shape[2:])

    def forward(self, **batch: Tensor) -> Tensor:
        """Return the training loss for a batch from `pad`."""
        phones, frames, targets = batch["phones"], batch["frames"], batch["targets"]
        x = self._run_blocks(self.encoder, self.symbol(batch["symbols"]), phones)
        predictors = zip(self.grus, self.heads, strict=True)
        predicted = torch.cat([head(gru(x)[0]) for gru, head in predictors], dim=2)
        x = (x + self.prosody(targets[..., 1:])).take_along_dim(
            batch["phone_of_frame"][..., None], 1
        )
        mel = self.mel(self._run_blocks(self.decoder, x, frames))
        mel_loss = ((mel - batch["mel"]).abs().mean(dim=2) * frames).sum() / frames.sum()
        return (
            mel_loss + 0.1 * ((predicted - targets).square().sum(2) * phones).sum() / phones.sum()
        )
