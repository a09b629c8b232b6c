"""GradSync in one process, with a fake group that doubles tensors as an identical peer would."""

from contextlib import contextmanager

import pytest
import torch
from torch import nn

from fastspeech.engine.distributed import grad_sync
from fastspeech.utils import Precision


class Doubling:
    def __init__(self, log):
        self._log = log

    def start_all_reduce(self, tensor):
        self._log.append("sent")
        sent = tensor.clone()
        return lambda: tensor.copy_(2 * sent)


class ThreeLayers:
    def __init__(self, dtype):
        self.log, self.x = [], torch.randn(5, 16)
        self.model = nn.Sequential(*(nn.Linear(16, 16) for _ in range(3)))
        self.precision, plain = Precision(dtype), torch.optim.SGD(self.model.parameters())
        self.optimizer = self.precision.prepare(self.model, [nn.Linear], plain, flat=True)
        self.gradients = self.optimizer.flat_gradients()
        self.grad_sync = grad_sync.GradSync(self.optimizer.flat_buffers(), Doubling(self.log))

    def forward_backward(self, first=0):
        x = self.x
        for layer in self.model[first:]:
            x = layer(x)
            x.register_hook(lambda _: self.log.append("layer"))
        self.precision.backward(x.sum(), self.optimizer)
        self.optimizer.zero_grad()
        return self.gradients.clone()


@pytest.fixture(params=[torch.float32, torch.bfloat16], ids=str)
def setup(request, monkeypatch):
    monkeypatch.setattr(grad_sync, "BUCKET_BYTES", 4 * 512)  # a layer
    return ThreeLayers(request.param)


@pytest.mark.parametrize("accumulated", [False, True])
def test_a_layers_gradients_leave_before_the_layer_below_has_any(setup, accumulated):
    alone = setup.forward_backward()
    assert setup.log == ["layer"] * 3
    with setup.grad_sync.overlapped(accumulated):
        setup.forward_backward()
    assert setup.log[3:] == ["layer", "sent"] * 3
    assert torch.equal(setup.gradients, (4 if accumulated else 2) * alone)


def test_a_layer_that_is_not_used_is_sent_as_zeros(setup):
    expected = 2 * setup.forward_backward(first=1)
    setup.forward_backward()
    with setup.grad_sync.overlapped(False):
        setup.forward_backward(first=1)
    assert torch.equal(setup.gradients, expected) and setup.log.count("sent") == 3


def test_after_a_graph_each_bucket_waits_only_for_its_own_event(setup, monkeypatch):
    class Event:
        def __init__(self, external):
            assert external

        def record(self):
            setup.log.append(self)

    class Stream:
        wait_event = setup.log.append

    @contextmanager
    def on(stream):
        yield
        setup.log.append("left")

    for name, stand_in in {"Event": Event, "Stream": Stream, "stream": on}.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    bucket_events = []
    for _ in range(2):  # a capture warms up first
        setup.log.clear()
        alone = setup.grad_sync.recording_events(bucket_events)(setup.forward_backward)()
    assert setup.log == [entry for event in bucket_events for entry in ("layer", event)]
    setup.log.clear()
    with setup.grad_sync.overlapped(False, bucket_events):
        pass  # a replay runs no Python
    assert setup.log == [entry for event in bucket_events for entry in (event, "sent", "left")]
    assert len(bucket_events) == 3 and torch.equal(setup.gradients, 2 * alone)
