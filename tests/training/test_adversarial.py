"""The default architecture, whose discriminator joins a run part of the way through."""

from dataclasses import replace
from importlib import import_module
from itertools import chain

import pytest
import torch

from fastspeech import Voice, modes
from fastspeech.engine import acceleration
from fastspeech.engine.loader import Loader
from fastspeech.errors import ConfigError, TrainingError
from fastspeech.training import train
from fastspeech.voice import VoiceFile

from ..helpers import assert_same_voice, checkpoints_of, read_metrics

CPU = torch.device("cpu")


@pytest.fixture
def setting(make_setting, tiny_model):
    yield make_setting(
        tiny_model, adversarial_from=0, shuffle_words=0, energy_noise=0, compile=True
    )
    torch.compiler.reset()


@pytest.mark.slow
@pytest.mark.parametrize("mode", modes.names())
@pytest.mark.usefixtures("every_precision")
def test_a_run_resumes_bit_for_bit_on_both_sides_of_the_discriminators_start(
    configure, tmp_path, monkeypatch, mode
):
    monkeypatch.setattr("fastspeech.training.validation.Validator.preview", lambda *_: {})
    precision = modes.named(mode)
    precision = replace(precision, loss_scale=256.0 if "fp16" in mode else precision.loss_scale)
    schedule = {"max_steps": 4, "log_every": 1, "adversarial_from": 2}
    train(configure(tmp_path / "whole", schedule, precision=precision))
    for _ in range(4):
        train(configure(tmp_path / "cut", schedule | {"max_minutes": 0}, precision=precision))
    assert_same_voice(tmp_path / "whole", tmp_path / "cut")
    whole, cut = (checkpoints_of(tmp_path / name).latest().state for name in ("whole", "cut"))
    torch.testing.assert_close(whole, cut, rtol=0, atol=0)
    lines = read_metrics(tmp_path / "whole")
    assert ["discriminator_loss" in line for line in lines] == [False, False, True, True]
    assert ["adversarial_loss" in line for line in lines] == [False, False, True, True]
    assert whole["discriminator.optimizer"]["applied_steps"] == 2
    assert lines[-1]["discriminator_skipped_steps"] == 0
    assert not any("discriminator" in name for name in VoiceFile.load(tmp_path / "cut").weights)


def test_the_losses_do_not_depend_on_how_clips_are_packed(setting, monkeypatch, unaugmented):
    # At a kink, one rounding error changes a gradient by much more than itself.
    monkeypatch.setattr("torch.nn.functional.leaky_relu", lambda x, _: x.tanh())
    setting.voice = replace(setting.voice, model=replace(setting.voice.model, dropout=0))
    joined, summed = setting.trainer(), setting.trainer()
    step = next(Loader(summed.task, seed=1, accumulate=3).steps(CPU))
    expected = joined.step([joined.task.data.batch(list(chain(*step.plan)))])
    torch.testing.assert_close(summed.step(step.batches), expected)
    for found, wanted in zip(summed.phases, joined.phases, strict=True):
        torch.testing.assert_close(found.gradients, wanted.gradients)


@pytest.mark.slow
def test_both_phases_can_be_recorded_and_replayed(setting, traced):
    eager, trainer = setting.trainer("fp16_master"), setting.trainer("fp16_master")
    batches = Loader(trainer.task, seed=1).peek(5)
    assert acceleration.accelerate(trainer, batches[:2], compile=False, graph=True) == "CUDA graphs"
    found, expected = ([t.step([b], [7]) for b in batches] for t in (trainer, eager))
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    assert len(found[0]) == 2


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", "meta"])  # which takes a GPU's branches
def test_both_phases_compile_whole(setting, monkeypatch, device):
    monkeypatch.setattr(import_module("torch.optim.adam"), "_device_dtype_check_for_fused", id)
    trainer = setting.trainer("bf16_master", torch.device(device))
    batch, outputs = Loader(trainer.task, seed=1).peek(1)[0].to(device), {}
    for phase in trainer.phases:
        loss = torch.compile(phase.loss, fullgraph=True, backend="eager")(batch, outputs)["loss"]
        assert loss.requires_grad and (loss.is_meta or loss > 0)


def test_neither_phase_waits_for_the_device(setting, monkeypatch):
    monkeypatch.setattr(import_module("torch.optim.adam"), "_device_dtype_check_for_fused", id)
    trainer, outputs = setting.trainer("bf16_master", torch.device("meta")), {}
    batch = Loader(trainer.task, seed=1).peek(1)[0]
    for passes in trainer.passes:
        losses, outputs = passes.forward_backward(batch, outputs)
        assert losses["loss"].is_meta


def test_the_discriminator_learns_and_its_verdict_reaches_the_model(run, make_setting, tiny_model):
    judged = [line for line in read_metrics(run) if "discriminator_loss" in line]
    assert judged[-1]["discriminator_loss"] < 0.7 * judged[0]["discriminator_loss"]
    gradients = []
    setting = make_setting(tiny_model, adversarial_from=1)
    for step in (0, 1):
        trainer = setting.trainer()
        trainer.begin(step)
        trainer.step(Loader(trainer.task, seed=1).peek(1), [1])
        gradients.append(trainer.phases[0].gradients)
    assert not torch.equal(*gradients)


@pytest.mark.slow
@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_a_voice_has_the_sample_rate_that_it_was_given(configure, tmp_path, rate):
    config = configure(tmp_path / "run", {"max_steps": 2})
    train(replace(config, data=replace(config.data, sample_rate=rate)))
    for vocoder in ("auto", "griffin_lim"):
        speech = Voice.load(tmp_path / "run", device="cpu", vocoder=vocoder).speak("Hello.")
        assert speech.sample_rate == rate
        assert speech.mel.shape == (80, len(speech.audio) / speech.settings.hop)
    with pytest.raises(TrainingError, match=f"speaks at {rate} Hz. Leave out data.sample_rate"):
        train(configure(tmp_path / "tuned", init_from=tmp_path / "run"), given=["data.sample_rate"])


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("", ("small", "source_filter", False)),
        ("model=small", ("small", "source_filter", False)),
        ("model.attention=true", ("small", "source_filter", True)),
        ("model.output=mel", ("small", "mel", True)),
        ("model=base", ("base", "source_filter", True)),
    ],
)
def test_the_architecture_is_chosen_with_or_without_a_size(parse, make_setting, keys, expected):
    model = make_setting(parse("train", *keys.split()).model).config.model
    assert (model.name, model.output, model.attention) == expected


def test_attention_is_true_false_or_auto(parse):
    with pytest.raises(ConfigError, match="true, false or auto, not 2"):
        parse("train", "model.attention=2")


def test_a_run_keeps_its_output_unless_another_is_asked_for(
    configure, mel_model, mel_run, tmp_path
):
    as_a_preset, other = (replace(mel_model, output=name) for name in ("auto", "source_filter"))
    assert train(configure(mel_run, {"max_steps": 150}, model=as_a_preset)).finished
    train(configure(tmp_path / "tuned", {"max_steps": 1}, model=as_a_preset, init_from=mel_run))
    assert VoiceFile.load(tmp_path / "tuned").model.output == "mel"
    for keys in ({"run_dir": mel_run}, {"run_dir": tmp_path / "new", "init_from": mel_run}):
        with pytest.raises(TrainingError, match=r"model\.output=mel, not source_filter"):
            train(configure(model=other, **keys))


def test_a_mel_model_refuses_a_discriminator(make_setting, mel_model):
    with pytest.raises(ConfigError, match="no discriminator"):
        make_setting(mel_model, adversarial_weight=0.1)
