"""The GPU's step with no GPU: on the meta device, compiled for the CPU, and as a recorded graph."""

import json
import threading
from collections import Counter
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from importlib import import_module
from unittest.mock import MagicMock

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fastspeech.engine import acceleration, loader
from fastspeech.engine.acceleration import accelerate
from fastspeech.errors import TrainingError
from fastspeech.training import train

from ..helpers import read_metrics

CPU, META = torch.device("cpu"), torch.device("meta")


@pytest.fixture
def setting(make_setting, tiny_model, unaugmented):
    """With attention, as `base` has, and batches of one shape."""
    model = replace(tiny_model, attention=True)
    setting = make_setting(model, batch_frames=1100, shuffle_words=0, energy_noise=0, compile=True)
    setting.loader = loader.Loader(setting.task(), seed=1)
    setting.batches = setting.loader.peek(20)
    setting.curve = lambda trainer: torch.stack([step(trainer, b) for b in setting.batches])
    yield setting
    torch.compiler.reset()


def step(trainer, batch):
    [losses] = trainer.step([batch], [batch.real_frames])
    return torch.stack([*losses.values()])


def test_every_batch_has_one_shape_and_the_losses_of_its_clips_alone(setting):
    assert len({batch.frames.packing.sizes for batch in setting.batches}) == 20
    assert len({tuple(x.shape for x in batch.tensors()) for batch in setting.batches}) == 1
    first, found = next(setting.loader.steps(CPU)), []
    for batch in (first.batches[0], setting.task().data.batch(first.plan[0])):
        trainer = setting.trainer()
        found.append([step(trainer, batch), trainer.phases[0].gradients])
    torch.testing.assert_close(*found)


class OneDevice(TorchDispatchMode):
    """Stricter than the meta device itself, which lets a CPU scalar or a copy through."""

    def __init__(self):
        super().__init__()
        self.operators = Counter()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        # It changes tensors in place, and torch has no meta kernel for it.
        adamw = operator is torch.ops.aten._fused_adamw_.tensor_lr
        result = None if adamw else operator(*args, **(kwargs or {}))
        tensors = [x for x in tree_leaves([args, kwargs, result]) if torch.is_tensor(x)]
        assert all(x.is_meta for x in tensors), operator
        self.operators[operator.__name__.partition(".")[0]] += 1
        return result


@pytest.mark.parametrize("mode", ["fp32", "fp16_master", "bf16_master"])
def test_a_whole_step_never_waits_and_makes_no_cpu_tensor(setting, mode, monkeypatch):
    monkeypatch.setattr(import_module("torch.optim.adam"), "_device_dtype_check_for_fused", id)
    trainer, batch = setting.trainer(mode, META), setting.batches[0].to(META)
    with OneDevice() as seen:
        assert step(trainer, batch).is_meta
    assert {"_fused_adamw_", "add_norm_backward", "bias_relu", "gather"} <= set(seen.operators)
    # One GRU is the three predictors', and the other the sampler's.
    assert [seen.operators[name] for name in ("gru", "gru_backward", "randint")] == [2, 2, 1]
    assert ("_varlen_attn_backward" in seen.operators) == (mode != "fp32")


@pytest.mark.slow
def test_it_compiles_once_as_one_graph_and_gives_the_eager_losses(setting):
    expected = setting.curve(setting.trainer("fp16_master"))
    trainer, counters = setting.trainer("fp16_master"), torch._dynamo.utils.counters
    counters.clear()
    assert accelerate(trainer, setting.batches[:2], compile=True, graph=False) == "torch.compile"
    torch.testing.assert_close(setting.curve(trainer), expected, rtol=0.01, atol=0.01)
    assert counters["stats"]["unique_graphs"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["fp32", "fp16_master"])
def test_a_recorded_step_trains_as_the_eager_one_does_through_overflows(setting, traced, mode):
    eager, trainer = setting.trainer(mode), setting.trainer(mode)
    for each in (eager, trainer):
        each.phases[0].optimizer.scale.value.mul_(16 if mode == "fp16_master" else 1)
    expected, optimizer = setting.curve(eager), trainer.phases[0].optimizer
    assert accelerate(trainer, setting.batches[:2], compile=False, graph=True) == "CUDA graphs"
    assert optimizer.applied_steps == 0
    assert torch.equal(setting.curve(trainer), expected)
    states = [{k: part.state_dict() for k, part in t.parts().items()} for t in (trainer, eager)]
    torch.testing.assert_close(*states, rtol=0, atol=0)
    assert (optimizer.applied_steps < 20) == (mode == "fp16_master")


def stale(run, _=None):
    result = run()
    return lambda: result


def broken(run, _=None):
    run()
    raise RuntimeError("planted fault")


@pytest.mark.parametrize(("record", "why"), [(stale, "differ from"), (broken, "planted fault")])
def test_a_wrong_or_failed_graph_is_announced_and_leaves_no_trace(
    setting, monkeypatch, caplog, record, why
):
    expected, trainer = (
        setting.curve(setting.trainer("fp16_master")),
        setting.trainer("fp16_master"),
    )
    monkeypatch.setattr(acceleration, "capture", record)
    assert accelerate(trainer, setting.batches[:2], False, True) == "eager"
    assert "without CUDA graphs" in caplog.text and why in caplog.text
    assert torch.equal(setting.curve(trainer), expected)


def test_a_capture_that_fails_stops_the_run_and_names_the_key(setting, monkeypatch):
    @contextmanager
    def failing(*_, **__):
        yield
        raise RuntimeError("operation not permitted when stream is capturing")

    for name in (
        "Stream",
        "CUDAGraph",
        "current_stream",
        "stream",
        "get_sync_debug_mode",
        "set_sync_debug_mode",
    ):
        monkeypatch.setattr(torch.cuda, name, MagicMock())
    monkeypatch.setattr(torch.cuda, "graph", failing)
    with pytest.raises(TrainingError, match=r"(?s)not permitted.*train\.cuda_graph=false"):
        accelerate(setting.trainer(), setting.batches[:2], False, True)


def test_prefetched_batches_are_pinned_by_a_thread_and_keep_their_order(setting, monkeypatch):
    threads = set()
    monkeypatch.setattr(torch.cuda, "device", lambda _: nullcontext())
    monkeypatch.setattr(
        torch.Tensor, "pin_memory", lambda x: threads.add(threading.current_thread()) or x
    )
    ahead = loader.prefetched(setting.loader.steps(CPU), torch.device("cuda:0"))
    for number, expected in enumerate(setting.batches, 1):
        made = next(ahead)
        assert made.number == number and torch.equal(made.batches[0].tokens, expected.tokens)
    ahead.close()
    [thread] = threads
    assert thread is not threading.current_thread() and not thread.is_alive()


@pytest.mark.parametrize("steps", [1, 12])
def test_a_run_logs_its_speed_and_can_write_a_trace(configure, tmp_path, steps):
    train(configure(tmp_path, {"profile": True, "max_steps": steps}))
    events = json.loads((tmp_path / "profile.json").read_text())["traceEvents"]
    names = [event.get("name") for event in events]
    for name in ("data", "step", "forward", "backward", "update"):
        assert names.count(name) == min(steps, 5)
    line = read_metrics(tmp_path)[0]
    assert line["share_of_peak"] > 0 and 0 < line["data_wait"] < 1
