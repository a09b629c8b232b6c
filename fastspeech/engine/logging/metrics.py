"""Mean losses, optimizer status and throughput, for the progress bar and the loggers."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping

import torch
from torch import Tensor
from tqdm import tqdm

from fastspeech.engine.loader import Step
from fastspeech.engine.logging.profiling import measure_peak_flops
from fastspeech.engine.task import Tensors
from fastspeech.engine.trainer import Trainer


class StepMetrics:
    """One step's metrics: `line` by their keys in `metrics.jsonl`, `tags` by TensorBoard's tags."""

    def __init__(self, step: int) -> None:
        self.step = step
        self.line: dict[str, float] = {"step": step}
        self.tags: dict[str, float] = {}

    def add(self, section: str, values: Mapping[str, float], prefix: str = "") -> None:
        """Add each value under the key `<prefix><name>` and the tag `<section>/<name>`."""
        for name, value in values.items():
            self.line[prefix + name] = self.tags[f"{section}/{name}"] = value

    def add_underflow(self, shares: Mapping[str, float]) -> None:
        """Add the worst share of underflowed gradients, and each layer's share for TensorBoard."""
        if shares:
            self.line["underflow"] = self.tags["optimizer/worst_underflow"] = max(shares.values())
            self.tags |= {f"underflow/{layer}": share for layer, share in shares.items()}


class MetricsAccumulator:
    """The losses and work since the last report, and the progress bar that shows them.

    The first phase's metrics have plain names. A later phase's begin with that phase's name.
    """

    def __init__(self, trainer: Trainer, step: int, max_steps: int) -> None:
        self._trainer = trainer
        self._peak_flops = measure_peak_flops(trainer.precision, trainer.device)
        self._bar = tqdm(desc="Training", initial=step, total=max_steps, unit="step", mininterval=1)
        self._losses = defaultdict[str, list[Tensor]](list)
        self._work = Counter[str]()
        self._waited = 0.0
        self._since = time.perf_counter()

    def record(self, step: Step, losses: list[Tensors]) -> None:
        """Add a step's losses and work. The losses stay on the device until `report`."""
        for prefix, found in zip(self._prefixes(), losses, strict=True):
            for key, value in found.items():
                self._losses[prefix + key].append(value)
        self._work.update(self._trainer.task.work(step.batches, step.plan))
        self._waited += step.waited
        self._bar.update()

    def report(self, step: int) -> StepMetrics:
        """Return the means since the last call, and reset. Throughput is by wall-clock time."""
        report = StepMetrics(step)
        means = torch.stack([torch.stack(each).float().mean() for each in self._losses.values()])
        report.add("train", dict(zip(self._losses, means.tolist(), strict=True)))
        self._losses.clear()
        for prefix, phase in zip(self._prefixes(), self._trainer.phases, strict=True):
            report.add("optimizer", {prefix + key: v for key, v in phase.status(step).items()})

        now, shown = time.perf_counter(), [f"loss {report.line['loss']:.3f}"]
        elapsed = now - self._since
        for name, amount in self._work.items():
            rate = amount / elapsed
            if name == "flops":
                report.add("speed", {"share_of_peak": rate / self._peak_flops})
                shown.append(f"{rate / self._peak_flops:.0%} of peak")
            else:
                report.add("speed", {f"{name}_per_second": rate})
                shown.append(f"{rate:,.0f} {name}/s")
        report.add("speed", {"data_wait": self._waited / elapsed})
        shown.append(f"{report.line['data_wait']:.0%} wait")
        self._bar.set_postfix_str(", ".join(shown), refresh=False)
        self._work, self._waited, self._since = Counter(), 0.0, now
        return report

    def _prefixes(self) -> list[str]:
        return ["", *(f"{phase.name}_" for phase in self._trainer.phases[1:])]

    def close(self) -> None:
        self._bar.close()
