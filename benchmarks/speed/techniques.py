"""An ablation of a CPU training step of `base`: its time without each optimisation in turn.

python -m benchmarks.speed.techniques LENGTHS.tsv

The clips are drawn as in benchmarks.speed.train_step. That script also measures the allocator's
setting, which cannot be undone within a process.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.helpers.model import batch_maker, draw_clips, step_flops, step_trainer
from benchmarks.helpers.reporting import (
    describe_machine,
    median_and_range,
    parser_for,
    print_header,
    print_row,
)
from benchmarks.helpers.timing import interleave, ratios, seconds_per_call
from fastspeech.common.allocator import keep_freed_memory
from fastspeech.engine.logging.profiling import measure_peak_flops
from fastspeech.engine.trainer import Trainer
from fastspeech.ops import native, reference, torch_fallback
from fastspeech.ops.native import fused_conv, winograd
from fastspeech.ops.native.matmul_backend import use_matmul_backend

_WHOLE = "Nothing"
_PADDED = "Packing (each clip padded to the longest)"


def _conv_then_dropout(conv: Callable[..., Tensor], *arguments: Any) -> Tensor:
    *layer, slope, p, _ = arguments
    return functional.dropout(reference.leaky_relu(conv(*layer, 1.0, 0.0, None), slope), p)


def _variants(trainer: Trainer) -> dict[str, Callable[[], AbstractContextManager[Any]]]:
    @contextmanager
    def stock_dropout() -> Iterator[None]:
        names = "dropout", "dropout_add", "add_norm"
        with (
            patch.multiple(native, **{name: getattr(torch_fallback, name) for name in names}),
            patch.object(fused_conv, "conv", partial(_conv_then_dropout, fused_conv.conv)),
        ):
            yield

    @contextmanager
    def plain_optimizer() -> Iterator[None]:
        with ExitStack() as patches:
            for group in trainer.phases[0].optimizer.param_groups:
                patches.enter_context(patch.dict(group, fused=False))
            yield

    return {
        _WHOLE: nullcontext,
        _PADDED: nullcontext,
        "Winograd": lambda: patch.object(fused_conv, "conv", native.direct_conv),
        "Our own products (products=torch)": partial(use_matmul_backend, "torch"),
        "F(6,3), keeping F(4,3)": lambda: patch.object(winograd, "tile_for", lambda _: 4),
        "Fused dropout and LayerNorm": stock_dropout,
        "FusedGRU": lambda: patch.object(native, "gru", reference.gru),
        "Fused AdamW": plain_optimizer,
    }


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("lengths", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()

    keep_freed_memory()
    device, clips = torch.device("cpu"), draw_clips(arguments.lengths, 16, seed=1)
    trainer, real = step_trainer("base", "fp32", device), batch_maker(clips)()
    longest = max(clips, key=lambda clip: len(clip.mel))
    variants, padded = _variants(trainer), batch_maker([longest] * len(clips))()
    trainer.step([padded])  # the largest first, so that no timed step pays for fresh memory

    def timed(name: str) -> float:
        with variants[name]():
            return seconds_per_call(partial(trainer.step, [padded if name == _PADDED else real]))

    timers = {name: partial(timed, name) for name in variants}
    peak_rate = partial(measure_peak_flops, trainer.precision, device)
    seconds = interleave({"peak": peak_rate, **timers}, arguments.rounds)
    peaks = seconds.pop("peak")
    whole, flops = seconds[_WHOLE], step_flops(trainer, real)
    shares = [flops / taken / peak for taken, peak in zip(whole, peaks, strict=True)]
    print(f"{describe_machine(device)}. Median (range) of {arguments.rounds} rounds.")
    print(f"Large products: {median_and_range([peak / 1e9 for peak in peaks], '.0f')} GFLOP/s.")
    print(f"The step's products reach {median_and_range(shares, '.0%')} of that.\n")
    print_header("Without", "Real frames a second", "Times as long")
    for name, times in seconds.items():
        rates = median_and_range([real.real_frames / taken for taken in times], ",.0f")
        print_row(name, rates, median_and_range(ratios(times, whole), ".2f"))


if __name__ == "__main__":
    main()
