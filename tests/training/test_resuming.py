"""A run remembers its settings."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from fastspeech.cli import main
from fastspeech.config import DataConfig, ScheduleConfig, TrainConfig
from fastspeech.config.settings import keys, values
from fastspeech.corpus.formats.textgrid import write_textgrids
from fastspeech.errors import TrainingError
from fastspeech.preparation import prepare
from fastspeech.training import train, validation
from fastspeech.training.task import FastSpeechTask

from ..helpers import assert_same_voice, read_config

pytestmark = pytest.mark.slow


@pytest.fixture
def stopped(configure, corpus, tmp_path):
    """A run of twelve steps that has taken one."""
    schedule = {"max_minutes": 0, "weight_decay": 0.01}
    return train(configure(tmp_path / "run", schedule, data=DataConfig(path=corpus))).run_dir


def test_every_key_is_kept_by_a_run_that_is_given_only_its_folder(
    corpus, configure, tiny_model, runs, tmp_path, monkeypatch, parse
):
    class Deaf:
        def __init__(self, language):
            self.hear = lambda *_: ""

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(validation, "Listener", Deaf)
    monkeypatch.setattr(validation, "MosPredictor", lambda: SimpleNamespace(score=lambda *_: 3.0))
    monkeypatch.setattr("fastspeech.engine.run.accelerate", lambda *_: "eager")
    monkeypatch.setattr("fastspeech.training.run.find_tracker", lambda _: None)
    (tmp_path / "lines.txt").write_text("Hello.")
    write_textgrids(prepare(DataConfig(path=corpus)), "grids")
    at_its_rate = DataConfig(path=corpus, sample_rate=24_000)
    train(configure(tmp_path / "old", {"max_steps": 1}, data=at_its_rate, model=tiny_model))
    model = " ".join(key for key in runs.keys if key.startswith("model"))
    arguments = f"""
        data.path=corpus data.layout=ljspeech data.language=en-gb data.cache_dir=cache
        data.trim=false data.level=false data.alignments=grids data.url=http://127.0.0.1/a
        data.sha256={"0" * 64} {model} precision=fp16_master precision.loss_scale=64
        train.max_steps=4 train.batch_frames=710 train.learning_rate=0.002 train.weight_decay=0.01
        train.clip_norm=0.5 train.checkpoint_every=3 train.log_every=2 train.compile=true
        train.cuda_graph=false train.profile=true train.accumulate=2 train.optimizer=adamw
        train.shuffle_words=0.5 train.detail_weight=0.3 train.averaging=0.4
        train.adversarial_weight=0.2 train.adversarial_from=2 data.sample_rate=24000
        model.output=source_filter model.attention=false train.energy_noise=0.1
        train.mos_sentences=lines.txt voice.name=Ann voice.author=Lee voice.licence=MIT
        train.wer_sentences=lines.txt kernels=reference device=cpu seed=7 init_from={tmp_path}/old
        data.script=lines.txt data.transcribe=true data.recogniser=openai/whisper-tiny
        logger=wandb products=torch train.freeze_sampler=false
        data.encoding=cp1250 data.audio_column=1 data.text_column=3 data.speaker_column=none
    """.split()
    given = values(parse("train", *arguments, "run_dir=broken", "train.max_minutes=0"))
    assert [name for name, key in keys(TrainConfig).items() if given[name] == key.default] == []

    configs, make = [], FastSpeechTask.__init__
    monkeypatch.setattr(
        FastSpeechTask, "__init__", lambda *parts: configs.append(parts[1]) or make(*parts)
    )
    assert main(["train", *arguments, "run_dir=unbroken"]) == 0
    assert main(["train", *arguments, "run_dir=broken", "train.max_minutes=0"]) == 0
    first = read_config(tmp_path / "broken")
    monkeypatch.chdir(corpus)  # from which none of those paths leads anywhere
    assert main(["train", f"run_dir={tmp_path}/broken"]) == 0

    in_force = values(configs[-1])
    assert in_force.pop("train.max_minutes") is None  # a limit on one start, and no more
    for name, value in in_force.items():
        expected = tmp_path / given[name] if hasattr(value, "parent") else given[name]
        assert value == expected, name
    first["train"]["max_minutes"], first["run_dir"] = None, f"{tmp_path}/broken"
    assert read_config(tmp_path / "broken") == first
    assert_same_voice(tmp_path / "unbroken", tmp_path / "broken")


def test_a_change_is_named_and_remembered_even_if_it_is_to_the_default(stopped, capsys):
    keys = ["train", f"run_dir={stopped}", "train.max_minutes=0"]
    assert main([*keys, "train.weight_decay=0.1", "train.max_steps=auto"]) == 0
    said = capsys.readouterr().err
    assert "From step 1 on: train.weight_decay=0.1, where the run had 0.01." in said
    assert main(keys) == 0 and "where the run had" not in capsys.readouterr().err
    schedule = read_config(stopped)["train"]
    assert (schedule["weight_decay"], schedule["max_steps"]) == (0.1, 12)


def test_a_finished_run_names_what_it_cannot_use(stopped, caplog):
    train(TrainConfig(run_dir=stopped))
    before = read_config(stopped)
    assert train(TrainConfig(train=ScheduleConfig(learning_rate=0.5), run_dir=stopped)).finished
    assert "changes nothing: train.learning_rate=0.5, where the run had 0.0045" in caplog.text
    assert read_config(stopped) == before


def test_what_cannot_change_is_refused_or_kept_with_a_notice(stopped, run, caplog):
    with pytest.raises(TrainingError, match=r"data\.language=en-us, not de"):
        train(TrainConfig(data=DataConfig(language="de"), run_dir=stopped))
    assert train(TrainConfig(data=DataConfig(trim=False), run_dir=stopped, init_from=run)).finished
    assert "Keeping data.trim=true, not false" in caplog.text
    assert "Keeping init_from=null" in caplog.text and read_config(stopped)["init_from"] is None


def test_other_alignments_are_refused_and_the_same_ones_may_move(configure, corpus, tmp_path):
    grids, run_dir = tmp_path / "grids", tmp_path / "run"
    write_textgrids(prepare(DataConfig(path=corpus)), grids)
    train(configure(run_dir, {"max_minutes": 0}, data=DataConfig(path=corpus, alignments=grids)))
    other = shutil.copytree(grids, tmp_path / "other")
    (other / "demo-002.TextGrid").unlink()
    with pytest.raises(TrainingError, match=r"(?s)other TextGrids.*init_from="):
        train(TrainConfig(data=DataConfig(alignments=other), run_dir=run_dir))
    with pytest.raises(TrainingError, match=r"with data\.alignments"):
        train(TrainConfig(run_dir=run_dir), given=["data.alignments"])
    moved = grids.rename(tmp_path / "moved")
    with pytest.raises(TrainingError, match=r"data\.alignments=.*grids, which is not there"):
        train(TrainConfig(run_dir=run_dir))
    assert train(TrainConfig(data=DataConfig(alignments=moved), run_dir=run_dir)).finished


def test_a_corpus_that_gained_a_clip_is_pointed_to_init_from(stopped, corpus):
    shutil.copy(corpus / "wavs/demo-001.ogg", corpus / "wavs/new.ogg")
    rows = (corpus / "metadata.csv").read_text()
    (corpus / "metadata.csv").write_text(rows + rows.splitlines()[0].replace("demo-001", "new"))
    with pytest.raises(TrainingError, match=f"(?s)clips 12, now 13.*init_from={stopped}"):
        train(TrainConfig(data=DataConfig(path=corpus), run_dir=stopped))


def test_the_checkpoint_has_the_settings_too_and_an_edit_to_the_file_wins(stopped, caplog):
    path, before = stopped / "config.yaml", read_config(stopped)
    path.write_text(path.read_text().replace("max_steps: 12", "max_steps: 3"))
    assert train(TrainConfig(run_dir=stopped)).step == 3 and "max_steps=3, where" in caplog.text
    path.write_text(path.read_text().replace("max_steps: 3", "max_steps: many"))
    with pytest.raises(TrainingError, match=r"config\.yaml is wrong: train\.max_steps"):
        train(TrainConfig(run_dir=stopped))
    path.unlink()
    data = DataConfig(path=before["data"]["path"])  # which a checkpoint does not hold
    assert train(
        TrainConfig(data=data, train=ScheduleConfig(max_steps=12), run_dir=stopped)
    ).finished
    assert read_config(stopped)["train"] == before["train"] | {"max_minutes": None}


def test_a_run_that_died_before_any_checkpoint_starts_again_as_it_was_asked(
    configure, stopped, tmp_path
):
    def forget_progress():
        shutil.rmtree(stopped / "checkpoints")
        (stopped / "voice.safetensors").unlink()

    forget_progress()
    train(TrainConfig(run_dir=stopped))
    unbroken = train(configure(tmp_path / "unbroken", {"weight_decay": 0.01})).run_dir
    assert_same_voice(unbroken, stopped)
    forget_progress()
    train(configure(stopped, {"max_steps": 1}))  # another corpus, so another run
    assert read_config(stopped)["train"]["weight_decay"] == 0.1


def test_what_auto_chose_for_a_machine_is_chosen_again(configure, tmp_path):
    config = configure(tmp_path, {"max_minutes": 0}, device="auto", kernels="auto")
    train(replace(config, precision="bf16_master"))
    path = tmp_path / "config.yaml"
    path.write_text(path.read_text().replace("device: cpu", "device: mps"))
    assert train(TrainConfig(run_dir=tmp_path)).finished
    assert read_config(tmp_path)["device"] != "mps"
    assert read_config(tmp_path)["precision"]["name"] == "bf16_master"
