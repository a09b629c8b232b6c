"""The speed and memory of a training step of the mel model, beside ESPnet's FastSpeech2.

pip install --no-deps espnet typeguard
python -m benchmarks.speed.train_step LENGTHS.tsv
python -m benchmarks.speed.train_step LENGTHS.tsv --contenders fp32 fp16_master bf16_master

The clips have random features, and lengths drawn from a table with the columns `samples` (at
22,050 Hz) and `phones`. A step is collating, both passes, clipping and the update. Each contender
has a process of its own, and they take turns. Padding is not counted in frames a second.
"""

import argparse
import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import torch

from benchmarks.helpers import contenders
from benchmarks.helpers.model import draw_clips
from benchmarks.helpers.processes import MAXRSS_BYTES
from benchmarks.helpers.reporting import (
    describe_machine,
    median_and_range,
    parser_for,
    print_header,
    print_row,
)
from benchmarks.helpers.timing import interleave, ratios
from fastspeech.common.allocator import keep_freed_memory

CONTENDERS: dict[str, Callable[..., contenders.Contender]] = {
    "espnet": contenders.espnet,
    "espnet_our_allocator": contenders.espnet,
    "padded": contenders.padded,
    "fp32": contenders.ours,
    "fp32_default_head": partial(contenders.ours, output="source_filter"),
    "fp32_stock_allocator": contenders.ours,
    "fp32_torch_products": partial(contenders.ours, products="torch"),
    "auto": partial(contenders.ours, precision="auto"),
    "bf16_amp": partial(contenders.ours, precision="bf16_amp"),
    "bf16_amp_torch_products": partial(contenders.ours, precision="bf16_amp", products="torch"),
    "fp16_master": partial(contenders.ours, precision="fp16_master"),
    "bf16_master": partial(contenders.ours, precision="bf16_master"),
    "bf16_master_compiled": partial(contenders.ours, precision="bf16_master", compile=True),
    "reference": partial(contenders.ours, kernels="reference"),
}
_STOCK_ALLOCATOR = ("espnet", "padded", "fp32_stock_allocator")
_SAME_ALLOCATOR = "espnet_our_allocator"
_GPU_STEPS_A_ROUND = 20
_contender: contenders.Contender  # of this worker process


def _start(name: str, arguments: argparse.Namespace) -> int:
    """Build a contender and warm it up. Return its number of parameters."""
    global _contender
    if name not in _STOCK_ALLOCATOR:
        keep_freed_memory()
    clips = draw_clips(arguments.lengths, arguments.clips, arguments.seed)
    size = {} if name.startswith("espnet") else {"model": arguments.model}
    _contender = CONTENDERS[name](clips, arguments.device, **size)
    _timed_step(arguments.device)
    return sum(parameter.numel() for parameter in _contender.model.parameters())


def _timed_step(device: torch.device) -> float:
    start, count = time.perf_counter(), _GPU_STEPS_A_ROUND if device.type == "cuda" else 1
    if not torch.stack([_contender.step() for _ in range(count)]).isfinite().all():  # this waits
        raise RuntimeError("The loss is not finite.")
    seconds = (time.perf_counter() - start) / count
    _contender.check()
    return seconds


def _peak_gigabytes(device: torch.device) -> float:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MAXRSS_BYTES / 1e9


def _share_of_peak(seconds: float) -> str:
    return f"{_contender.share_of_peak(seconds):.0%}" if _contender.share_of_peak else ""


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("lengths", type=Path)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--clips", type=int, default=16)
    parser.add_argument("--seed", type=int, default=1, help="1 draws a typical share of padding")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--model", default="base", help="our size; ESPnet's stays that of base")
    parser.add_argument(
        "--contenders",
        nargs="+",
        choices=CONTENDERS,
        default=["espnet", "espnet_our_allocator", "fp32", "fp32_default_head", "auto"],
        help="ratios are to the first",
    )
    arguments = parser.parse_args()
    names = arguments.contenders

    sizes = [len(c.mel) for c in draw_clips(arguments.lengths, arguments.clips, arguments.seed)]
    frames = sum(sizes)
    print(
        f"{len(sizes)} clips, {frames:,} real frames ({max(sizes) * len(sizes):,} when padded); "
        f"{describe_machine(arguments.device)}"
    )
    # A process each, so that none inherits another's allocator settings or peak memory.
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        workers = {name: stack.enter_context(ProcessPoolExecutor(1, spawn)) for name in names}
        parameters = {
            name: workers[name].submit(_start, name, arguments).result() for name in names
        }

        def timed(name: str) -> float:
            return workers[name].submit(_timed_step, arguments.device).result()

        seconds = interleave({name: partial(timed, name) for name in names}, arguments.rounds)
        shares = {
            name: workers[name].submit(_share_of_peak, median(seconds[name])).result()
            for name in names
            if name.startswith("fp32") and arguments.device.type == "cpu"
        }
        memory = {
            name: workers[name].submit(_peak_gigabytes, arguments.device).result() for name in names
        }

    print(f"Median (range) of {arguments.rounds} rounds:\n")
    print_header(
        "Step",
        "Parameters",
        "Frames a second",
        f"Ratio to {names[0]}",
        "Peak memory",
        "Of one large product's speed",
    )
    for name in names:
        rates = median_and_range([frames / taken for taken in seconds[name]], ",.0f")
        ratio = median_and_range(ratios(seconds[names[0]], seconds[name]), ".2f")
        print_row(
            name,
            f"{parameters[name] / 1e6:.1f} M",
            rates,
            ratio,
            f"{memory[name]:.1f} GB",
            shares.get(name, ""),
        )
    if _SAME_ALLOCATOR in names[1:]:
        print(f"\nRatios to {_SAME_ALLOCATOR}:")
        for name in [name for name in names if name not in (*_STOCK_ALLOCATOR, _SAME_ALLOCATOR)]:
            speeds = ratios(seconds[_SAME_ALLOCATOR], seconds[name])
            print(f"{name}: {median_and_range(speeds, '.2f')}")


if __name__ == "__main__":
    main()
