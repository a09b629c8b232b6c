"""What only a GPU can show. The other tests of the kernels run there too, through `device`."""

import pytest
import torch

from fastspeech import ops
from fastspeech.ops import native, rng

pytestmark = pytest.mark.gpu


@pytest.fixture(autouse=True)
def native_kernels():
    with ops.use_kernels("native"):
        ops.active_kernels(torch.device("cuda"))
        yield


def captured(step):
    """Capture `step`, and return its CUDA graph and the results that each replay overwrites."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        return graph, step()


def test_each_replay_of_a_graph_draws_a_fresh_mask():
    def step():
        x = torch.ones(10_000, device="cuda", requires_grad=True)
        y = ops.ZMDropout(0.5)(x * 1)
        return y.detach(), *torch.autograd.grad(y.sum(), x)

    graph, (y, grad) = captured(step)
    drawn = []
    for _ in range(2):
        graph.replay()
        assert torch.equal(y, grad)
        drawn.append(y.clone())
    assert float((drawn[0] == drawn[1]).float().mean()) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("hidden", [64, 300])
def test_the_gru_can_be_captured_so_it_never_waits_for_the_host(hidden):
    layer, x = ops.FusedGRU(5, hidden, bidirectional=True).cuda(), torch.randn(9, 3, 5).cuda()

    def step():
        return torch.autograd.grad(layer(x)[0].sum(), list(layer.parameters()))

    graph, grads = captured(step)
    x.normal_()
    graph.replay()
    torch.testing.assert_close(grads, step())


def test_a_kernel_runs_on_the_current_stream():
    x, stream = torch.zeros(4, 4, device="cuda"), torch.cuda.Stream()
    out = torch.zeros_like(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(100_000_000)  # on any other stream, the kernel would overtake the fill
        ops.u_gate(out, x.fill_(1), x, x)
    stream.synchronize()
    assert out.eq(1).all()


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_kernel_runs_on_its_tensors_gpu():
    assert set(ops.ZMDropout(0.5)(torch.ones(1000, device="cuda:1")).tolist()) == {0, 2}
    assert torch.cuda.current_device() == 0


def test_tensors_on_two_devices_are_refused():
    with pytest.raises(ValueError, match="one device"):
        native.dropout(torch.ones(8, device="cuda"), 0.5, torch.tensor([1]))


def test_indices_pass_32_bits():
    size, seed = 2**32 + 4096, torch.tensor([7])
    if torch.cuda.mem_get_info()[0] < 3 * size:
        pytest.skip("needs 13 GB of free GPU memory")
    x = native.dropout_(torch.ones(size, dtype=torch.float16, device="cuda"), 0.5, seed.cuda())
    words = rng.philox(seed, torch.arange(2**29, size // 8))
    kept = torch.stack([words & 0xFFFF, words >> 16], dim=2).flatten() >= 2**15
    assert torch.equal(x[2**32 :].cpu(), 2 * kept.half())
