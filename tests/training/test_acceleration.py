"""The GPU's step with no GPU: on the meta device, compiled for the CPU, and as a recorded graph."""

import json
import threading
from contextlib import nullcontext
from dataclasses import replace

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fastspeech import modes
from fastspeech.corpus import prepare
from fastspeech.training import acceleration, feed, train
from fastspeech.training.acceleration import accelerate
from fastspeech.training.batches import Cursor
from fastspeech.training.dataset import Dataset, new_voice
from fastspeech.training.learner import Learner
from fastspeech.training.recipe import choose_recipe

CPU, META = torch.device("cpu"), torch.device("meta")


class Setting:
    def __init__(self, config):
        corpus = prepare(config.data)
        self.recipe = choose_recipe(config, None, corpus, CPU)
        self.voice = new_voice(corpus, self.recipe.model)
        self.data = Dataset(corpus, corpus.clips, self.voice)
        self.feed = feed.Feed(self.data, self.recipe, CPU, fixed=True)
        self.batches = self.feed.samples(Cursor(), 20)

    def learner(self, mode="fp32", device=CPU):
        torch.manual_seed(1)
        recipe = replace(self.recipe, precision=modes.named(mode))
        return Learner(self.voice.load_model(), recipe, device)

    def curve(self, step):
        return torch.stack([step(batch) for batch in self.batches])


@pytest.fixture
def setting(configure):
    yield Setting(configure(None, {"max_steps": 100, "batch_frames": 1100, "shuffle_words": 0}))
    torch.compiler.reset()


@pytest.fixture
def traced(monkeypatch):
    """As a CUDA graph does, a trace replays operators on the same tensors, and runs no Python."""
    monkeypatch.setattr(acceleration, "capture", lambda run, _: make_fx(run)())


def test_every_batch_has_one_shape_and_the_losses_of_its_clips_alone(setting):
    assert len({batch.frames.packing.sizes for batch in setting.batches}) == 20
    assert len({tuple(x.shape for x in batch.tensors()) for batch in setting.batches}) == 1
    clips, fixed, *_ = next(setting.feed.after(Cursor()))
    found = []
    for batch in (fixed, setting.data.batch(clips)):
        learner = setting.learner()
        found.append([learner.step(batch), learner.optimizer.flat_gradients()])
    torch.testing.assert_close(*found)


class OneDevice(TorchDispatchMode):
    """Stricter than the meta device itself, which lets a CPU scalar or a copy through."""

    def __init__(self):
        super().__init__()
        self.operators = set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        # It changes tensors in place, and torch has no meta kernel for it.
        adamw = operator is torch.ops.aten._fused_adamw_.tensor_lr
        result = None if adamw else operator(*args, **(kwargs or {}))
        tensors = [x for x in tree_leaves([args, kwargs, result]) if torch.is_tensor(x)]
        assert all(x.is_meta for x in tensors), operator
        self.operators.add(operator.__name__.partition(".")[0])
        return result


@pytest.mark.parametrize("mode", ["fp32", "fp16_master", "bf16_master"])
def test_a_whole_step_never_waits_and_makes_no_cpu_tensor(setting, mode):
    learner, batch = setting.learner(mode, META), setting.batches[0].to(META)
    with OneDevice() as seen:
        assert learner.step(batch).is_meta
    assert {"_fused_adamw_", "gru_backward", "relu_dropout"} <= seen.operators
    assert ("_varlen_attn_backward" in seen.operators) == (mode != "fp32")


def test_it_compiles_once_as_one_graph_and_gives_the_eager_losses(setting):
    expected = setting.curve(setting.learner("fp16_master").step)
    learner, counters = setting.learner("fp16_master"), torch._dynamo.utils.counters
    counters.clear()
    step, name = accelerate(learner, setting.batches[:2], compile=True, graph=False)
    assert name == "torch.compile"
    torch.testing.assert_close(setting.curve(step), expected, rtol=0.01, atol=0.01)
    assert counters["stats"]["unique_graphs"] == 1


@pytest.mark.parametrize("mode", ["fp32", "fp16_master"])
def test_a_recorded_step_trains_as_the_eager_one_does_through_overflows(setting, traced, mode):
    eager = setting.learner(mode)
    eager.optimizer.scale.value.mul_(16 if mode == "fp16_master" else 1)
    expected = setting.curve(eager.step)
    learner = setting.learner(mode)
    learner.optimizer.scale.value.mul_(16 if mode == "fp16_master" else 1)
    step, name = accelerate(learner, setting.batches[:2], compile=False, graph=True)
    assert name == "a CUDA graph" and learner.optimizer.applied_steps == 0
    assert torch.equal(setting.curve(step), expected)
    torch.testing.assert_close(learner.weights(), eager.weights(), rtol=0, atol=0)
    assert (learner.optimizer.applied_steps < 20) == (mode == "fp16_master")


def stale(run, learner):
    result = run()
    return lambda: result


def broken(run, learner):
    run()
    raise RuntimeError("planted fault")


@pytest.mark.parametrize(("capture", "why"), [(stale, "differ from"), (broken, "planted fault")])
def test_a_wrong_or_failed_graph_is_announced_and_leaves_no_trace(
    setting, monkeypatch, caplog, capture, why
):
    expected = setting.curve(setting.learner("fp16_master").step)
    monkeypatch.setattr(acceleration, "capture", capture)
    step, name = accelerate(setting.learner("fp16_master"), setting.batches[:2], False, True)
    assert name == "eager" and "without a CUDA graph" in caplog.text and why in caplog.text
    assert torch.equal(setting.curve(step), expected)


def test_prefetched_batches_are_pinned_by_a_thread_and_keep_their_order(setting, monkeypatch):
    threads = set()
    monkeypatch.setattr(torch.cuda, "device", lambda _: nullcontext())
    monkeypatch.setattr(
        torch.Tensor, "pin_memory", lambda x: threads.add(threading.current_thread()) or x
    )
    ahead = feed.prefetched(setting.feed.after(Cursor()), torch.device("cuda:0"))
    for step, expected in enumerate(setting.batches, 1):
        delivery = next(ahead)
        assert delivery.cursor.step == step and torch.equal(delivery.batch.mel, expected.mel)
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
    line = json.loads((tmp_path / "metrics.jsonl").read_text().splitlines()[0])
    assert line["share_of_peak"] > 0 and 0 < line["data_wait"] < 1
