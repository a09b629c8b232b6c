import io
import json
from dataclasses import replace

import pytest

from fastspeech import config
from fastspeech.cli import main
from fastspeech.config.conf_files import SCHEMAS
from fastspeech.config.plain import leaf_types

from ..helpers import ROOT, python


@pytest.mark.slow
def test_two_commands_turn_recordings_into_speech(corpus, tmp_path):
    arguments = [f"data.path={corpus}", "precision=fp16_master", "run_dir=my run, #1"]
    trained = python(ROOT / "train.py", *arguments, "experiment=smoke", cwd=tmp_path)
    assert trained.stdout == ""
    assert "asked for fp16_master, using fp16_master." in trained.stderr
    assert "device=cpu kernels=native" in trained.stderr
    assert "20/20" in trained.stderr and "Warning" not in trained.stderr

    text = "Hello, world! It's 5 o'clock: café #1"
    python(ROOT / "infer.py", "ckpt=my run, #1", f"text={text}", cwd=tmp_path)
    suffixes = {path.suffix for path in tmp_path.glob("speech.*")}
    assert suffixes == {".wav", ".npy", ".json", ".png", ".srt", ".vtt"}
    record = json.loads((tmp_path / "speech.json").read_text())
    assert record["spoken"] == "Hello, world! It's five o'clock, café number one."


@pytest.mark.slow
def test_text_comes_from_a_file_standard_input_or_the_sample(run, tmp_path, monkeypatch):
    (tmp_path / "in.txt").write_text("From a file.", encoding="utf-16")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"From a pipe.")))
    for extra, start in [
        ([f"text_file={tmp_path}/in.txt"], "From a file."),
        (["text_file=-"], "From a pipe."),
        ([], "Hello"),
    ]:
        assert main(["infer", f"ckpt={run}", f"out={tmp_path}/a.wav", *extra]) == 0
        assert json.loads((tmp_path / "a.json").read_text())["spoken"].startswith(start)


def test_the_starter_voice_speaks_with_no_ckpt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "starter").mkdir()  # a folder of that name, with no voice in it
    assert main(["infer", "text=Good morning."]) == 0
    words = json.loads((tmp_path / "speech.json").read_text())["words"]
    assert [word["text"] for word in words] == ["Good", "morning"]
    assert 0.5 < words[-1]["end"] - words[0]["start"] < 1.5
    assert (ROOT / "data/starter.safetensors").stat().st_size <= 20_000_000


def test_prepare_and_align(corpus, tmp_path, capsys):
    data = [f"data.path={corpus}/metadata.csv", f"data.cache_dir={tmp_path}/cache"]
    assert main(["prepare", *data]) == 0
    assert "Measuring" in capsys.readouterr().err
    assert main(["align", *data, f"out={tmp_path}/grids"]) == 0
    assert "Measuring" not in capsys.readouterr().err
    assert len(list(tmp_path.glob("grids/demo-*.TextGrid"))) == 12


@pytest.mark.slow
def test_an_early_stop_prints_the_command_that_resumes(corpus, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_JOB_ID", "77")
    assert main(["train", "data.path=corpus", "train.max_minutes=0"]) == 0
    assert "train data.path=corpus train.max_minutes=0 run_dir=runs/77" in capsys.readouterr().err


@pytest.mark.parametrize("text", ["a, b: [c] #1", "${oops}", "auto", "null", "007", "???", "x=y"])
def test_text_arrives_as_typed(parse, text):
    assert parse("infer", "ckpt=a", f"text={text}").text == text


def test_the_defaults_in_conf_and_in_python_agree(parse):
    assert parse("train") == parse("train", "run_dir=auto") == config.TrainConfig()
    assert parse("infer") == config.InferConfig()


def test_groups_and_keys_combine(parse):
    arguments = ["model=base", "model.dropout=0", "experiment=smoke", "train.max_steps=1e3"]
    parsed = parse("train", *arguments)
    assert parsed.model == replace(config.ModelConfig(**config.preset("model", "base")), dropout=0)
    assert (parsed.train.max_steps, parsed.train.checkpoint_every) == (1000, 10)


@pytest.mark.parametrize("command", SCHEMAS)
def test_help_lists_every_key_and_an_example(command, capsys):
    assert main([command, "--help"]) == 0
    text = capsys.readouterr().out
    assert "Example: python" in text
    for key in leaf_types(SCHEMAS[command]):
        assert key.startswith(("model.", "precision.")) or f"  {key}=" in text
    assert max(map(len, text.splitlines())) <= 100


def test_help_gathers_the_keys_of_a_topic_from_every_section(capsys):
    assert main(["train", "--help"]) == 0
    topics = dict(block.split(":\n", 1) for block in capsys.readouterr().out.split("\n\n")[1:])
    assert all(f"  {key}=" in topics["Hardware and speed"] for key in ("device", "train.compile"))
    assert "  train.weight_decay=0.1 " in topics["Optimizer"]


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("trian", "train"),
        ("train data.pth=x", "Did you mean data.path?"),
        ("train max_steps=5", "Did you mean train.max_steps?"),
        ("train train.lr=0.1", "Did you mean train.learning_rate?"),
        ("train data=recordings", "Did you mean data.path?"),
        ("train train.warmup=5", "'train.warmup'. --help"),
        ("infer speed=1.2", "Did you mean pace?"),
        ("train logger=neptune", "tensorboard, wandb, mlflow"),
        ("train --config-dir nowhere", "not a folder"),
        ("train --config-name nothing", "nothing"),
        ("train --cfg job --multirun", "Leave out --multirun"),
        ("train --fast", "key=value"),
        ("train hydra.run.dir=here", "run_dir"),
        ("train run_dir=${sead}", "run_dir: Interpolation key 'sead'"),
        ("train -m seed=1,2 run_dir=one", "Several jobs would write to one"),
        ("train -m train.max_steps=1,0", "at least 1"),
        ("train precision=fp17", "fp16_master, fp32"),
        ("train kernels=fast", "auto, native, reference"),
        ("train device=tpu", "auto, cpu"),
        ("train train.max_steps=many", "a whole number"),
        ("train train.max_steps=0", "at least 1"),
        ("train train.max_steps=1,2", "--help"),
        ("train model.width=64", "model=base or model=medium or model=small"),
        ("train data.path=nowhere", "Set data.path"),
        ("train data.path=.", "no metadata.csv"),
        ("train data.path=", "Give a path"),
        ("train my_recordings", "key=value"),
        ("prepare data.language=no-such", "en-us"),
        ("prepare data.cache_dir=file/cache", "Set data.cache_dir"),
        ("align", "out= is required"),
        ("align out=file", "writable folder"),
        ("export out=a.onnx", "ckpt= is required"),
        ("train init_from=nowhere", "Give a run folder"),
        ("infer ckpt=nowhere", "Give a run folder"),
        ("infer ckpt=.", "holds no voice"),
        ("infer ckpt=file", "not a fastspeech voice"),
        ("infer ckpt=RUN text=a text_file=b", "not both"),
        ("infer ckpt=RUN text_file=nowhere", "Set text_file"),
        ("infer ckpt=RUN text=...", "no words"),
        ("infer ckpt=RUN text=a out=a.wma", "Name a .wav"),
        ("infer ckpt=RUN text=a out=file/a.wav", "Check the path"),
    ],
)
def test_a_mistake_gets_a_short_error_with_the_remedy(
    line, remedy, run, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    assert main(line.replace("RUN", str(run)).split()) != 0
    message = capsys.readouterr().err.partition("Error: ")[2]
    assert remedy in message and len(message.splitlines()) < 8
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("train data.path=nowhere", {"torch"}),
        ("prepare data.path=corpus", {"torch"}),
        ("infer ckpt=RUN", {"librosa", "numba", "torch._dynamo", "matplotlib"}),
    ],
)
def test_commands_import_only_what_they_need(line, unwanted, run, corpus):
    script = "import sys, fastspeech.cli as c; c.main(sys.argv[1:]); print(*sys.modules)"
    result = python("-c", script, *line.replace("RUN", str(run)).split(), cwd=corpus.parent)
    assert "fastspeech.cli" in result.stdout.split()
    assert not unwanted & set(result.stdout.split())
