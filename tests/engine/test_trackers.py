"""The real trackers: Weights & Biases offline, and MLflow on a local database."""

import struct
import sys

import pytest

from fastspeech.config import TrainConfig
from fastspeech.engine.logging.trackers import MLflow
from fastspeech.errors import ConfigError
from fastspeech.training import train

from ..helpers import read_metrics

STEPS = {"max_steps": 4, "log_every": 1, "max_minutes": 0}


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
        **{f"WANDB_{kind}_DIR": tmp_path / "home" for kind in ("CACHE", "CONFIG", "DATA")},
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/mlflow.db",
    }.items():
        monkeypatch.setenv(name, str(value))


def losses(lines):
    return [(line["step"], line["loss"]) for line in lines]


def wandb_records(path):
    """Yield the records of a wandb log: LevelDB's blocks of 32 KB, which may split a record."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, place, pieces = path.read_bytes(), 7, b""
    while place + 7 <= len(data):
        if (left := -place % 32768 or 32768) < 7:
            place += left
            continue
        _, size, kind = struct.unpack_from("<IHB", data, place)
        pieces += data[place + 7 : (place := place + 7 + size)]
        if kind in (1, 4):
            yield Record.FromString(pieces)
            pieces = b""


@pytest.mark.slow
def test_wandb_gets_every_line_and_a_resumed_run_keeps_its_id(configure, tmp_path):
    wandb = pytest.importorskip("wandb")
    train(configure(run_dir := tmp_path / "run", STEPS, logger="wandb"))
    train(TrainConfig(run_dir=run_dir))
    wandb.teardown()

    logs = sorted(run_dir.glob("wandb/offline-run-*/*.wandb"))
    assert len({path.name for path in logs}) == 1
    records = [record for path in logs for record in wandb_records(path)]
    rows = [{i.key or i.nested_key[0]: i.value_json for i in r.history.item} for r in records]
    sent = [(int(row["step"]), float(row["loss"])) for row in rows if "loss" in row]
    assert sent == losses(read_metrics(run_dir))
    assert any(item.key == "seed" for record in records for item in record.config.update)
    assert list(run_dir.glob("wandb/*/files/media/audio/*.wav")) and list(run_dir.glob("events.*"))


@pytest.mark.slow
def test_mlflow_gets_every_line_in_one_run_with_its_settings(configure, tmp_path):
    mlflow = pytest.importorskip("mlflow")
    train(configure(run_dir := tmp_path / "run", STEPS, logger="mlflow"))
    train(TrainConfig(run_dir=run_dir, seed=9))

    client = mlflow.MlflowClient()
    [run] = client.search_runs([client.get_experiment_by_name("fastspeech").experiment_id])
    history = client.get_metric_history(run.info.run_id, "loss")
    assert [(metric.step, metric.value) for metric in history] == losses(read_metrics(run_dir))
    assert (run.data.params["seed"], run.data.tags["seed"]) == ("1", "9")
    assert run.data.params["model.width"] == "32" and run.info.status == "FINISHED"


@pytest.mark.slow
@pytest.mark.parametrize("variable", ["MLFLOW_EXPERIMENT_ID", "MLFLOW_RUN_ID"])
def test_mlflows_own_variables_choose_the_place(configure, tmp_path, monkeypatch, variable):
    client = pytest.importorskip("mlflow").MlflowClient()
    experiment = client.create_experiment("theirs")
    is_run = variable == "MLFLOW_RUN_ID"
    monkeypatch.setenv(
        variable, client.create_run(experiment).info.run_id if is_run else experiment
    )
    train(configure(tmp_path / "run", STEPS, logger="mlflow"))
    [run] = client.search_runs([experiment])
    assert "loss" in run.data.metrics and not client.get_experiment_by_name("fastspeech")


def test_a_tracker_that_fails_midway_does_not_end_the_training(
    configure, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(MLflow, "_start", lambda *_: "id")  # so each later call fails
    assert train(configure(tmp_path / "run", {"log_every": 1}, logger="mlflow")).finished
    assert caplog.text.count("Nothing more goes to mlflow") == 1
    assert len(read_metrics(tmp_path / "run")) == 12


def test_a_tracker_that_cannot_start_names_the_remedy(configure, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nonsense://here")
    with pytest.raises(ConfigError, match="Check MLFLOW_TRACKING_URI"):
        train(configure(tmp_path / "run", logger="mlflow"))


@pytest.mark.parametrize("logger", ["wandb", "mlflow"])
def test_a_missing_extra_is_named_before_any_work(configure, tmp_path, monkeypatch, logger):
    monkeypatch.setitem(sys.modules, logger, None)
    with pytest.raises(ConfigError, match=f"needs the {logger} extra"):
        train(configure(tmp_path / "run", logger=logger))
    assert not (tmp_path / "run").exists()
