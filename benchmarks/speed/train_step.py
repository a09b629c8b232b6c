"""A whole training step of `base`, beside ESPnet's FastSpeech2.

pip install --no-deps espnet typeguard
python -m benchmarks.speed.train_step LENGTHS.tsv

The table of lengths has the columns `samples` (at 22,050 Hz) and `phones`.

The published figures take 16 clips from the lengths of all 13,100 in LJSpeech: 9,607 real frames,
or 13,840 when padded. A step is batching, both passes, clipping and the update. ESPnet is version
202511. These results add to those in docs/performance.md, and are from the same Zen 3 and Zen 4:

                        Real frames a second      Peak memory on the Zen 4
    ESPnet, Zen 3         405 (374 to 423)
    fp32, Zen 3         1,857 (1,725 to 1,887)
    ESPnet, Zen 4         333 (311 to 388)        7.1 GB
    fp32, Zen 4         1,696 (1,603 to 1,935)    2.5 GB
    bf16_amp, Zen 4     2,459                     2.1 GB

In fp32 the goals were 5 times ESPnet with AVX2 and 6 with AVX-512. Both are missed, by about a
tenth. The step is bound by multiplication: a large product runs at 159 GFLOP/s on the Zen 3, and
the step, counting only the products that it really makes, at 89% to 91% of that.

With `--contenders fp32 fp32_stock_allocator`, the step keeps 91% (88% to 93%) of its speed.
With `--contenders fp32 fp16_master bf16_master`, the speeds against fp32 are:

                   base                   --model small --clips 3 --rounds 30
    fp16_master    1.01 (1.00 to 1.06)    0.99 (0.69 to 1.26)
    bf16_master    1.01 (1.00 to 1.07)    0.98 (0.91 to 1.46)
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

import torch

from benchmarks.helpers import contenders
from benchmarks.helpers.reporting import describe, parser_for, peak_bytes, spread
from benchmarks.helpers.timing import in_turns, ratios
from fastspeech.ops.device import keep_freed_memory

CONTENDERS: dict[str, Callable[..., contenders.Contender]] = {
    "espnet": contenders.espnet,
    "espnet_our_allocator": contenders.espnet,
    "padded": contenders.plain,
    "fp32": contenders.ours,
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
    """Build a contender and warm it up. Returns its parameter count."""
    global _contender
    if name not in _STOCK_ALLOCATOR:
        keep_freed_memory()
    clips = contenders.draw_clips(arguments.lengths, arguments.clips, arguments.seed)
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
    return peak_bytes(resource.getrusage(resource.RUSAGE_SELF)) / 1e9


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
        default=["espnet", "espnet_our_allocator", "fp32", "auto"],
        help="ratios are to the first",
    )
    arguments = parser.parse_args()
    names = arguments.contenders

    sizes = [
        len(c.mel)
        for c in contenders.draw_clips(arguments.lengths, arguments.clips, arguments.seed)
    ]
    frames = sum(sizes)
    print(
        f"{len(sizes)} clips, {frames:,} real frames ({max(sizes) * len(sizes):,} when padded); "
        f"{describe(arguments.device)}"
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

        seconds = in_turns({name: partial(timed, name) for name in names}, arguments.rounds)
        memory = {
            name: workers[name].submit(_peak_gigabytes, arguments.device).result() for name in names
        }

    print(f"Median (least to most) of {arguments.rounds} rounds:\n")
    print(f"| Step | Parameters | Real frames a second | Ratio to {names[0]} | Peak memory |")
    print("| --- | --- | --- | --- | --- |")
    for name in names:
        rates = spread([frames / taken for taken in seconds[name]], ",.0f")
        speeds = ratios(seconds[names[0]], seconds[name])
        print(
            f"| {name} | {parameters[name] / 1e6:.1f} M | {rates} | {spread(speeds, '.2f')} "
            f"| {memory[name]:.1f} GB |"
        )
    if _SAME_ALLOCATOR in names[1:]:
        print(f"\nRatios to {_SAME_ALLOCATOR}:")
        for name in [name for name in names if name not in (*_STOCK_ALLOCATOR, _SAME_ALLOCATOR)]:
            print(f"{name}: {spread(ratios(seconds[_SAME_ALLOCATOR], seconds[name]), '.2f')}")


if __name__ == "__main__":
    main()
