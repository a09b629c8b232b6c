"""What the leader does between steps: watching, logging, validating and saving."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from fastspeech.training.checkpoints import Checkpoint
from fastspeech.training.dataset import Dataset
from fastspeech.training.feed import Delivery
from fastspeech.training.health import DivergenceWatch, measure_underflow
from fastspeech.training.hearing import Hearing
from fastspeech.training.learner import Learner
from fastspeech.training.progress import Progress
from fastspeech.training.validation import validate
from fastspeech.training.writer import Writer

log = logging.getLogger(__name__)


def _on_host(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Copies, which the next step cannot change while they are written."""
    return {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}


class Keeper:
    """Leaving the block waits until everything is on the disk."""

    def __init__(
        self,
        run_dir: Path,
        start: Checkpoint,
        learner: Learner,
        data: tuple[Dataset, Dataset],
        wer_sentences: Path | None,
    ) -> None:
        self._hearing = Hearing(wer_sentences, start.voice.language) if wer_sentences else None
        self._run_dir, self._start, self._learner = run_dir, start, learner
        self._training, self._held_out = data
        self._watch = DivergenceWatch(learner, self._training)
        self._writer, steps = Writer(run_dir), (start.cursor.step, start.recipe.max_steps)
        self._progress = Progress(run_dir, start.voice, learner, *steps, self._writer.submit)

    def __enter__(self) -> Self:
        self._writer.__enter__()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            self._progress.close()
        finally:
            self._writer.__exit__(kind)

    def after_step(self, parts: Sequence[Delivery], losses: Tensor, last: bool) -> None:
        recipe, step, plan = self._start.recipe, parts[0].cursor.step, parts[0].plan
        self._progress.record(parts[0].batch, losses, parts[0].waited)
        for part in parts[1:]:
            self._progress.record_more(part.batch.real_frames, part.batch, part.waited)
        others = plan[len(parts) :]  # the leader's batches come first
        self._progress.record_more(
            sum(self._training.lengths[c] for clips in others for c in clips)
        )
        self._watch.record(*plan)
        self._writer.check()
        if last or step % recipe.checkpoint_every == 0:
            self._watch.check(step)
            self._save(parts[0], hurry=last and step < recipe.max_steps)
        elif step % recipe.log_every == 0:
            self._progress.log(step)
            self._watch.check(step)

    def _save(self, part: Delivery, hurry: bool) -> None:
        """A job that is told to stop may have only seconds left, so `hurry` leaves out extras."""
        start, learner, step = self._start, self._learner, part.cursor.step
        validation = validate(learner, self._held_out, start.recipe.batch_frames)
        loss = validation.losses["total"]
        self._watch.check_before_saving(step, loss)
        if hurry and self._hearing:
            self._hearing.cancel()
        self._writer.wait()  # so that a slow disk cannot fill the memory with checkpoints
        checkpoint = replace(
            start,
            voice=replace(start.voice, weights=_on_host(learner.voice_weights())),
            cursor=part.cursor,
            state=_on_host(learner.state_dict()),
            validation_loss=loss if math.isfinite(loss) else None,
        )
        underflow = None if hurry else self._underflow(part.clips)
        report = self._progress.report(step, validation.losses, underflow)
        write_logs = partial(self._progress.logs.write, step, *report)
        save = partial(checkpoint.save, self._run_dir)
        jobs: list[Callable[[], None]] = [write_logs, save]
        if self._hearing:  # the logs wait for its result, and the checkpoint must not
            jobs = [save, partial(self._hearing.add_to, checkpoint.voice, *report), write_logs]
        jobs.append(partial(self._progress.logs.show, step, validation))
        for job in jobs:
            self._writer.submit(job)

    def _underflow(self, clips: Sequence[int]) -> dict[str, float]:
        latest = replace(self._start.voice, weights=self._learner.weights())
        try:
            return measure_underflow(self._learner, latest, self._training, clips)
        except torch.OutOfMemoryError:  # a graph keeps its memory to itself
            log.warning("There is no memory to spare for measuring underflow.")
            return {}
