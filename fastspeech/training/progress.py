"""A run's numbers as it goes: means and rates for the progress bar and the logs."""

import operator
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from fastspeech.model import Batch, Losses
from fastspeech.training.learner import Learner
from fastspeech.training.logs import Logs
from fastspeech.training.speed import FlopCount, product_rate
from fastspeech.training.validation import Validation
from fastspeech.voice import VoiceFile

_TAGS = {
    "lr": "optimizer/lr",
    "loss_scale": "optimizer/loss_scale",
    "skipped_steps": "optimizer/skipped_steps",
    "underflow": "optimizer/worst_underflow",
    "frames_per_second": "speed/frames_per_second",
    "share_of_peak": "speed/share_of_peak",
    "data_wait": "speed/data_wait",
}
_SPEED = "{frames_per_second:,.0f} frames/s, {share_of_peak:.0%} of peak, {data_wait:.0%} wait"


class Progress:
    def __init__(
        self,
        run_dir: Path,
        voice: VoiceFile,
        learner: Learner,
        step: int,
        max_steps: int,
        submit: Callable[[Callable[[], None]], None] = operator.call,
    ) -> None:
        """`submit` is given each job of writing, to do now or later."""
        self.logs, self._submit = Logs(run_dir, voice, step), submit
        self._learner, self._count_flops = learner, FlopCount(learner)
        self._peak = product_rate(learner)
        self._bar = tqdm(desc="Training", initial=step, total=max_steps, unit="step", mininterval=1)
        self._losses: list[Tensor] = []
        self._totals: defaultdict[str, float] = defaultdict(float)
        self._since = time.perf_counter()

    def record(self, batch: Batch, losses: Tensor, waited: float) -> None:
        """A step, with the first of its batches."""
        self._losses.append(losses)
        self._bar.update()
        self.record_more(batch.real_frames, batch, waited)

    def record_more(self, frames: int, batch: Batch | None = None, waited: float = 0.0) -> None:
        """More of that step: another batch, or the frames of the other processes."""
        self._totals["frames"] += frames
        self._totals["flops"] += self._count_flops(batch) if batch else 0
        self._totals["waited"] += waited

    def log(
        self,
        step: int,
        validation: Validation | None = None,
        underflow: Mapping[str, float] | None = None,
    ) -> None:
        report = self.report(step, validation.losses if validation else None, underflow)
        self._submit(partial(self.logs.write, step, *report))
        if validation:
            self._submit(partial(self.logs.show, step, validation))

    def report(
        self,
        step: int,
        validation: Mapping[str, float] | None = None,
        underflow: Mapping[str, float] | None = None,
    ) -> tuple[dict[str, float], dict[str, float]]:
        """The means since the last call, by their keys in `metrics.jsonl` and in TensorBoard.

        Speed is by the clock, all overheads included.
        """
        means = torch.stack(self._losses).mean(dim=0).tolist()
        learner, now = self._learner, time.perf_counter()
        rates = {name: total / (now - self._since) for name, total in self._totals.items()}
        self._losses, self._totals, self._since = [], defaultdict(float), now
        scalars = {
            "lr": float(learner.lr),
            "loss_scale": float(learner.optimizer.scale.value),
            "skipped_steps": step - int(learner.optimizer.applied_steps),
            "frames_per_second": rates["frames"],
            "share_of_peak": rates["flops"] / self._peak,
            "data_wait": rates["waited"],
        }
        if underflow:
            scalars["underflow"] = max(underflow.values())
        self._bar.set_postfix_str(f"loss {means[0]:.3f}, {_SPEED.format(**scalars)}", refresh=False)

        line = {}
        tags = {_TAGS[name]: value for name, value in scalars.items()}
        tags |= {f"underflow/{layer}": share for layer, share in (underflow or {}).items()}
        training = dict(zip(Losses._fields, means, strict=True))
        for split, prefix, losses in (("train", "", training), ("validation", "val_", validation)):
            for name, value in (losses or {}).items():
                key = "loss" if name == "total" else f"{name}_loss"
                line[prefix + key] = tags[f"{split}/{key}"] = value
        return line | scalars, tags

    def close(self) -> None:
        self._bar.close()
