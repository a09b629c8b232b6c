from dataclasses import replace

import pytest
import torch

from fastspeech import modes, ops
from fastspeech.config import TrainConfig
from fastspeech.corpus import prepare
from fastspeech.training.dataset import Dataset, new_voice, split
from fastspeech.training.learner import Learner, learning_rate
from fastspeech.training.recipe import choose_recipe

CPU = torch.device("cpu")


@pytest.fixture
def parts(configure):
    config = configure(None, {"max_steps": 100})
    corpus = prepare(config.data)
    recipe = choose_recipe(config, None, corpus, CPU)
    voice = new_voice(corpus, recipe.model)
    return corpus, recipe, voice, Dataset(corpus, corpus.clips, voice).batch([0, 1])


def in_half(recipe, mode="fp16_master"):
    return replace(recipe, precision=modes.named(mode))


def test_the_rate_warms_up_holds_and_decays(parts):
    recipe = parts[1]
    rates = learning_rate(torch.arange(100), recipe) / recipe.learning_rate
    assert rates[0] == pytest.approx(0.2)
    assert rates[4:41].eq(1).all()
    assert rates[41:].diff().lt(0).all() and 0 < rates[-1] < 0.02
    longer = replace(recipe, max_steps=1000)
    assert learning_rate(torch.tensor(100), longer) == pytest.approx(recipe.learning_rate)


def test_the_fused_optimizer_matches_the_plain_one(parts):
    _, recipe, voice, _ = parts
    results = []
    for kernels in ("native", "reference"):
        with ops.use_kernels(kernels):
            learner = Learner(voice.load_model(), recipe, CPU)
        assert learner.optimizer.optimizer.defaults["fused"] == (kernels == "native")
        learner.lr.fill_(0.01)
        torch.manual_seed(1)
        for _ in range(5):
            loss = sum((p * torch.randn_like(p)).sum() for p in learner.model.parameters())
            learner.optimizer.backward(loss)
            learner.optimizer.step()
            learner.optimizer.zero_grad()
        results.append(learner.weights())
    assert not torch.allclose(results[0]["mel.weight"], voice.weights["mel.weight"], atol=1e-3)
    torch.testing.assert_close(*results, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "stored", "computed"),
    [
        ("fp16_master", torch.float16, torch.float16),
        ("bf16_master", torch.bfloat16, torch.bfloat16),
        ("fp16_amp", torch.float32, torch.float16),
        ("bf16_amp", torch.float32, torch.bfloat16),
    ],
)
def test_each_half_mode_follows_fp32(parts, monkeypatch, kernels, name, stored, computed):
    # Torch can autocast to either type on any CPU, if slowly.
    monkeypatch.setattr("fastspeech.utils.autocast.shortfall", lambda *_: None)
    _, recipe, voice, batch = parts
    curves, seen = [], []
    for mode in (recipe, in_half(recipe, name)):
        learner = Learner(voice.load_model(), mode, CPU)
        block = learner.model.decoder.blocks[0]
        for layer in (block.attention.out, block.feed_forward.contract):
            layer.register_forward_hook(lambda _, x, y: seen.append({x[0].dtype, y.dtype}))
        torch.manual_seed(1)
        curves.append(torch.stack([learner.step(batch)[0] for _ in range(20)]))
    assert block.feed_forward.expand.weight.dtype == stored
    assert seen == [{torch.float32}] * 40 + [{computed}] * 40
    assert {weight.dtype for weight in learner.weights().values()} == {torch.float32}
    assert curves[0][-1] < 0.9 * curves[0][0]
    torch.testing.assert_close(*curves, rtol=0.01, atol=0)


def test_a_skipped_step_does_not_advance_the_schedule(parts):
    _, recipe, voice, batch = parts
    learner = Learner(voice.load_model(), in_half(recipe), CPU)
    learner.optimizer.scale.value.fill_(2**24)
    learner.step(batch)
    first = float(learner.lr)
    learner.step(batch)
    assert (float(learner.lr), learner.optimizer.scale.value) == (first, 2**22)
    torch.testing.assert_close(learner.weights(), voice.weights, rtol=0, atol=0)


def test_a_nan_gradient_costs_only_its_own_step(parts):
    _, recipe, voice, batch = parts
    learner = Learner(voice.load_model(), recipe, CPU)
    learner.step(replace(batch, prosody=batch.prosody * torch.nan))
    assert learner.optimizer.applied_steps == 0
    learner.step(batch)
    assert learner.optimizer.applied_steps == 1
    assert all(weight.isfinite().all() for weight in learner.voice_weights().values())


def test_validation_clips_are_held_out_and_cost_no_sound(parts):
    corpus = parts[0]
    training, validation = split(corpus)
    assert len(validation) == 1 and validation[0] not in training and len(training) == 11
    heard = {phone.symbol for clip in training for phone in corpus.phones(clip)}
    assert heard == set(parts[2].symbols)


def test_auto_settings_follow_the_corpus_and_device(parts, hardware):
    corpus, gpu = parts[0], hardware("7.5")

    def chosen(device):
        recipe = choose_recipe(TrainConfig(), None, corpus, device)
        return recipe.model.name, recipe.precision.name

    assert (chosen(CPU), chosen(gpu)) == (("small", "fp32"), ("small", "fp16_master"))
    corpus.clips = corpus.clips * 1000
    assert (chosen(CPU), chosen(gpu)) == (("small", "fp32"), ("base", "fp16_master"))


def test_the_budget_always_holds_the_longest_clip(parts, configure, caplog):
    recipe = choose_recipe(configure(None, {"batch_frames": 10}), None, parts[0], CPU)
    assert recipe.batch_frames == max(clip.frames for clip in parts[0].clips)
    assert "raised" in caplog.text
