"""Files that earlier releases wrote must keep opening. Never rewrite those in `stored/`.

Each folder is a tiny run on the first twelve demo clips, with the mel that it gave for "Hello.".
It is named for the version of its checkpoint.
"""

import json
import logging
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from safetensors.torch import load_file

from fastspeech import Voice
from fastspeech.common.checkpoint_paths import checkpoint_path, list_checkpoints
from fastspeech.common.tensor_file import TensorFile
from fastspeech.config import ScheduleConfig, TrainConfig
from fastspeech.engine.trainer import Trainer
from fastspeech.errors import TrainingError, VoiceError
from fastspeech.training import train

STORED = sorted(Path(__file__).with_name("stored").iterdir())
each_version = pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
# Version 1 of a run's config.yaml, less the keys that its checkpoints have too.
CONFIG_1 = """# The settings of a fastspeech run, with every auto value fixed.
version: 1
data: {{path: {corpus}, layout: auto, language: en-us, cache_dir: null}}
train: {{max_minutes: 0.0, compile: true, cuda_graph: true, profile: false}}
kernels: native
device: cuda
run_dir: runs/elsewhere
"""


@each_version
@pytest.mark.parametrize("backend", ["onnx", "torch"])
def test_a_stored_voice_and_checkpoint_speak_as_they_did(stored, backend):
    for path in (stored / "voice.safetensors", *list_checkpoints(stored)):
        mel = Voice.load(path, device="cpu", backend=backend).speak("Hello.").mel
        np.testing.assert_allclose(mel, np.load(stored / "hello.npy"), atol=1e-3)


@each_version
def test_a_stored_run_resumes(stored, configure, tmp_path, caplog):
    run_dir = shutil.copytree(stored, tmp_path / "run")
    with caplog.at_level(logging.INFO, "fastspeech"):
        assert train(configure(run_dir, {"max_steps": 104, "log_every": 1}, model=None)).finished
    lines = [json.loads(line) for line in (run_dir / "metrics.jsonl").read_text().splitlines()]
    assert [line["step"] for line in lines] == [101, 102, 103, 104]
    assert lines[0]["loss_scale"] > 1 and lines[0]["skipped_steps"] < 10
    assert ("Keeping data.trim=false data.level=false" in caplog.text) == (
        stored.name == "version-1"
    )


@each_version
def test_every_tensor_of_a_stored_checkpoint_reaches_its_owner(
    stored, configure, tmp_path, monkeypatch
):
    owned = []

    def note_and_stop(trainer, *_):
        owned.extend(part.state_dict() for part in (*trainer.parts().values(), trainer.task))
        raise InterruptedError

    def contents(tensor):
        return tensor.numpy().tobytes()

    monkeypatch.setattr(Trainer, "step", note_and_stop)
    with pytest.raises(InterruptedError):
        train(configure(shutil.copytree(stored, tmp_path / "run"), {"max_steps": 104}, model=None))
    found = {contents(tensor) for state in owned for tensor in state.values()}
    for name, tensor in load_file(list_checkpoints(stored)[0]).items():
        if name == "model.usual":  # the voice's JSON has the pitch, and its voicing was never read
            tensor = tensor[:, :-3]
        # Each batch has a seed of its own, and the loader has the cursor.
        unowned = name in ("filterbank", "training.random.cpu") or name.startswith("state/cursor")
        assert unowned or contents(tensor) in found, name


@pytest.mark.parametrize("stored", STORED[1:], ids=lambda path: path.name)
def test_damage_to_a_stored_checkpoint_is_still_noticed(stored, configure, tmp_path):
    run_dir = shutil.copytree(stored, tmp_path / "run")
    with list_checkpoints(run_dir)[0].open("rb+") as file:
        file.seek(-20_000, os.SEEK_END)
        file.write(bytes(4096))
    with pytest.raises(TrainingError, match="no whole checkpoint"):
        train(configure(run_dir, model=None))


@pytest.mark.parametrize("stored", STORED[:2], ids=lambda path: path.name)
def test_an_old_run_resumes_from_its_folder_alone(stored, corpus, tmp_path):
    run_dir = shutil.copytree(stored, tmp_path / "run")
    (run_dir / "config.yaml").write_text(CONFIG_1.format(corpus=corpus))
    assert train(TrainConfig(train=ScheduleConfig(max_steps=101), run_dir=run_dir)).step == 101
    now = yaml.safe_load((run_dir / "config.yaml").read_text())
    assert (now["data"]["path"], now["seed"], now["device"]) == (str(corpus), 1, "cpu")


@each_version
def test_a_finished_run_is_left_as_it_was(stored, configure, tmp_path):
    run_dir = shutil.copytree(stored, tmp_path / "run")
    assert train(configure(run_dir, {"max_steps": 100}, model=None)).finished
    for path in stored.rglob("*.*"):
        assert (run_dir / path.relative_to(stored)).read_bytes() == path.read_bytes()


@pytest.mark.parametrize("settings", [[], {"corpus": None}])
def test_a_damaged_header_falls_back_to_the_checkpoint_before(configure, tmp_path, settings):
    run_dir = shutil.copytree(STORED[2], tmp_path / "run")
    file = TensorFile.load(list_checkpoints(run_dir)[0])
    file.documents["fastspeech.checkpoint"]["settings"] = settings
    file.save(checkpoint_path(run_dir, 200))
    assert train(configure(run_dir, {"max_steps": 101}, model=None)).step == 101


def test_a_migration_spends_no_memory_on_an_unchecked_size(tmp_path):
    file = TensorFile.load(STORED[1] / "voice.safetensors", framework="numpy")
    file.tensors["model.speaker.weight"] = np.zeros((10**11, 0), np.float32)
    file.save(tmp_path / "voice")
    with pytest.raises(VoiceError, match="do not fit"):
        Voice.load(tmp_path / "voice")
