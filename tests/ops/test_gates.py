import inspect

import pytest
import torch

from fastspeech import ops

FORMULAS = {
    ops.tanh_gradient: lambda out, ograd: ograd * (1 - out**2),
    ops.tanh_gradient_mul: lambda out, ograd1, ograd2: ograd1 * ograd2 * (1 - out**2),
    ops.sigmoid_gradient: lambda out, ograd: ograd * out * (1 - out),
    ops.sigmoid_gradient_mul: lambda out, ograd1, ograd2: ograd1 * ograd2 * out * (1 - out),
    ops.u_gate: lambda prev_ht, u, hc: u * prev_ht + (1 - u) * hc,
}
each_gate = pytest.mark.parametrize("gate", FORMULAS)


def inputs_for(gate, shape, **options):
    names = inspect.signature(FORMULAS[gate]).parameters
    return {name: torch.rand(shape, **options) for name in names}


@each_gate
@pytest.mark.parametrize("shape", [(0, 3), (3, 5), (7, 31, 101)])
def test_a_gate_is_at_most_twice_as_wrong_as_torch(kernels, device, dtype, gate, shape):
    inputs = inputs_for(gate, shape, dtype=dtype, device=device)
    exact = FORMULAS[gate](*(x.double() for x in inputs.values()))
    target = torch.full(shape, torch.nan, dtype=dtype, device=device)
    assert gate(target, **inputs) is target
    torch_error = (FORMULAS[gate](**inputs) - exact).norm()
    # In fp64 `exact` is torch's own rounded result, which a fused multiply-add can improve on.
    roundings = 4 if dtype == torch.float64 else 0.5
    floor = roundings * torch.finfo(dtype).eps * exact.norm()
    assert (target - exact).norm() <= max(2 * torch_error, floor)


@each_gate
def test_views_and_a_target_among_the_inputs(kernels, device, gate):
    whole = torch.rand(6, 40, device=device)
    inputs = whole.split(10, dim=1)[: len(inputs_for(gate, 1))]
    expected = torch.cat([FORMULAS[gate](*inputs), whole[:, 10:]], dim=1)
    gate(inputs[0], *inputs)
    torch.testing.assert_close(whole, expected)


def test_a_target_that_overlaps_an_input(kernels, device):
    x = torch.rand(900, 7, device=device)
    expected = FORMULAS[ops.tanh_gradient](x[:-1], x[1:])
    torch.testing.assert_close(ops.tanh_gradient(x[1:], x[:-1], x[1:]), expected)


@each_gate
def test_inputs_that_need_gradients_get_them(kernels, device, gate):
    inputs = inputs_for(gate, (2, 3), dtype=torch.float64, device=device, requires_grad=True)
    assert torch.autograd.gradcheck(lambda *x: gate(torch.empty_like(x[0]), *x), [*inputs.values()])


def test_autograd_notices_an_overwritten_tensor(kernels):
    weight, x = torch.ones(2, 2, requires_grad=True), torch.ones(2, 2)
    loss = (weight * x).sum()
    ops.tanh_gradient(x, x, x)
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()


def test_wrong_inputs_are_refused_and_nothing_is_written(kernels):
    x = torch.ones(2, 3)
    for wrong in (x[:1], x.half(), x.to("meta")):
        with pytest.raises(ValueError, match=r"hc must be \(2, 3\) of torch.float32 on cpu"):
            ops.u_gate(x, x * 2, x * 3, wrong)
    with pytest.raises(ValueError, match="2-D or 3-D"):
        ops.tanh_gradient(x[0], x[0], x[0])
    with pytest.raises(TypeError, match="int64"):
        ops.tanh_gradient(*[x.long()] * 3)
    assert x.eq(1).all()
