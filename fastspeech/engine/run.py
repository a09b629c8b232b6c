"""A training run from start to end: its processes, its folder and its loop."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from fastspeech.common import files
from fastspeech.common.allocator import keep_freed_memory
from fastspeech.common.tensor_file import TensorFile
from fastspeech.engine import run_dir as run_folder
from fastspeech.engine.acceleration import accelerate
from fastspeech.engine.callbacks import Logger, MetricsCallback, RankZeroCallbacks, state_parts
from fastspeech.engine.checkpointing import Checkpoint, Checkpoints
from fastspeech.engine.cpu_threads import cpu_thread_limit
from fastspeech.engine.distributed.group import Group
from fastspeech.engine.loader import Loader
from fastspeech.engine.logging.profiling import profiling
from fastspeech.engine.logging.trackers import Tracker
from fastspeech.engine.signals import StopRequest
from fastspeech.engine.task import Task
from fastspeech.engine.trainer import Trainer
from fastspeech.errors import TrainingError
from fastspeech.ops.record import map_tensors
from fastspeech.ops.tracing import named_range
from fastspeech.utils import Precision

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loop:
    """The training loop's settings. Each is described by the config key of the same name."""

    max_steps: int
    checkpoint_every: int
    log_every: int
    seed: int = 0
    accumulate: int = 1
    compile: bool = False
    cuda_graph: bool = False
    profile: bool = False


@dataclass(frozen=True)
class Outcome:
    """How a run ended: at which step, and whether it finished or was stopped early."""

    run_dir: Path
    step: int
    finished: bool
    signal: int | None = None  # the number of the signal that stopped the run, if one did


class Run:
    """A resumable training run in one folder.

    Create it in every process, before any slow preparation, and then train:

        with Run("runs/example").on("cuda") as run:
            outcome = run.fit(task, precision, loop)
    """

    def __init__(
        self,
        run_dir: str | Path | None = None,
        max_minutes: float | None = None,
        artifact_name: str = "model.safetensors",
        migrate: Callable[[TensorFile], None] | None = None,
    ) -> None:
        self.group, self._stop = Group(), StopRequest(max_minutes)
        self.dir = files.as_path(run_dir) if run_dir else run_folder.agree_on_run_dir(self.group)
        self.checkpoints = Checkpoints(self.dir, artifact_name, migrate)
        self.checkpoint: Checkpoint | None = None
        self.device = torch.device("cpu")
        self._refuse_foreign_files()

    @property
    def step(self) -> int:
        """The step of the checkpoint that `fit` will resume from, or 0."""
        return self.checkpoint.step if self.checkpoint else 0

    @contextmanager
    def on(self, device: str | torch.device) -> Iterator[Self]:
        """Join the other processes, lock the folder and load its latest `checkpoint`.

        If `device` is a name, each process of a node takes a GPU of its own.
        """
        self.device = self.group.device(device) if isinstance(device, str) else device
        with ExitStack() as held:
            if self.device.type == "cuda":
                held.enter_context(torch.cuda.device(self.device))
            held.enter_context(self.group.connected(self.device))
            held.enter_context(self._stop)
            self.group.broadcast(lambda: held.enter_context(run_folder.claim(self.dir)))
            self.checkpoint = self.group.broadcast(self.checkpoints.latest)
            yield self

    def finished(self, max_steps: int) -> Outcome | None:
        """Return the run's outcome if its checkpoint has reached `max_steps`, or else `None`."""
        if (last := self.checkpoint) is None or last.step < max_steps:
            return None
        self.group.broadcast(lambda: self.checkpoints.finish_saving(last))
        return Outcome(self.dir, last.step, finished=True)

    def fit(
        self,
        task: Task,
        precision: Precision,
        loop: Loop,
        settings: Mapping[str, Any] | None = None,
        tracker: type[Tracker] | None = None,
        on_start: Callable[[Path], object] | None = None,
        on_metrics: MetricsCallback | None = None,
        shareable: Mapping[str, Any] | None = None,
    ) -> Outcome:
        """Train from the checkpoint, if there is one, until `max_steps` or a request to stop.

        `settings` are saved in `config.yaml`, and in each checkpoint unless `shareable` gives the
        part of them to put there. `on_start` gets the run's folder before the first step. On rank
        0, `on_metrics` gets each line of `metrics.jsonl`, between steps.
        """
        if outcome := self.finished(loop.max_steps):
            return outcome
        settings = settings or {}
        keep_freed_memory()
        if self.checkpoint is None and self.group.size > 1:  # a task need not seed its weights
            own = task.model.state_dict()
            task.model.load_state_dict(self.group.broadcast(lambda: map_tensors(Tensor.cpu, own)))
        trainer = Trainer(task, precision, self.device)
        loader = Loader(task, loop.seed, loop.accumulate, self.group.rank, self.group.size)
        trainer.connect(self.group)
        self._restore(trainer, loader)
        if self.group.leads:
            run_folder.write_config(self.dir, settings)
        if on_start:
            on_start(self.dir)

        with ExitStack() as opened:
            adjust_threads = opened.enter_context(cpu_thread_limit(self.device, task.short_steps))
            self._begin(trainer, loader, loop)
            callbacks = None
            if self.group.leads:
                loggers = self._loggers(opened, loader.cursor.step, settings, tracker)
                callbacks = RankZeroCallbacks(
                    trainer, loader, self.checkpoints, shareable or settings, loggers, on_metrics
                )
                opened.enter_context(callbacks.running(loop.max_steps))
            step = self._loop(trainer, loader, callbacks, loop, adjust_threads)
        self._stop.agreed(self.group)  # torchrun would cut the saving short if another left first
        return Outcome(self.dir, step, step >= loop.max_steps, self._stop.signal)

    def _begin(self, trainer: Trainer, loader: Loader, loop: Loop) -> None:
        """Set up the active phases and accelerate them: at the start, and when a phase joins."""
        trainer.begin(loader.cursor.step)
        graph = loop.cuda_graph and self.device.type == "cuda"
        if loop.compile or graph:
            log.info(f"Step: {accelerate(trainer, loader.peek(2), loop.compile, graph)}.")

    def _loop(
        self,
        trainer: Trainer,
        loader: Loader,
        callbacks: RankZeroCallbacks | None,
        loop: Loop,
        adjust_threads: Callable[[], None],
    ) -> int:
        """Take steps until the last one or a request to stop, and return the step reached."""
        traced = loop.max_steps - loader.cursor.step if loop.profile and callbacks else 0
        with closing(loader.steps(self.device)) as steps, profiling(self.dir, traced) as profiled:
            for step in steps:
                with named_range("step", self.device):
                    losses = trainer.step(step.batches, step.seeds, self.group)
                profiled()
                adjust_threads()
                finished = step.number >= loop.max_steps
                stopped = self._stop.agreed(self.group) and not finished
                if callbacks:
                    callbacks.record(step, losses)
                    if finished or stopped or step.number % loop.checkpoint_every == 0:
                        callbacks.checkpoint(step, stopping=stopped)
                    elif step.number % loop.log_every == 0:
                        callbacks.log(step)
                if finished or stopped:
                    break
                if any(phase.start == step.number for phase in trainer.all_phases):
                    self._begin(trainer, loader, loop)
        return loader.cursor.step

    def _restore(self, trainer: Trainer, loader: Loader) -> None:
        """Load the checkpoint, if there is one, into every part of the run's state."""
        saved, self.checkpoint = self.checkpoint, None  # its memory is free once it is loaded
        if saved is None:
            return
        for name, part in state_parts(trainer, loader).items():
            try:
                part.load_state_dict(saved.state[name])
            except (KeyError, RuntimeError) as error:
                if isinstance(error, torch.OutOfMemoryError):
                    raise
                raise TrainingError(
                    f"The checkpoint in {self.dir} does not fit this model, in its {name} "
                    f"({error}). Choose another run_dir."
                ) from error
        log.info(f"Resuming {self.dir} from step {saved.step}.")

    def _loggers(
        self,
        opened: ExitStack,
        step: int,
        settings: Mapping[str, Any],
        tracker: type[Tracker] | None,
    ) -> list[Logger]:
        from fastspeech.engine.logging.file_logger import FileLogger

        loggers: list[Logger] = [FileLogger(self.dir, step)]
        if tracker:
            loggers.append(opened.enter_context(tracker(self.dir, settings)))
        return loggers

    def _refuse_foreign_files(self) -> None:
        """Raise if the folder holds no run, but has files that a run would overwrite."""
        if run_folder.read_config(self.dir) is None and self.checkpoints.settings() is None:
            written = [self.dir / run_folder.METRICS_NAME, self.dir / run_folder.TRACE_NAME]
            for path in (*written, self.checkpoints.artifact_path, *self.checkpoints.paths()):
                if path.exists():
                    raise run_folder.would_be_lost(path)
