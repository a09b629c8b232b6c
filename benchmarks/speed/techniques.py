"""What each technique adds to a CPU step of `base`: the step without it, beside the whole step.

python -m benchmarks.speed.techniques LENGTHS.tsv

The allocator's setting cannot be taken back within a process, so `train_step.py` measures that.

Besides the rows in docs/performance.md: with Winograd's F(4,3) but no F(6,3) the step takes 1.10
(1.07 to 1.15) times as long, and without fused AdamW 1.00 (0.99 to 1.02).
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, cast
from unittest.mock import patch

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.helpers import contenders
from benchmarks.helpers.reporting import describe, parser_for, spread
from benchmarks.helpers.timing import in_turns, ratios, seconds_a_call
from fastspeech.engine.logging.profiling import product_rate
from fastspeech.engine.trainer import Trainer
from fastspeech.model import Batch, Example, FastSpeech
from fastspeech.ops import native, reference, torch_fallback
from fastspeech.ops.device import keep_freed_memory
from fastspeech.ops.native import fused_conv, winograd
from fastspeech.ops.native.matmul_backend import use_products
from fastspeech.training.flops import FlopCount

_WHOLE, _PADDED = "Nothing", "Packing (each clip padded to the longest)"


def _padded(clips: Sequence[Example]) -> list[Example]:
    longest = max(clips, key=lambda clip: len(clip.mel))
    return [longest] * len(clips)


def _conv_then_dropout(conv: Callable[..., Tensor], *arguments: Any) -> Tensor:
    *layer, slope, p, _ = arguments
    return functional.dropout(reference.rectified(conv(*layer, 1.0, 0.0, None), slope), p)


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
        "Our own products (products=torch)": partial(use_products, "torch"),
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
    device, clips = torch.device("cpu"), contenders.draw_clips(arguments.lengths, 16, seed=1)
    trainer, real = contenders.new_trainer("base", "fp32", device), Batch.of(clips)
    variants, padded = _variants(trainer), Batch.of(_padded(clips))
    trainer.step([padded])  # the largest first, so that no timed step pays for fresh memory

    def timed(name: str) -> float:
        with variants[name]():
            return seconds_a_call(partial(trainer.step, [padded if name == _PADDED else real]))

    timers = {name: partial(timed, name) for name in variants}
    peak_rate = partial(product_rate, trainer.precision, device)
    seconds = in_turns({"peak": peak_rate, **timers}, arguments.rounds)
    peaks = seconds.pop("peak")
    count_flops = FlopCount(cast(FastSpeech, trainer.model), device, autocast=False)
    whole, flops = seconds[_WHOLE], count_flops(real)
    shares = [flops / taken / peak for taken, peak in zip(whole, peaks, strict=True)]
    print(f"{describe(device)}. Median (least to most) of {arguments.rounds} rounds.")
    print(f"Large products: {spread([peak / 1e9 for peak in peaks], '.0f')} GFLOP/s.")
    print(f"The step's products reach {spread(shares, '.0%')} of that.\n")
    print("| Without | Real frames a second | Times as long |\n| --- | --- | --- |")
    for name, times in seconds.items():
        rates = spread([real.real_frames / taken for taken in times], ",.0f")
        print(f"| {name} | {rates} | {spread(ratios(times, whole), '.2f')} |")


if __name__ == "__main__":
    main()
