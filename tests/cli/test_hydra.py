"""The commands as Hydra applications."""

import json
import os
import random
import signal
import sys
from pathlib import Path

import pytest
import yaml

import fastspeech
from fastspeech.cli import main
from fastspeech.cli.application import launch
from fastspeech.config.conf_files import SCHEMAS
from fastspeech.errors import ConfigError, TrainingError


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def own(tmp_path):
    """A user's folder of configs."""
    for name, text in {
        "model/narrow": "defaults: [small]\nname: narrow\nwidth: 64",
        "experiment/gentle": "# @package _global_\ntrain: {clip_norm: 0.5}\nrun_dir: r/${seed}",
        "experiment/typo": "# @package _global_\ntrain: {lr: 0.5}",
        "experiment/broken": "train: [}",
        "data/mine": "defaults: [default]\nlanguage: nl",
        "site/cluster": "# @package _global_\ndata: {cache_dir: /scratch}",
        "mine": "defaults: [train, _self_]\nseed: 5",
    }.items():
        (path := tmp_path / "own" / f"{name}.yaml").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return "--config-dir", "own"


def swept(command, *arguments):
    configs = []
    assert launch(command, lambda job: configs.append(job.config) or 0, arguments) == 0
    return configs


@pytest.mark.parametrize("command", SCHEMAS)
def test_every_command_prints_its_version_and_settings_and_does_nothing(command, capsys, tmp_path):
    assert main([command, "--version"]) == 0
    assert capsys.readouterr().out.startswith(f"fastspeech {fastspeech.__version__} (Hydra 1.")
    assert main([command, "--cfg", "job"]) == 0
    printed = yaml.safe_load(capsys.readouterr().out)
    assert printed.keys() >= SCHEMAS[command].__annotations__.keys()
    assert not list(tmp_path.iterdir())


def test_the_printed_settings_have_the_overrides_and_can_be_resolved(capsys):
    keys = ["train", "seed=3", "precision=fp16_master", "run_dir=é, #${seed}", "--cfg", "job"]
    for more, run_dir in (([], "é, #${seed}"), (["--resolve"], "é, #3")):
        assert main([*keys, *more]) == 0
        printed = yaml.safe_load(capsys.readouterr().out)
        assert (printed["run_dir"], printed["precision"]["weights"]) == (run_dir, "float16")


@pytest.mark.slow
def test_any_text_arrives_as_typed(parse):
    pieces = ["\\", "'", '"', "${", "${pace}", "}", "a", " ", "\n", ",", "é", "#", "???", "\udc80"]
    dice = random.Random(0)
    for text in ("".join(dice.choices(pieces, k=dice.randint(1, 9))) for _ in range(25)):
        assert parse("infer", f"text={text}").text == text


def test_a_path_resolves_other_keys_unless_it_exists_as_typed(parse, monkeypatch):
    monkeypatch.setenv("VOICES", "/voices")
    config = parse("train", "model=base", "seed=7", "run_dir=${oc.env:VOICES}/${model}, #${seed}")
    assert config.run_dir == Path("/voices/base, #7")
    assert parse("infer", "speaker=é", "out=${speaker}.wav").out == Path("é.wav")
    assert parse("infer", r"out=\${pace}.wav").out == Path("${pace}.wav")
    Path("${pace}").touch()
    assert parse("infer", "text_file=${pace}").text_file == Path("${pace}")
    assert parse("train", "init_from=null").init_from is None


def test_a_users_folder_adds_choices_groups_and_whole_files(parse, own):
    config = parse("train", *own, "model=narrow", "experiment=gentle", "data=mine", "+site=cluster")
    assert (config.model.width, config.model.heads, config.train.clip_norm) == (64, 2, 0.5)
    assert (config.run_dir, config.data.language) == (Path("r/1234"), "nl")
    assert config.data.cache_dir == Path("/scratch")
    assert parse("train", "model=small", *own, "--config-name", "mine").seed == 5
    assert parse("prepare", *own, "experiment=gentle").data.language == "en-us"


@pytest.mark.parametrize(("name", "why"), [("typo", "train.learning_rate"), ("broken", "line 1")])
def test_a_mistake_in_a_users_file_is_named(parse, own, name, why):
    with pytest.raises(ConfigError, match=why):
        parse("train", *own, f"experiment={name}")


@pytest.mark.slow
def test_a_sweep_takes_every_combination_and_gives_each_job_its_own_folder():
    keys = "seed=range(1,3)", "precision=fp32,bf16_master", "train.optimizer=adamw,muon"
    configs = swept("train", "--multirun", *keys, "hydra.sweep.dir=sweep")
    assert len({(c.seed, c.precision.name, c.train.optimizer) for c in configs}) == 8
    assert [c.run_dir for c in configs] == [Path("sweep", str(n)) for n in range(8)]


def test_a_sweep_splits_no_text_no_output_and_no_path_that_exists():
    Path("a,b").touch()
    keys = "ckpt=runs/é,runs/#2", "text=Hello, you", "lexicon=a,b", "out=x,${hydra:job.num}.wav"
    found = [(str(c.ckpt), c.text, str(c.lexicon), str(c.out)) for c in swept("infer", "-m", *keys)]
    assert found == [
        ("runs/é", "Hello, you", "a,b", "x,0.wav"),
        ("runs/#2", "Hello, you", "a,b", "x,1.wav"),
    ]


def test_a_failed_job_leaves_the_others_to_run_and_a_signal_does_not(capsys, caplog):
    seeds = []

    def job(job):
        seeds.append(job.config.seed)
        if job.config.seed == 1:
            raise TrainingError("It diverged.")
        return 128 + signal.SIGTERM if job.config.seed == 3 else 0

    assert launch("train", job, ["-m", "seed=1,2"]) == 1
    assert "diverged" in capsys.readouterr().err and "These jobs failed: 0." in caplog.text
    assert launch("train", job, ["-m", "seed=3,4"]) == 143 and seeds == [1, 2, 3]
    assert [path.name for path in Path().iterdir()] == ["multirun"]


def test_a_sweep_and_the_printed_settings_use_a_users_folder(own, capsys):
    before = list(sys.argv), dict(os.environ)
    configs = swept("train", "-m", *own, "--config-name", "mine", "model=narrow,small")
    assert [(config.seed, config.model.width) for config in configs] == [(5, 64), (5, 128)]
    capsys.readouterr()
    assert main(["train", *own, "model=narrow", "--cfg", "job", "--package", "model.width"]) == 0
    assert capsys.readouterr().out == "64\n"
    assert (sys.argv, dict(os.environ)) == before
    with pytest.raises(ConfigError, match="Choose from"):
        swept("train", "model=narrow")


def test_no_private_module_of_hydra_is_used():
    sources = Path(fastspeech.__file__).parent.glob("cli/**/*.py")
    assert not [path for path in sources if "hydra._internal" in path.read_text(encoding="utf-8")]


@pytest.mark.slow
def test_a_sweep_trains_and_speaks(corpus, capsys):
    keys = f"data.path={corpus}", "train.max_steps=2", "train.batch_frames=700"
    assert main(["train", "-m", *keys, "seed=1,2", "run_dir=runs/seed-${seed}"]) == 0
    assert capsys.readouterr().err.count("Hear the voice") == 2
    assert yaml.safe_load(Path("runs/seed-2/config.yaml").read_text())["seed"] == 2
    assert main(["infer", "-m", "ckpt=runs/seed-1,runs/seed-2", "text=Hi, you."]) == 0
    spoken = [json.loads(path.read_text()) for path in Path().glob("multirun/*/*/*/speech.json")]
    assert [each["spoken"] for each in spoken] == ["Hi, you."] * 2


@pytest.mark.parametrize("opening", ["", "---\n# @package _global_\n"])
def test_an_experiment_that_hydra_would_not_overlay_is_told_its_first_line(opening, tmp_path):
    (path := tmp_path / "own/experiment/gentle.yaml").parent.mkdir(parents=True)
    path.write_text(f"{opening}seed: 3\n")
    with pytest.raises(ConfigError, match="@package _global_"):
        swept("train", "--config-dir", str(tmp_path / "own"), "experiment=gentle")
