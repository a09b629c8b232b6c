"""The help, tables and figures that the benchmarks print."""

import argparse
import platform
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch


def parser_for(docstring: str | None) -> argparse.ArgumentParser:
    """Return a parser whose help shows a module's docstring with its line breaks."""
    return argparse.ArgumentParser(
        description=docstring, formatter_class=argparse.RawTextHelpFormatter
    )


def median_and_range(values: Sequence[float], form: str) -> str:
    """Format values as "median (least to most)", each with the format specification `form`."""
    return f"{median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def print_header(*columns: str) -> None:
    """Start a Markdown table."""
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def describe_machine(device: "torch.device") -> str:
    """Name the version of torch and the processor or GPU."""
    import torch  # here, since it would add to the memory that some benchmarks measure

    if device.type == "cuda":
        return f"torch {torch.__version__}, {torch.cuda.get_device_name(device)}"
    vectors = torch.backends.cpu.get_cpu_capability()
    return (
        f"torch {torch.__version__}, {_processor()}, {torch.get_num_threads()} threads, {vectors}"
    )


def _processor() -> str:
    """Name the CPU, with its family and model, since a virtual machine may give only a maker."""
    path = Path("/proc/cpuinfo")
    facts = dict(re.findall(r"(?m)^(.+?)\s*: (.*)$", path.read_text())) if path.exists() else {}
    if "model name" not in facts:
        return platform.processor() or platform.machine()
    return f"{facts['model name']} (family {facts.get('cpu family')}, model {facts.get('model')})"
