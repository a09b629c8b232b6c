"""How the benchmarks give their help and their figures."""

import argparse
import platform
import re
import resource
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch


def parser_for(docstring: str | None) -> argparse.ArgumentParser:
    """Its help keeps the docstring's lines, which hold commands."""
    return argparse.ArgumentParser(
        description=docstring, formatter_class=argparse.RawTextHelpFormatter
    )


def spread(values: Sequence[float], form: str) -> str:
    return f"{median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def peak_bytes(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def describe(device: "torch.device") -> str:
    import torch  # here, since it would add to the memory that some benchmarks measure

    if device.type == "cuda":
        return f"torch {torch.__version__}, {torch.cuda.get_device_name(device)}"
    vectors = torch.backends.cpu.get_cpu_capability()
    return (
        f"torch {torch.__version__}, {_processor()}, {torch.get_num_threads()} threads, {vectors}"
    )


def _processor() -> str:
    """A virtual machine may give only a maker, so the family and model are there too."""
    path = Path("/proc/cpuinfo")
    facts = dict(re.findall(r"(?m)^(.+?)\s*: (.*)$", path.read_text())) if path.exists() else {}
    if "model name" not in facts:
        return platform.processor() or platform.machine()
    return f"{facts['model name']} (family {facts.get('cpu family')}, model {facts.get('model')})"
