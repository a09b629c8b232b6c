from dataclasses import replace

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fastspeech import modes
from fastspeech.common.checkpoint_paths import list_checkpoints
from fastspeech.errors import TrainingError
from fastspeech.training import train
from fastspeech.voice import VoiceFile

from ..helpers import read_metrics

HALF = modes.named("fp16_master")


@pytest.mark.slow
def test_underflow_is_shown_for_each_layer_and_cured_by_the_loss_scale(
    configure, tmp_path, monkeypatch
):
    monkeypatch.setattr("fastspeech.model.variance_adaptor._LOSS_WEIGHT", 1e-4)  # tiny gradients
    worst = {}
    for scale in (1.0, "dynamic"):
        run_dir = tmp_path / str(scale)
        schedule = {"max_steps": 4, "batch_frames": 3000}
        train(configure(run_dir, schedule, precision=replace(HALF, loss_scale=scale)))
        board = EventAccumulator(str(run_dir)).Reload()
        tags = [tag for tag in board.Tags()["scalars"] if tag.startswith("underflow/")]
        assert {"variance_adaptor.pitch.gru", "decoder.stack.blocks.0.feed_forward.expand"} <= {
            tag.removeprefix("underflow/") for tag in tags
        }
        worst[scale] = max(board.Scalars(tag)[-1].value for tag in tags)
        assert read_metrics(run_dir)[-1]["underflow"] == pytest.approx(worst[scale])
    assert worst[1.0] > 0.01 and worst[1.0] > 3 * worst["dynamic"]


def test_a_loss_that_stays_nan_stops_the_run(configure, tmp_path):
    with pytest.raises(TrainingError, match=r"(?s)30 steps in a row.*encoder\..*learning_rate"):
        train(configure(tmp_path, {"learning_rate": 1e30, "max_steps": 80}))
    assert read_metrics(tmp_path)[-1]["loss"] is None
    assert not (tmp_path / "voice.safetensors").exists()


@pytest.mark.parametrize("step", [5, 8])
def test_broken_weights_never_replace_a_good_checkpoint(configure, tmp_path, after_each_step, step):
    def damage(trainer):
        if trainer.phases[0].optimizer.applied_steps == step:
            weight = trainer.model.decoder.stack.blocks[0].feed_forward.expand.weight
            for tensor in (weight, trainer.phases[0].optimizer.master(weight)):
                tensor.data.fill_(60_000).index_fill_(1, torch.arange(16), 0)

    after_each_step(damage)
    with pytest.raises(
        TrainingError, match=r"output of decoder\.stack\.blocks\.0\.feed_forward\.expand"
    ):
        train(configure(tmp_path, {"checkpoint_every": 4}, precision=replace(HALF, loss_scale=8.0)))
    assert [path.stem[-1] for path in list_checkpoints(tmp_path)] == ["4"]
    assert all(abs(weight).max() < 100 for weight in VoiceFile.load(tmp_path).weights.values())


def test_a_collapsed_loss_scale_stops_the_run(configure, tmp_path, after_each_step):
    def spoil_gradient(trainer):
        trainer.model.variance_adaptor.pitch.out.bias.register_hook(lambda grad: grad * torch.inf)

    after_each_step(spoil_gradient)
    with pytest.raises(
        TrainingError, match=r"collapsed to 1 .*gradient of variance_adaptor\.pitch\.out\.bias"
    ):
        train(configure(tmp_path, {"max_steps": 80}, precision=HALF))
    assert read_metrics(tmp_path)[-1]["skipped_steps"] >= 16
