"""Measuring a device's peak FLOPs, and tracing steps with torch's profiler."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from fastspeech.engine.run_dir import TRACE_NAME
from fastspeech.ops.matmul import bmm
from fastspeech.utils import Precision

log = logging.getLogger(__name__)

_SKIPPED_STEPS = 3
_MATMUL_SIZES = {"cpu": 1024, "cuda": 8192}


def measure_peak_flops(precision: Precision, device: torch.device) -> float:
    """Measure the device's peak FLOPs a second, on a large matrix product in the run's dtype."""
    size, synchronize = _MATMUL_SIZES[device.type], getattr(torch, device.type).synchronize
    dtype = precision.autocast or (torch.float32 if device.type == "cpu" else precision.weights)
    generator = torch.Generator(device).manual_seed(0)  # a GPU multiplies zeros faster
    x = torch.randn(1, size, size, dtype=dtype, device=device, generator=generator)
    seconds = []
    with precision.arithmetic():
        for _ in range(6):
            synchronize(device)
            start = time.perf_counter()
            bmm(x, x)
            synchronize(device)
            seconds.append(time.perf_counter() - start)
            if sum(seconds) > 2:  # as in a type that the device only emulates
                break
    return 2 * size**3 / min(seconds)


@contextmanager
def profiling(run_dir: Path, steps: int) -> Iterator[Callable[[], None]]:
    """Trace a few of the next `steps` steps, if any. Yield a function to call after each step."""
    if not steps:
        yield lambda: None
        return
    path, skipped = run_dir / TRACE_NAME, min(_SKIPPED_STEPS, steps - 1)

    def save(profiler: torch.profiler.profile) -> None:
        profiler.export_chrome_trace(str(path))
        log.info(f"Wrote {path}. Open it in Perfetto or chrome://tracing.")

    schedule = torch.profiler.schedule(wait=0, warmup=skipped, active=5, repeat=1)
    with torch.profiler.profile(schedule=schedule, on_trace_ready=save) as profiler:
        yield profiler.step
