"""The losses of training runs from one seed in several precision modes, as a table and a plot.

python -m benchmarks.quality.convergence CORPUS --modes fp32 fp16_master bf16_master bf16_amp
python -m benchmarks.quality.convergence CORPUS --model base --steps 1500 --first 200

A run that is already in --out is resumed, or read if it is finished. bf16_amp runs even on a CPU
that has no bf16 units, where it is slow. The widest gap is the largest relative difference between
a logged training loss and the first mode's at the same step.
"""

import argparse
import signal
from pathlib import Path
from statistics import mean
from typing import Any
from unittest.mock import patch

from matplotlib.figure import Figure

from benchmarks.helpers.processes import read_metrics
from benchmarks.helpers.reporting import parser_for, print_header, print_row
from fastspeech import modes
from fastspeech.config import DataConfig, ModelConfig, ScheduleConfig, TrainConfig, preset
from fastspeech.training import train
from fastspeech.utils import capability

Metrics = list[dict[str, Any]]


def run(mode: str, arguments: argparse.Namespace) -> Metrics:
    """Train in one mode, and return the lines of the run's metrics."""
    run_dir, first = arguments.out / f"{arguments.model}-{mode}-{arguments.seed}", arguments.first
    config = TrainConfig(
        data=DataConfig(path=arguments.corpus),
        init_from=None,
        model=ModelConfig(**preset("model", arguments.model)),
        precision=modes.named(mode),
        train=ScheduleConfig(
            max_steps=arguments.steps,
            checkpoint_every=arguments.validate_every,
            log_every=arguments.log_every,
        ),
        seed=arguments.seed,
        run_dir=run_dir,
    )

    def is_enough(line: dict[str, Any]) -> bool:
        return first is not None and line["step"] >= first

    def stop_if_enough(line: dict[str, float]) -> None:
        if is_enough(line):
            signal.raise_signal(signal.SIGUSR1)

    if not any(map(is_enough, read_metrics(run_dir))):
        with patch.object(capability, "cpu_has_bf16_units", return_value=True):
            outcome = train(config, on_metrics=stop_if_enough)
        if not (outcome.finished or is_enough({"step": outcome.step})):
            raise SystemExit(f"{mode} stopped at step {outcome.step}. Run this again to go on.")
    return [line for line in read_metrics(run_dir) if first is None or line["step"] <= first]


def plot(runs: dict[str, Metrics], path: Path) -> None:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    titles = {"loss": "Training loss", "val_loss": "Validation loss"}
    for axes, (key, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        for mode, lines in runs.items():
            points = [(line["step"], line[key]) for line in lines if key in line]
            axes.plot(*zip(*points, strict=True), label=mode, linewidth=1.2)
        axes.set(title=title, xlabel="Step")
        axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=100)


def _row(mode: str, lines: Metrics, reference: Metrics) -> list[str]:
    gaps = [
        abs(line["loss"] / other["loss"] - 1) for line, other in zip(lines, reference, strict=True)
    ]
    ours, theirs = (
        [line["val_loss"] for line in each if "val_loss" in line][-1] for each in (lines, reference)
    )
    last = lines[-1]
    return [
        mode,
        f"{mean(line['loss'] for line in lines[-5:]):.4f}",
        f"{max(gaps):.2%}",
        f"{ours:.4f}",
        f"{ours / theirs - 1:+.1%}",
        f"{last['skipped_steps']} of {last['step']:,}",
    ]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/convergence"))
    parser.add_argument("--modes", nargs="+", default=["fp32", "fp16_master"])
    parser.add_argument("--model", default="small")
    parser.add_argument("--steps", type=int, help="as train.max_steps")
    parser.add_argument("--first", type=int, help="stop after this many of those steps")
    parser.add_argument("--seed", type=int, default=TrainConfig.seed)
    parser.add_argument("--log-every", type=int, default=20)
    parser.add_argument("--validate-every", type=int, default=100)
    arguments = parser.parse_args()

    runs = {mode: run(mode, arguments) for mode in arguments.modes}
    plot(runs, arguments.out / "convergence.png")
    first = arguments.modes[0]
    print_header("Mode", "Loss", "Widest gap", "Validation loss", f"Against {first}", "Skipped")
    for mode, lines in runs.items():
        print_row(*_row(mode, lines, runs[first]))


if __name__ == "__main__":
    main()
