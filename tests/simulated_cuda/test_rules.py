"""The simulated device refuses what CUDA does. Otherwise the commands' tests could not fail."""

import pytest

pytestmark = pytest.mark.slow

_SET_UP = """
import pytest, torch
host, gpu = torch.ones(4), torch.ones(4, device="cuda")
"""


def test_a_tensor_stays_on_its_side(on_device):
    code = """
assert gpu.is_cuda and gpu[1:].sum().device == torch.device("cuda:0") and gpu.cpu().is_cpu
assert torch.nn.Linear(4, 1).cuda()(gpu).is_cuda and (gpu * host.sum()).is_cuda
assert torch.as_tensor(host, device="cuda").is_cuda and host.is_cpu
assert gpu[host.long()].is_cuda and host.to(gpu).is_cuda and gpu.to(host).is_cpu
with pytest.raises(TypeError, match="to numpy"):
    (gpu + 1).view(2, 2).numpy()
for mistake in (
    lambda: gpu + host,
    lambda: host.add_(gpu.sum()),
    lambda: torch.stack([gpu.sum(), host.sum()]),
    lambda: host[gpu.long()],
    lambda: torch.nn.Linear(4, 1)(gpu),
    lambda: torch.randn(4, device="cuda", generator=torch.Generator()),
    lambda: gpu.pin_memory(),
    lambda: gpu.half() @ gpu,
    lambda: host.to("cuda:1"),
):
    with pytest.raises(RuntimeError):
        mistake()
"""
    on_device(_SET_UP + code).finish()


def test_autocast_follows_cudas_lists(on_device):
    code = """
with torch.autocast("cuda", torch.float16):
    product = gpu[None] @ gpu[:, None]
    types = [x.dtype for x in (product, product.relu(), product.exp(), product.sum(), host @ host)]
assert types == [torch.float16] * 2 + [torch.float32] * 3, types
"""
    on_device(_SET_UP + code).finish()


def test_a_graph_replays_no_python_and_cannot_record_a_wait(on_device):
    code = """
graph, factor, pinned = torch.cuda.CUDAGraph(), 2, host.pin_memory()
with torch.cuda.graph(graph):
    result = (gpu * factor).sum()
factor = 5
gpu.fill_(3)
graph.replay()
assert result.item() == 24
with torch.cuda.graph(torch.cuda.CUDAGraph()):
    pinned.to("cuda", non_blocking=True)
    for wait in (
        lambda: bool(result),
        lambda: gpu.cpu(),
        lambda: gpu[gpu > 0],
        lambda: host.to("cuda", non_blocking=True),
        lambda: torch.tensor([1.0], device="cuda"),
    ):
        with pytest.raises(RuntimeError, match="synchronizing"):
            wait()
"""
    on_device(_SET_UP + code).finish()
