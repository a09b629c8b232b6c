"""What rank 0 does between steps: divergence checks, logging, validation and checkpointing."""

import logging
import math
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, Protocol

import torch

from fastspeech.common.tensor_file import TensorFile
from fastspeech.engine.checkpointing import Checkpoint, Checkpoints, host_copier
from fastspeech.engine.divergence import DivergenceDetector
from fastspeech.engine.loader import Loader, Step
from fastspeech.engine.logging.metrics import MetricsAccumulator, StepMetrics
from fastspeech.engine.state import Stateful
from fastspeech.engine.task import Batch, Media, Tensors, Validation
from fastspeech.engine.trainer import Trainer
from fastspeech.engine.worker_thread import WorkerThread
from fastspeech.errors import TrainingError
from fastspeech.ops.record import map_tensors

log = logging.getLogger(__name__)

MetricsCallback = Callable[[dict[str, float]], object]


class Logger(Protocol):
    """A destination for metrics, and for validation's audio and pictures."""

    def log_metrics(self, metrics: StepMetrics) -> None: ...

    def log_media(self, step: int, media: Media) -> None: ...


def state_parts(trainer: Trainer, loader: Loader) -> dict[str, Stateful]:
    """Return every part of a run's state, by its name in a checkpoint."""
    return {**trainer.parts(), "cursor": loader, "task": trainer.task}


class RankZeroCallbacks:
    """The calls that the training loop makes on rank 0 after a step.

    A thread writes the logs and checkpoints, in order, while training goes on.
    """

    def __init__(
        self,
        trainer: Trainer,
        loader: Loader,
        checkpoints: Checkpoints,
        settings: Mapping[str, Any],
        loggers: Sequence[Logger],
        on_metrics: MetricsCallback | None,
    ) -> None:
        self._trainer, self._loader, self._checkpoints = trainer, loader, checkpoints
        self._settings, self._loggers, self._on_metrics = settings, loggers, on_metrics
        self._detector_of = {p: DivergenceDetector(trainer, p, loader) for p in trainer.all_phases}
        self._scorer = trainer.task.scorer()
        self._stopping = threading.Event()  # asks the scorer to give up
        self._writer = WorkerThread()
        self._written = deque[StepMetrics]()  # logged, and not yet passed to `on_metrics`

    @property
    def _detectors(self) -> list[DivergenceDetector]:
        return [self._detector_of[phase] for phase in self._trainer.phases]

    @contextmanager
    def running(self, max_steps: int) -> Iterator[None]:
        """Run the writer and the progress bar. Leaving the block waits until all is on the disk."""
        self._max_steps = max_steps
        self._accumulator = MetricsAccumulator(self._trainer, self._loader.cursor.step, max_steps)
        with self._writer, closing(self._accumulator):
            yield
        self._poll_writer()

    def record(self, step: Step, losses: list[Tensors]) -> None:
        """Accumulate a step's losses and counters, without waiting for the device."""
        self._accumulator.record(step, losses)
        for detector in self._detectors:
            detector.record(step.start)
        self._poll_writer()

    def log(self, step: Step) -> None:
        """Log the means since the last report, and check for divergence."""
        self._writer.submit(partial(self._log_metrics, self._accumulator.report(step.number)))
        for detector in self._detectors:
            detector.check(step.number)

    def checkpoint(self, step: Step, stopping: bool) -> None:
        """Validate, then queue a checkpoint and its metrics for writing.

        A job that is `stopping` may have only seconds left, so it skips underflow and slow scores.
        """
        validation = self._validate(step.number)
        if stopping:
            self._stopping.set()
        self._writer.wait()  # so that a slow disk cannot fill the memory with checkpoints
        self._poll_writer()
        rating = validation.losses.get(validation.best_by, math.nan)
        rating *= 1 + validation.handicap * (1 - step.number / self._max_steps)
        checkpoint = self._snapshot(step.number, rating)
        underflow = {} if stopping else self._underflow(step)
        metrics = self._accumulator.report(step.number)
        metrics.add("validation", validation.losses, "val_")
        metrics.add_underflow(underflow)

        submit = self._writer.submit
        if self._scorer:  # the metrics wait for the scores, and the checkpoint must not
            submit(partial(self._checkpoints.save, checkpoint))
            submit(partial(self._add_scores, checkpoint.artifact, metrics))
            submit(partial(self._log_metrics, metrics))
        else:
            submit(partial(self._log_metrics, metrics))
            submit(partial(self._checkpoints.save, checkpoint))
        submit(partial(self._log_media, step.number, validation))

    def _validate(self, step: int) -> Validation:
        trainer = self._trainer
        for detector in self._detectors:
            detector.check(step)
        with trainer.evaluating(), trainer.precision.forward(trainer.device), torch.no_grad():
            validation = trainer.task.validate()
        for detector in self._detectors:
            detector.check_before_saving(step, validation.losses.get("loss"))
        return validation

    def _snapshot(self, step: int, loss: float) -> Checkpoint:
        """Copy the run's state to the host, as a checkpoint that later steps cannot change."""
        parts, copy = state_parts(self._trainer, self._loader), host_copier()
        state = {name: map_tensors(copy, part.state_dict()) for name, part in parts.items()}
        artifact = self._trainer.task.artifact(map_tensors(copy, self._trainer.averaged_weights()))
        known = loss if math.isfinite(loss) else None
        return Checkpoint(step, self._settings, state, artifact, known)

    def _underflow(self, step: Step) -> Mapping[str, float]:
        """Return each layer's share of underflowed gradients, or nothing in an fp32 mode."""
        trainer = self._trainer
        if not trainer.precision.uses_half:
            return {}

        def gradients(batch: Batch) -> Tensors:
            found, parameters = Tensors(), dict(trainer.model.named_parameters())
            with trainer.evaluating(), trainer.precision.arithmetic():  # eval mode has no dropout
                for phase in trainer.phases:
                    own = {name: parameters[name] for name in phase.masters}
                    loss = trainer.scaled_loss(phase, batch)
                    grads = torch.autograd.grad(loss, [*own.values()], materialize_grads=True)
                    found |= zip(own, grads, strict=True)
            return found

        try:
            return trainer.task.underflow(step.plan[0], trainer.weights.state_dict(), gradients)
        except torch.OutOfMemoryError:  # a CUDA graph does not share its memory pool
            log.warning("There is no memory to spare for measuring underflow.")
            return {}

    def _poll_writer(self) -> None:
        """Raise any failure of the writer, so no run trains unsaved. Pass new metrics on."""
        if isinstance(failure := self._writer.failure, OSError):
            raise TrainingError(
                f"Cannot write to {self._checkpoints.artifact_path.parent}: "
                f"{failure.strerror or failure}.\n"
                "The last whole checkpoint is kept. Free some space, or put the disk right."
            ) from failure
        if failure:
            raise failure
        while self._written:
            metrics = self._written.popleft()
            if self._on_metrics:  # in the caller's own thread, between two steps
                self._on_metrics(dict(metrics.line))

    # The rest runs in the writer's thread.

    def _log_metrics(self, metrics: StepMetrics) -> None:
        for logger in self._loggers:
            logger.log_metrics(metrics)
        self._written.append(metrics)

    def _log_media(self, step: int, validation: Validation) -> None:
        if media := validation.media():
            for logger in self._loggers:
                logger.log_media(step, media)

    def _add_scores(self, artifact: TensorFile, metrics: StepMetrics) -> None:
        if self._scorer:
            metrics.add("validation", self._scorer(artifact, self._stopping))
