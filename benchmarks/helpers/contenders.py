"""One whole training step of each contender, on the same made-up clips."""

import csv
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from benchmarks.helpers.padded import PaddedFastSpeech, pad
from fastspeech import modes, ops
from fastspeech.audio import MelSettings
from fastspeech.config import ModelConfig, ScheduleConfig, preset
from fastspeech.engine import Phase, Task
from fastspeech.engine.capture import accelerate
from fastspeech.engine.trainer import Trainer
from fastspeech.model import HALF_LAYERS, Batch, Example, FastSpeech
from fastspeech.ops.native.matmul_backend import use_products
from fastspeech.training.batches import FixedBudget
from fastspeech.training.task import acoustic_phase

SYMBOLS, _MEL = 80, MelSettings()


@dataclass(frozen=True)
class Contender:
    model: nn.Module
    step: Callable[[], Tensor]  # forward, backward, clipping and update; gives the loss
    check: Callable[[], None] = lambda: None  # raises if the steps did less than they should


def draw_clips(lengths: Path, count: int, seed: int) -> list[Example]:
    """Random features, with the frames and phones of `count` rows of a table of lengths."""
    with lengths.open(newline="") as file:
        rows = random.Random(seed).sample(list(csv.DictReader(file, delimiter="\t")), count)
    torch.manual_seed(seed)
    clips = []
    for row in rows:
        frames, phones = int(row["samples"]) // _MEL.hop, int(row["phones"])
        codes = torch.zeros(phones, 3, dtype=torch.int64)
        codes[:, 0] = torch.randint(1, SYMBOLS - 1, (phones,))
        durations = (torch.arange(phones + 1) * frames // phones).diff()
        prosody, mel = torch.randn(phones, 2), torch.randn(frames, _MEL.bands)
        clips.append(Example(codes, 0, durations, prosody, mel))
    return clips


class _Bare(Task):
    """The phase that `train.py` takes, for batches that are made elsewhere."""

    model: FastSpeech
    half_layers = HALF_LAYERS

    def __init__(self, model: str, device: torch.device) -> None:
        self.model = FastSpeech(ModelConfig(**preset("model", model)), SYMBOLS, 1, _MEL.bands)
        self._device = device

    def phases(self) -> list[Phase]:
        train = ScheduleConfig(
            max_steps=100_000, learning_rate=1e-4, optimizer="adamw", averaging=0
        )
        return [acoustic_phase(self.model, train, self._device)]

    def plan(self, epoch: int) -> NoReturn:
        raise NotImplementedError

    def batch(self, *_: object) -> NoReturn:
        raise NotImplementedError


def new_trainer(model: str, precision: str, device: torch.device) -> Trainer:
    trainer = Trainer(_Bare(model, device), modes.build(modes.named(precision)), device)
    if (scale := trainer.phases[0].optimizer.scale).dynamic:
        scale.value.fill_(1024)  # so that no update is skipped
    return trainer


def ours(
    clips: Sequence[Example],
    device: torch.device,
    precision: str = "fp32",
    kernels: str = "native",
    model: str = "base",
    compile: bool = False,
    products: str = "auto",
) -> Contender:
    """The step that `train.py` takes. On a CPU it includes batching, which a GPU overlaps."""
    if precision == "auto":
        precision = modes.fastest_safe(device, large_training=model == "base")[0]
    with ops.use_kernels(kernels):
        trainer, batch = new_trainer(model, precision, device), None
        if device.type == "cuda":
            lengths, phones = [len(c.mel) for c in clips], [len(c.codes) for c in clips]
            shape = FixedBudget.of(lengths, phones, sum(lengths)).shape
            batch = Batch.of(clips, shape).map(Tensor.pin_memory)
            name = accelerate(trainer, [batch], compile, graph=True)
            print(f"{precision}, {kernels} kernels: {name}", flush=True)
    taken = 0

    def step() -> Tensor:
        nonlocal taken
        taken += 1
        with ops.use_kernels(kernels), use_products(products):
            return trainer.step([batch or Batch.of(clips)])[0]["loss"]

    def check() -> None:
        if trainer.phases[0].optimizer.applied_steps != taken:
            raise RuntimeError("An update was skipped, so that step did less than the peer's.")

    return Contender(trainer.model, step, check)


def plain(clips: Sequence[Example], device: torch.device, model: str = "base") -> Contender:
    """Our model as it is usually written: padded, from torch's layers, and under AMP on a GPU."""
    network = PaddedFastSpeech(ModelConfig(**preset("model", model)), SYMBOLS, _MEL.bands).to(
        device
    )
    optimizer, gpu = (
        torch.optim.AdamW(network.parameters(), 1e-4, fused=True),
        device.type == "cuda",
    )
    scaler, batch = torch.GradScaler(device.type, 1024, enabled=gpu), pad(clips, device)

    def step() -> Tensor:
        with torch.autocast(device.type, enabled=gpu):
            loss = network(**batch)
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        return loss.detach()

    return Contender(network, step)


def espnet_model() -> nn.Module:
    """ESPnet's FastSpeech2 at its nearest settings to `base`."""
    from espnet2.tts.fastspeech2.fastspeech2 import FastSpeech2

    return FastSpeech2(
        SYMBOLS,
        _MEL.bands,
        adim=384,
        aheads=2,
        elayers=6,
        dlayers=6,
        eunits=1536,
        dunits=1536,
        postnet_layers=0,
        positionwise_conv_kernel_size=3,
        transformer_enc_attn_dropout_rate=0.0,
        transformer_dec_attn_dropout_rate=0.0,
    )


def espnet(clips: Sequence[Example], device: torch.device) -> Contender:
    network = espnet_model().to(device)
    optimizer = torch.optim.Adam(network.parameters(), lr=1e-4)

    def step() -> Tensor:
        columns = {
            "text": [clip.codes[:-1, 0] for clip in clips],  # it appends an end symbol
            "feats": [clip.mel for clip in clips],
            "durations": [clip.durations for clip in clips],
            "pitch": [clip.prosody[:, :1] for clip in clips],
            "energy": [clip.prosody[:, 1:] for clip in clips],
        }
        batch = {name: pad_sequence(parts, batch_first=True) for name, parts in columns.items()}
        batch |= {f"{k}_lengths": torch.tensor(list(map(len, v))) for k, v in columns.items()}
        loss, _, _ = network(**{name: tensor.to(device) for name, tensor in batch.items()})
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    return Contender(network, step)
