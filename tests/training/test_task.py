from dataclasses import replace

import pytest
import torch

from fastspeech import ops
from fastspeech.config import TrainConfig
from fastspeech.training.dataset import split
from fastspeech.training.recipe import choose_recipe
from fastspeech.training.task import parameter_groups

CPU = torch.device("cpu")


@pytest.fixture
def setting(make_setting, tiny_model):
    setting = make_setting(replace(tiny_model, attention=True), adversarial_weight=0)
    setting.batch = setting.task().data.batch([0, 1])
    return setting


def test_the_rate_warms_up_holds_and_decays(make_setting):
    (phase, _), (longer, _) = (make_setting(max_steps=n).task().phases() for n in (100, 1000))
    rates = phase.schedule(torch.arange(100))
    assert rates[0] == pytest.approx(0.2)
    assert rates[4:41].eq(1).all()
    assert rates[41:].diff().lt(0).all() and 0 < rates[-1] < 0.02
    assert longer.schedule(torch.tensor(100)) == 1


def test_the_model_puts_each_parameter_in_one_group(setting):
    model = setting.task().model
    names = {parameter: name for name, parameter in model.named_parameters()}
    groups = {key: [names[p] for p in group] for key, group in parameter_groups(model).items()}
    assert sorted(name for group in groups.values() for name in group) == sorted(names.values())
    assert len(groups["hidden"]) == 2 * 4 and all(".blocks." in name for name in groups["hidden"])
    assert {"encoder.symbol.weight", "head.projection.weight"} < set(groups["matrices"])


def test_the_fused_optimizer_matches_the_plain_one(setting):
    results = []
    for kernels in ("native", "reference"):
        with ops.use_kernels(kernels):
            trainer = setting.trainer()
        optimizer = trainer.phases[0].optimizer
        assert optimizer.defaults["fused"] == (kernels == "native")
        for group in optimizer.param_groups:
            group["lr"].fill_(0.01)
        for _ in range(5):
            optimizer.backward(
                sum((p * torch.randn_like(p)).sum() for p in trainer.model.parameters())
            )
            optimizer.step()
            optimizer.zero_grad()
        results.append(trainer.weights.state_dict())
    start = torch.from_numpy(setting.voice.weights["head.projection.weight"])
    assert not torch.allclose(results[0]["head.projection.weight"], start, atol=1e-3)
    torch.testing.assert_close(*results, rtol=0, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "stored", "computed"),
    [
        ("fp16_master", torch.float16, torch.float16),
        ("bf16_master", torch.bfloat16, torch.bfloat16),
        ("fp16_amp", torch.float32, torch.float16),
        ("bf16_amp", torch.float32, torch.bfloat16),
    ],
)
@pytest.mark.usefixtures("every_precision")
def test_each_half_mode_follows_fp32(setting, kernels, name, stored, computed):
    curves, seen = [], []
    for mode in ("fp32", name):
        trainer = setting.trainer(mode)
        block = trainer.model.decoder.stack.blocks[0]
        for layer in (block.attention.out, block.feed_forward.contract):
            layer.register_forward_hook(lambda _, x, y: seen.append({x[0].dtype, y.dtype}))
        curves.append(torch.stack([trainer.step([setting.batch])[0]["loss"] for _ in range(20)]))
    assert block.feed_forward.expand.weight.dtype == stored
    assert seen == [{torch.float32}] * 40 + [{computed}] * 40
    assert {weight.dtype for weight in trainer.weights.state_dict().values()} == {torch.float32}
    assert curves[0][-1] < 0.9 * curves[0][0]
    torch.testing.assert_close(*curves, rtol=0.01, atol=0)


def test_a_skipped_step_does_not_advance_the_schedule(setting):
    trainer = setting.trainer("fp16_master")
    [phase] = trainer.phases
    phase.optimizer.scale.value.fill_(2**24)
    trainer.step([setting.batch])
    first = phase.status(1)["lr"]
    trainer.step([setting.batch])
    assert phase.status(2) == {"lr": first, "loss_scale": 2**22, "skipped_steps": 2}
    torch.testing.assert_close(
        {k: v.numpy() for k, v in trainer.weights.state_dict().items()},
        setting.voice.weights,
        rtol=0,
        atol=0,
    )


def test_a_nan_gradient_costs_only_its_own_step(setting):
    trainer, batch = setting.trainer(), setting.batch
    trainer.step([replace(batch, prosody=batch.prosody * torch.nan)])
    assert trainer.phases[0].optimizer.applied_steps == 0
    trainer.step([batch])
    assert trainer.phases[0].optimizer.applied_steps == 1
    assert all(weight.isfinite().all() for weight in trainer.averaged_weights().values())


def test_validation_clips_are_held_out_and_cost_no_sound(setting):
    training, validation = split(setting.corpus)
    assert len(validation) == 1 and validation[0] not in training and len(training) == 11
    heard = {phone.symbol for clip in training for phone in setting.corpus.phones(clip)}
    assert heard == set(setting.voice.symbols)


def test_auto_settings_follow_the_corpus_and_device(setting, hardware):
    corpus, gpu = setting.corpus, hardware("7.5")

    def chosen(device):
        recipe = choose_recipe(TrainConfig(), corpus, device)
        return recipe.model.name, recipe.precision.name

    assert (chosen(CPU), chosen(gpu)) == (("small", "fp32"), ("small", "fp16_master"))
    corpus.clips = corpus.clips * 1000
    assert (chosen(CPU), chosen(gpu)) == (("small", "fp32"), ("base", "fp16_master"))


def test_the_budget_always_holds_the_longest_clip(make_setting, caplog):
    setting = make_setting(batch_frames=10)
    assert setting.config.train.batch_frames == max(clip.frames for clip in setting.corpus.clips)
    assert "raised" in caplog.text
