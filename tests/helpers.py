"""Reading and writing the files that many tests share, and running programs."""

import io
import json
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import torch
import yaml

from fastspeech.engine.checkpointing import Checkpoints
from fastspeech.voice import VoiceFile

ROOT = Path(__file__).parents[1]


def read_metadata(folder):
    """Return the rows of a folder's `metadata.csv`, each as a list of its columns."""
    return [row.split("|") for row in (folder / "metadata.csv").read_text("utf-8").splitlines()]


def write_metadata(folder, rows):
    (folder / "metadata.csv").write_text("".join("|".join(row) + "\n" for row in rows), "utf-8")


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def read_metrics(run_dir):
    """Return the complete lines of a run's `metrics.jsonl`, which it may still be writing."""
    path = run_dir / "metrics.jsonl"
    return [*map(json.loads, path.read_text().split("\n")[:-1])] if path.exists() else []


def read_config(run_dir):
    return yaml.safe_load((run_dir / "config.yaml").read_text())


def comment_tag(data):
    """Return the comment in the bytes of an audio file, as FFmpeg reads it, or None."""
    import av

    with av.open(io.BytesIO(data)) as file:
        tags = file.metadata | file.streams.audio[0].metadata
    return {key.lower(): text for key, text in tags.items()}.get("comment")


def checkpoints_of(run_dir):
    return Checkpoints(run_dir, "voice.safetensors")


def assert_same_voice(first, second):
    weights = [VoiceFile.load(run_dir).weights for run_dir in (first, second)]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def assert_file_holds(file, speech):
    """Check that a lossless audio file has the samples of `speech`."""
    expected = soundfile.read(io.BytesIO(speech.to_bytes()))[0]
    np.testing.assert_allclose(soundfile.read(file)[0], expected, atol=1e-4)


def python(*arguments, **options):
    """Run Python, which must succeed, and return the finished process."""
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result


@contextmanager
def serving(*program, **options):
    """Run `program serve` on a free port, and yield the process and its address."""
    command = [*program, "serve", "port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as server:
        try:
            log = ""
            while not (url := re.search(r"(http://127\.0\.0\.1:\d+)/v1", log)):
                line = server.stderr.readline()
                assert line, f"The server did not start:\n{log}"
                log += line
            yield server, url[1]
        finally:
            server.terminate()
