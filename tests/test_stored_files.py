"""Files that earlier releases wrote must keep opening. Never rewrite those in `stored/`.

Each folder is a tiny run on the first twelve demo clips, with the mel that it gave for "Hello.".
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from fastspeech import Voice
from fastspeech.training import train
from fastspeech.voice import list_checkpoints

each_version = pytest.mark.parametrize(
    "stored", sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda path: path.name
)


@each_version
def test_a_stored_voice_and_checkpoint_speak_as_they_did(stored):
    for path in (stored / "voice.safetensors", *list_checkpoints(stored)):
        mel = Voice.load(path, device="cpu").speak("Hello.").mel
        np.testing.assert_allclose(mel, np.load(stored / "hello.npy"), atol=1e-3)


@each_version
def test_a_stored_run_resumes(stored, configure, tmp_path, caplog):
    run_dir = shutil.copytree(stored, tmp_path / "run")
    assert train(configure(run_dir, {"max_steps": 104, "log_every": 1}, model=None)).finished
    lines = [json.loads(line) for line in (run_dir / "metrics.jsonl").read_text().splitlines()]
    assert [line["step"] for line in lines] == [101, 102, 103, 104]
    assert lines[0]["loss_scale"] > 1 and lines[0]["skipped_steps"] < 10
    assert ("Keeping data.level=false" in caplog.text) == (stored.name == "version-1")
