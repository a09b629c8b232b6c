import shutil
import signal
import threading
from dataclasses import replace

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fastspeech import Voice, modes
from fastspeech.common.checkpoint_paths import list_checkpoints
from fastspeech.config import DataConfig, TrainConfig
from fastspeech.engine.run_dir import claim
from fastspeech.errors import ConfigError, TrainingError
from fastspeech.training import train

from ..helpers import assert_same_voice, read_config, read_metadata, read_metrics, write_metadata


def test_a_run_learns_and_records_it(run, mel_run):
    lines = read_metrics(run)
    assert [line["step"] for line in lines] == list(range(10, 151, 10))
    assert all({"loss", "lr", "loss_scale", "frames_per_second"} <= set(line) for line in lines)
    for name in ("envelope", "voicing", "contour", "duration", "energy"):
        assert lines[-1][f"{name}_loss"] < 0.7 * lines[0][f"{name}_loss"]
    assert lines[-1]["val_envelope_loss"] < 0.8 * lines[0]["envelope_loss"]
    mel = read_metrics(mel_run)
    assert mel[-1]["mel_loss"] < 0.6 * mel[0]["mel_loss"]
    assert mel[-1]["val_mel_loss"] < 0.8 * mel[0]["mel_loss"]
    assert [path.stem[-3:] for path in list_checkpoints(run)] == ["090", "120", "150"]
    config = read_config(run)
    assert (config["precision"]["name"], config["train"]["max_steps"]) == ("fp32", 150)


def test_tensorboard_has_numbers_pictures_and_sound(run):
    tags = EventAccumulator(str(run)).Reload().Tags()
    assert {"train/loss", "validation/loss", "optimizer/loss_scale"} <= set(tags["scalars"])
    assert "speed/frames_per_second" in tags["scalars"]
    assert tags["images"] == ["validation/spectrograms"]
    assert set(tags["audio"]) == {"validation/synthesised", "validation/true"}


@pytest.mark.slow
@pytest.mark.parametrize("mode", modes.names())
@pytest.mark.usefixtures("every_precision")
def test_every_mode_trains_validates_saves_resumes_and_speaks(
    configure, tmp_path, before_each_step, mode
):
    schedule, seen = {"checkpoint_every": 5}, []
    train(configure(tmp_path / "unbroken", schedule, precision=mode))

    def interrupt(trainer, _):
        seen.append(trainer.precision)
        if len(seen) == 7:
            signal.raise_signal(signal.SIGINT)

    before_each_step(interrupt)
    outcome = train(configure(tmp_path / "broken", schedule, precision=mode))
    assert (outcome.step, outcome.finished, outcome.signal) == (7, False, signal.SIGINT)
    assert train(TrainConfig(run_dir=tmp_path / "broken")).finished
    assert seen == [modes.build(modes.named(mode))] * 12
    assert_same_voice(tmp_path / "unbroken", tmp_path / "broken")

    validated = [line for line in read_metrics(tmp_path / "broken") if "val_loss" in line]
    assert [line["step"] for line in validated] == [5, 7, 10, 12]
    assert validated[-1]["val_loss"] < validated[0]["val_loss"]
    assert ("underflow" in validated[0]) == ("16" in mode)
    assert EventAccumulator(str(tmp_path / "broken")).Reload().Tags()["audio"]
    speech = Voice.load(tmp_path / "broken", precision=mode).speak("The kettle.")
    assert speech.seconds > 0.05 and 0 < abs(speech.audio).max() <= 1


def test_a_callback_gets_each_line_in_the_callers_thread(configure, tmp_path):
    heard, threads = [], set()

    def callback(line):
        heard.append(line)
        threads.add(threading.current_thread())

    train(configure(tmp_path, {"checkpoint_every": 4, "log_every": 3}), on_metrics=callback)
    assert heard == read_metrics(tmp_path) and threads == {threading.current_thread()}
    assert [line["step"] for line in heard] == [3, 4, 6, 8, 9, 12] and "val_loss" in heard[-1]


@pytest.mark.slow
def test_a_truncated_checkpoint_falls_back_and_logs_no_step_twice(
    configure, tmp_path, runs, caplog
):
    schedule = {"checkpoint_every": 4}
    train(configure(tmp_path / "a", schedule))
    newest = list_checkpoints(shutil.copytree(tmp_path / "a", tmp_path / "b"))[-1]
    newest.write_bytes(newest.read_bytes()[:-100])
    train(configure(tmp_path / "b", schedule))
    assert "damaged" in caplog.text
    runs.assert_each_step_logged_once(tmp_path / "b", 12)
    assert_same_voice(tmp_path / "a", tmp_path / "b")


def test_a_finished_run_is_left_alone_until_given_more_steps(configure, tmp_path):
    train(configure(tmp_path))
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert train(configure(tmp_path)).finished
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
    assert train(configure(tmp_path, {"max_steps": 15})).step == 15


def test_a_run_is_never_overwritten_by_another(configure, tmp_path, corpus, tiny_model):
    run_dir = tmp_path / "run"
    train(configure(run_dir))
    with pytest.raises(TrainingError, match=r"model\.width=32, not 16"):
        train(configure(run_dir, model=replace(tiny_model, width=16)))
    (corpus / "wavs/demo-001.ogg").unlink()
    with pytest.raises(TrainingError, match="other audio or texts: clips 12, now 11"):
        train(configure(run_dir, data=DataConfig(path=corpus)))
    with claim(run_dir), pytest.raises(TrainingError, match="Another job"):
        train(configure(run_dir))
    shutil.rmtree(run_dir / "checkpoints")
    with pytest.raises(TrainingError, match="no whole checkpoint"):
        train(configure(run_dir))
    (run_dir / "config.yaml").write_text("mine: true")
    with pytest.raises(TrainingError, match="would be lost"):
        train(configure(run_dir))


def test_three_clips_of_two_speakers_train(configure, tmp_path, corpus, caplog):
    rows = zip(read_metadata(corpus), ["anna", "anna", "ben"], strict=False)
    write_metadata(corpus, [(row[0], name, row[1]) for row, name in rows])
    voice = Voice.load(train(configure(tmp_path / "run", data=DataConfig(path=corpus))).run_dir)
    assert "validation uses the training clips" in caplog.text
    anna, ben = (voice.speak("The kettle.", speaker=name).mel for name in voice.speakers)
    assert anna.tolist() != ben.tolist()
    with pytest.raises(ConfigError, match="anna, ben"):
        voice.speak("Hello.", speaker="carl")
