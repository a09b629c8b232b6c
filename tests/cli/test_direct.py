"""Plain command lines are read without Hydra, and must mean what they mean with it."""

import random
import shutil
import subprocess
import sys

import pytest

from fastspeech.cli import application
from fastspeech.cli.direct import read_directly
from fastspeech.common import files
from fastspeech.config.conf_files import SCHEMAS
from fastspeech.config.plain import leaf_types
from fastspeech.errors import ConfigError

VALUES = [
    *("0", "1", "-2", "0.5", "1.0", "007", "1e-3", "1_000", "+3", "٣", "true", "True", "false"),
    *("null", "auto", "", "???", "a, b", "é #1", "it's", "a\\b", "${seed}", "~/a.wav", "a=b", " 1"),
    *("cpu", "plain", "onnx", "[1]", "two\nlines"),
]


def outcome(read):
    try:
        return read()
    except ConfigError as error:
        return str(error)


def with_hydra(command, arguments):
    jobs = []
    application._launch_with_hydra(command, jobs.append, arguments)
    return jobs[0].config


@pytest.mark.slow
@pytest.mark.parametrize("command", SCHEMAS)
def test_it_gives_hydras_settings_or_hydras_error(command):
    rng, keys = random.Random(0), [*leaf_types(SCHEMAS[command]), "pase", "model", "data"]
    required = [f"{key}=a.onnx" for key in ("ckpt", "out", "data.path") if key in keys]
    lines = [[], required]
    lines += [[*required, f"{rng.choice(keys)}={rng.choice(VALUES)}"] for _ in range(20)]
    if command == "infer":
        lines += [[f"{key}={value}"] for key in ("text", "seed", "lexicon") for value in VALUES]
    direct = [outcome(lambda line=line: read_directly(command, line)) for line in lines]
    assert None not in direct[:2]
    for line, found in zip(lines, direct, strict=True):
        if found is not None:
            assert found == outcome(lambda line=line: with_hydra(command, line)), line


def test_an_edited_file_of_defaults_is_honoured(tmp_path, monkeypatch, parse):
    path = shutil.copytree(files.bundled("conf"), tmp_path / "conf") / "infer.yaml"
    path.write_text(path.read_text().replace("pace: 1.0", "pace: 1.5"))
    monkeypatch.setattr(files, "bundled", lambda name: tmp_path / name)
    assert parse("infer", "text=Go").pace == 1.5


@pytest.mark.parametrize("line", ["infer text=Go out=a.wav", "infer pase=1", "info ckpt=starter"])
def test_a_plain_line_imports_no_slow_library(line, tmp_path):
    code = (
        f"import sys; from fastspeech.cli import main; main({line.split()}); "
        "assert not {'hydra', 'torch', 'scipy', 'onnx', 'av', 'tqdm'} & {*sys.modules}; "
        "assert not {'bs4', 'soupsieve', 'tinycss2', 'webencodings', 'defusedxml'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
