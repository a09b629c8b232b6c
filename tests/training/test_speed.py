from dataclasses import replace
from itertools import cycle

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from fastspeech import ops
from fastspeech.engine import cpu_threads
from fastspeech.engine.optim.muon import MuonAdamW
from fastspeech.ops.native import matmul_backend
from fastspeech.ops.native.threads import choose_threads
from fastspeech.preparation import prepare
from fastspeech.text import SymbolTable
from fastspeech.training import recipe, train
from fastspeech.training.batches import FixedBudget
from fastspeech.training.dataset import split

from ..helpers import assert_same_voice, read_config


def test_the_count_of_flops_agrees_with_torchs(make_setting, mel_model):
    with (
        ops.use_kernels("reference"),
        sdpa_kernel(SDPBackend.MATH),
        FlopCounterMode(display=False) as counter,
    ):
        trainer = make_setting(mel_model).trainer()
        batch = trainer.task.data.batch([0])
        trainer.forward_backward(trainer.phases[0], batch, {})
        assert 0.98 < trainer.task.work([batch], [[0]])["flops"] / counter.get_total_flops() < 1.02


@pytest.mark.parametrize("fixed", [False, True])
def test_a_batch_holds_its_clips_and_only_the_targets_of_its_head(make_setting, fixed):
    setting = make_setting()
    corpus, data, indices = setting.corpus, setting.task().data, [4, 0, 7]
    shape = FixedBudget.of(data.lengths, data.phone_counts, 4000).shape if fixed else None
    batch, symbols = data.batch(indices, shape), SymbolTable(setting.voice.symbols)
    assert list(batch.targets) == ["features"]
    assert data.counts(indices).tolist() == [int(count) for count in batch.counts()]
    found = (
        batch.phones.unpack(batch.tokens),
        batch.frames.packing.unpack(batch.targets["features"]),
    )
    for index, tokens, features in zip(indices, *found, strict=True):
        clip = split(corpus)[0][index]
        assert tokens.tolist() == symbols.encode(corpus.phones(clip)).tolist()
        assert features.tolist() == corpus.array("features", clip).values.tolist()


@pytest.mark.parametrize("shape", [(3, 20, 70), (3, 70, 20), (33, 33), (100, 7), (150, 170)])
def test_the_muon_kernel_takes_the_steps_of_the_plain_form(shape):
    start, gradients, ends = torch.randn(shape), torch.randn(4, *shape), []
    gradients[1, 0, 0] = torch.inf
    for route in ("native", "torch"):
        weight = torch.nn.Parameter(start.clone())
        optimizer = MuonAdamW([{"params": [weight], "muon": True}], lr=0.1, weight_decay=0.2)
        for step, weight.grad in enumerate(gradients):
            optimizer.found_inf = torch.tensor(float(step == 1))
            with matmul_backend.use_matmul_backend(route):
                optimizer.step()
        ends.append([weight.detach() - start, optimizer.state[weight]["exp_avg"]])
    for ours, plain in zip(*ends, strict=True):
        assert (ours - plain).norm() < 2e-3 * plain.norm()


@pytest.mark.slow
def test_a_run_keeps_its_route_when_the_machine_would_choose_another(
    configure, tmp_path, monkeypatch
):
    monkeypatch.setattr(recipe, "fastest_matmul_backend", lambda *_: "torch")
    whole = train(configure(tmp_path / "whole")).run_dir
    train(configure(tmp_path / "resumed", {"max_minutes": 0}))
    monkeypatch.setattr(recipe, "fastest_matmul_backend", lambda *_: "native")
    assert_same_voice(whole, train(configure(tmp_path / "resumed")).run_dir)
    other = train(configure(tmp_path / "other")).run_dir
    with pytest.raises(AssertionError):
        assert_same_voice(whole, other)
    configs = [read_config(run) for run in (whole, other)]
    assert [config["products"] for config in configs] == ["torch", "native"]


@pytest.mark.slow
def test_a_command_without_the_kernels_does_not_change_a_runs_route(configure, tmp_path, caplog):
    train(configure(tmp_path / "run", {"max_minutes": 0}, products="native"))
    with caplog.at_level("INFO"):
        train(configure(tmp_path / "run", {"max_minutes": 0}, kernels="reference"))
        assert "products=torch for now" in caplog.text
        assert "kernels=reference products=torch" in caplog.text
        caplog.clear()
        train(configure(tmp_path / "run", kernels="native"))
    assert "kernels=native products=native" in caplog.text


def test_kernels_with_one_thread_leave_the_products_to_torch(
    configure, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(matmul_backend, "_vector_level", lambda: "avx2")
    monkeypatch.setattr(matmul_backend, "_links_openmp", matmul_backend._links_openmp.__wrapped__)
    assert matmul_backend.is_native(False)
    monkeypatch.setattr(matmul_backend, "load", lambda _: object())
    assert not matmul_backend.is_native(False) and "without OpenMP" in caplog.text
    run = train(configure(tmp_path / "run", {"max_minutes": 0})).run_dir
    assert read_config(run)["products"] == "torch"


def test_the_machines_load_changes_no_weight(configure, tmp_path, monkeypatch, tiny_model):
    model, counts = replace(tiny_model, width=64, attention=True), cycle([1, 3, 2])
    steady = train(configure(tmp_path / "steady", model=model, products="native")).run_dir
    monkeypatch.setattr(
        cpu_threads.ThreadGovernor, "__call__", lambda _: choose_threads(next(counts))
    )
    assert_same_voice(
        steady, train(configure(tmp_path / "shaken", model=model, products="native")).run_dir
    )


@pytest.mark.parametrize(
    ("machine", "width", "mode"),
    [("cpu+bf16", 384, "bf16_amp"), ("cpu+bf16", 128, "fp32"), ("cpu", 384, "fp32")],
)
def test_auto_takes_a_cpus_bf16_units_for_a_large_model(
    configure, tiny_model, hardware, monkeypatch, machine, width, mode
):
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    config = configure(None, model=replace(tiny_model, width=width))
    chosen = recipe.choose_recipe(config, prepare(config.data), hardware(machine))
    assert chosen.precision.name == mode


@pytest.mark.parametrize("asked", [None, True])
def test_a_gpu_without_the_kernels_does_not_compile(configure, hardware, caplog, asked):
    config = configure(None, {"max_steps": 10**6, "compile": asked})
    corpus, gpu = prepare(config.data), hardware("9.0")
    assert recipe.choose_recipe(config, corpus, gpu).train.compile
    assert not recipe.choose_recipe(replace(config, kernels="reference"), corpus, gpu).train.compile
    assert ("without torch.compile" in caplog.text) == bool(asked)
