"""Experiment trackers: Weights & Biases and MLflow.

A resumed run continues its record. Steps that are taken again after a kill appear there twice.
"""

import logging
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from fastspeech.common.extras import is_installed, needs_extra
from fastspeech.engine.logging.metrics import StepMetrics
from fastspeech.engine.task import Audio, Media
from fastspeech.engine.worker_thread import WorkerThread
from fastspeech.errors import ConfigError

log = logging.getLogger(__name__)

_PROJECT = "fastspeech"


class Tracker(ABC):
    """A logger that sends to a service from its own thread, so a slow server delays no checkpoint.

    Use it as a context manager. After one failure it warns and sends nothing more.
    """

    name: str
    remedy: str  # shown if the tracker cannot start

    def __init__(self, run_dir: Path, settings: Mapping[str, Any]) -> None:
        self._worker = WorkerThread()
        id_path = run_dir / f".{self.name}-run"
        earlier = id_path.read_text(encoding="utf-8") if id_path.exists() else None
        try:
            run_id = self._start(run_dir, settings, earlier)
        except Exception as error:  # the trackers' libraries raise errors of every type
            raise ConfigError(
                f"logger={self.name} cannot start: {_reason(error)}.\n{self.remedy}"
            ) from error
        id_path.write_text(run_id, encoding="utf-8")

    def __enter__(self) -> Self:
        self._worker.__enter__()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._send(lambda: self._finish(failed=kind is not None))
        self._worker.__exit__(kind)

    def log_metrics(self, metrics: StepMetrics) -> None:
        self._send(lambda: self._log_metrics(metrics))

    def log_media(self, step: int, media: Media) -> None:
        self._send(lambda: self._log_media(step, media))

    def _send(self, job: Callable[[], None]) -> None:
        def attempt() -> None:
            try:
                job()
            except Exception as error:
                log.warning(
                    f"Nothing more goes to {self.name}, which failed: {_reason(error)}. "
                    "Training goes on, and metrics.jsonl has every line."
                )
                raise

        self._worker.submit(attempt)

    @abstractmethod
    def _start(self, run_dir: Path, settings: Mapping[str, Any], run_id: str | None) -> str:
        """Resume the service's run `run_id`, or else start a new one, and return its id."""

    @abstractmethod
    def _log_metrics(self, metrics: StepMetrics) -> None: ...

    def _log_media(self, step: int, media: Media) -> None:  # noqa: B027
        pass

    @abstractmethod
    def _finish(self, failed: bool) -> None: ...


class WandB(Tracker):
    name = "wandb"
    remedy = "Run wandb login, or set WANDB_MODE=offline, or give logger=tensorboard."

    def _start(self, run_dir: Path, settings: Mapping[str, Any], run_id: str | None) -> str:
        import wandb

        self._run = wandb.init(
            project=os.getenv("WANDB_PROJECT", _PROJECT),
            name=os.getenv("WANDB_NAME", str(run_dir)),
            dir=os.getenv("WANDB_DIR", run_dir),
            id=run_id,
            resume="allow",
            settings=wandb.Settings(console="off"),
        )
        self._run.config.update(dict(settings), allow_val_change=True)
        # wandb's own step may only rise, and a run that was killed takes some steps again.
        self._run.define_metric("*", step_metric="step")
        return str(self._run.id)

    def _log_metrics(self, metrics: StepMetrics) -> None:
        self._run.log(dict(metrics.line))

    def _log_media(self, step: int, media: Media) -> None:
        import wandb

        shown = {
            name: wandb.Audio(*item) if isinstance(item, Audio) else wandb.Image(item)
            for name, item in media.items()
        }
        self._run.log({"step": step, **shown})

    def _finish(self, failed: bool) -> None:
        self._run.finish(exit_code=int(failed))


class MLflow(Tracker):
    name = "mlflow"
    remedy = "Check MLFLOW_TRACKING_URI, or give logger=tensorboard."

    def _start(self, run_dir: Path, settings: Mapping[str, Any], run_id: str | None) -> str:
        from mlflow import MlflowClient, MlflowException, entities

        client = self._client = MlflowClient()
        name = os.getenv("MLFLOW_EXPERIMENT_NAME", _PROJECT)
        run = None
        if run_id:
            try:
                run = client.get_run(run_id)
            except MlflowException as error:
                if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                    raise
                log.warning(f"{client.tracking_uri} lacks this run's record, so a new one begins.")
        if run is None and (given := os.getenv("MLFLOW_RUN_ID")):
            run = client.get_run(given)
        if run is None:
            if not (experiment := os.getenv("MLFLOW_EXPERIMENT_ID")):
                found = client.get_experiment_by_name(name)
                experiment = found.experiment_id if found else client.create_experiment(name)
            run = client.create_run(experiment, run_name=str(run_dir))
        self._id = str(run.info.run_id)
        stored, current = run.data.params, dict(_flattened(settings))
        # An MLflow parameter cannot change, so a setting that has changed becomes a tag.
        params = [entities.Param(key, v) for key, v in current.items() if key not in stored]
        tags = [entities.RunTag(key, v) for key, v in current.items() if stored.get(key, v) != v]
        client.log_batch(self._id, params=params, tags=tags)
        client.update_run(self._id, status="RUNNING")
        return self._id

    def _log_metrics(self, metrics: StepMetrics) -> None:
        from mlflow.entities import Metric

        now, numbers = int(1000 * time.time()), metrics.line.items()
        batch = [Metric(key, value, now, metrics.step) for key, value in numbers if key != "step"]
        self._client.log_batch(self._id, batch)

    def _finish(self, failed: bool) -> None:
        self._client.set_terminated(self._id, "FAILED" if failed else "FINISHED")


def find_tracker(logger: str) -> type[Tracker] | None:
    """Return the tracker class for the `logger` setting, or `None` for TensorBoard alone.

    Raises `ConfigError` if the tracker's package is missing, so call this before any slow work.
    """
    tracker = {"tensorboard": None, WandB.name: WandB, MLflow.name: MLflow}[logger]
    if tracker and not is_installed(logger):
        missing = needs_extra(f"logger={logger}", logger, logger)
        raise ConfigError(f"{missing}\nOr give logger=tensorboard.")
    return tracker


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, str(value)


def _reason(error: Exception) -> str:
    """Return the first line of the error's message, shortened, or else the name of its type."""
    return str(error).strip().partition("\n")[0][:300].rstrip(".") or type(error).__name__
