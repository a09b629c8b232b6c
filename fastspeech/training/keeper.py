"""What the leader does between steps: watching, logging, validating and saving."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

from torch import Tensor

from fastspeech.training.checkpoints import Checkpoint
from fastspeech.training.dataset import Dataset
from fastspeech.training.feed import Delivery
from fastspeech.training.health import DivergenceWatch, measure_underflow
from fastspeech.training.learner import Learner
from fastspeech.training.logs import Logs
from fastspeech.training.progress import Progress
from fastspeech.training.validation import validate
from fastspeech.training.writer import Writer


def _on_host(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Copies, which the next step cannot change while they are written."""
    return {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}


class Keeper:
    """Leaving the block waits until everything is on the disk."""

    def __init__(
        self, run_dir: Path, start: Checkpoint, learner: Learner, data: tuple[Dataset, Dataset]
    ) -> None:
        self._run_dir, self._start, self._learner = run_dir, start, learner
        self._training, self._held_out = data
        self._watch = DivergenceWatch(learner, self._training)
        self._logs = Logs(run_dir, start.voice, start.cursor.step)
        self._writer = Writer(run_dir)
        self._progress = Progress(learner, start.cursor.step, start.recipe.max_steps)

    def __enter__(self) -> Self:
        self._writer.__enter__()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._progress.close()
        self._writer.__exit__(kind)

    def after_step(self, parts: Sequence[Delivery], losses: Tensor, last: bool) -> None:
        recipe, step, plan = self._start.recipe, parts[0].cursor.step, parts[0].plan
        frames = sum(self._training.lengths[clip] for clips in plan for clip in clips)
        self._progress.record(parts, losses, frames)
        self._watch.record(*plan)
        self._writer.check()
        if last or step % recipe.checkpoint_every == 0:
            self._watch.check(step)
            self._save(parts[0])
        elif step % recipe.log_every == 0:
            self._writer.submit(partial(self._logs.write, step, *self._progress.report(step)))
            self._watch.check(step)

    def _save(self, part: Delivery) -> None:
        start, learner, step = self._start, self._learner, part.cursor.step
        validation = validate(learner, self._held_out, start.recipe.batch_frames)
        loss = validation.losses["total"]
        self._watch.check_before_saving(step, loss)
        self._writer.wait()  # so that a slow disk cannot fill the memory with checkpoints
        checkpoint = replace(
            start,
            voice=replace(start.voice, weights=_on_host(learner.weights())),
            cursor=part.cursor,
            state=_on_host(learner.state_dict()),
            validation_loss=loss if math.isfinite(loss) else None,
        )
        underflow = measure_underflow(learner, checkpoint.voice, self._training, part.clips)
        report = self._progress.report(step, validation.losses, underflow)
        self._writer.submit(partial(self._logs.write, step, *report))
        self._writer.submit(partial(checkpoint.save, self._run_dir))
        self._writer.submit(partial(self._logs.show, step, validation))
