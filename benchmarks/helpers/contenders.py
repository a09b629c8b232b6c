"""A whole training step of our model and of each peer, on the same random clips."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from benchmarks.helpers.model import (
    MEL,
    SYMBOLS,
    RandomClip,
    batch_maker,
    model_config,
    step_flops,
    step_trainer,
)
from benchmarks.helpers.padded import PaddedFastSpeech, pad
from fastspeech import modes, ops
from fastspeech.engine.acceleration import accelerate
from fastspeech.engine.logging.profiling import measure_peak_flops
from fastspeech.ops.native.matmul_backend import use_matmul_backend


@dataclass(frozen=True)
class Contender:
    """A model, and a function that trains it for one step."""

    model: nn.Module
    step: Callable[[], Tensor]  # forward, backward, clipping and update; gives the loss
    check: Callable[[], None] = lambda: None  # raises if the steps did less than they should
    share_of_peak: Callable[[float], float] | None = None  # of a step of this many seconds


def ours(
    clips: Sequence[RandomClip],
    device: torch.device,
    precision: str = "fp32",
    kernels: str = "native",
    model: str = "base",
    compile: bool = False,
    products: str = "auto",
    output: str = "mel",
) -> Contender:
    """Build train.py's own step. On a CPU it includes collating, which a GPU overlaps."""
    if precision == "auto":
        precision = modes.auto_mode(device, large_training=model == "base")[0]
    with ops.use_kernels(kernels):
        trainer, batch = step_trainer(model, precision, device, output), None
        collate = batch_maker(clips, device.type == "cuda", output)
        if device.type == "cuda":
            batch = collate().map(Tensor.pin_memory)
            name = accelerate(trainer, [batch], compile, graph=True)
            print(f"{precision}, {kernels} kernels: {name}", flush=True)
    taken = 0

    def step() -> Tensor:
        nonlocal taken
        taken += 1
        with ops.use_kernels(kernels), use_matmul_backend(products):
            return trainer.step([batch or collate()])[0]["loss"]

    def check() -> None:
        if trainer.phases[0].optimizer.applied_steps != taken:
            raise RuntimeError("An update was skipped, so that step did less than the peer's.")

    def share_of_peak(seconds: float) -> float:
        with use_matmul_backend(products):
            return (
                step_flops(trainer, collate())
                / seconds
                / measure_peak_flops(trainer.precision, device)
            )

    return Contender(trainer.model, step, check, share_of_peak)


def padded(clips: Sequence[RandomClip], device: torch.device, model: str = "base") -> Contender:
    """Build our model's step as usually written: padded, of torch's layers, with AMP on a GPU."""
    network = PaddedFastSpeech(model_config(model), SYMBOLS, MEL.bands).to(device)
    optimizer = torch.optim.AdamW(network.parameters(), 1e-4, fused=True)
    gpu = device.type == "cuda"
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
    """Build ESPnet's FastSpeech2 with the settings nearest to `base`."""
    from espnet2.tts.fastspeech2.fastspeech2 import FastSpeech2

    return FastSpeech2(
        SYMBOLS,
        MEL.bands,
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


def espnet(clips: Sequence[RandomClip], device: torch.device) -> Contender:
    """Build the step of ESPnet's FastSpeech2, including its padding of the batch."""
    network = espnet_model().to(device)
    optimizer = torch.optim.Adam(network.parameters(), lr=1e-4)

    def step() -> Tensor:
        columns = {
            "text": [clip.symbols[:-1] for clip in clips],  # it appends an end symbol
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
