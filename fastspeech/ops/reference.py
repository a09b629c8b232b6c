"""Every native kernel in plain PyTorch: the definition that they are checked against."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from fastspeech.ops.arithmetic import for_product, rounded, widen
from fastspeech.ops.packing import Packing
from fastspeech.ops.rng import dropout_mask, threshold_and_scale
from fastspeech.ops.spans import Spans, by_row, by_step

GATES: dict[str, Callable[..., Tensor]] = {
    "tanh_gradient": lambda out, grad: grad * (1 - out * out),
    "tanh_gradient_mul": lambda out, first, second: first * second * (1 - out * out),
    "sigmoid_gradient": lambda out, grad: grad * out * (1 - out),
    "sigmoid_gradient_mul": lambda out, first, second: first * second * out * (1 - out),
    "u_gate": lambda previous, u, candidate: u * previous + (1 - u) * candidate,
}


def _dropout(x: Tensor, p: float, seed: Tensor) -> Tensor:
    threshold, scale = threshold_and_scale(p)
    return torch.where(dropout_mask(x.shape, threshold, seed), widen(x) * scale, 0)


def dropout(x: Tensor, p: float, seed: Tensor) -> Tensor:
    return _dropout(x, p, seed).to(x.dtype)


def dropout_(x: Tensor, p: float, seed: Tensor) -> Tensor:
    return x.copy_(_dropout(x, p, seed))


def relu_dropout(x: Tensor, p: float, seed: Tensor) -> Tensor:
    return _dropout(x.relu(), p, seed).to(x.dtype)


def dropout_add(x: Tensor, residual: Tensor, p: float, seed: Tensor) -> Tensor:
    return (widen(residual) + _dropout(x, p, seed)).to(x.dtype)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float, dtype: torch.dtype) -> Tensor:
    return functional.layer_norm(x, weight.shape, weight, bias, eps).to(dtype)


def add_norm(
    residual: Tensor,
    x: Tensor | None,
    weight: Tensor,
    bias: Tensor,
    eps: float,
    p: float,
    seed: Tensor,
    dtype: torch.dtype,
) -> tuple[Tensor, Tensor]:
    """Return `residual + dropout(x)`, and the LayerNorm of that sum as `dtype`.

    Each row's dropout mask starts a new Philox block of 8, as in the kernel.
    """
    total, width = residual, residual.shape[1]
    if x is not None:
        total = total + _dropout(functional.pad(x, (0, -width % 8)), p, seed)[:, :width]
    return total, layer_norm(total, weight, bias, eps, dtype)


def bmm(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `torch.bmm(left, right)`, plus a `[batch, columns]` bias on every row."""
    return torch.bmm(left, right) if bias is None else torch.baddbmm(bias[:, None], left, right)


def conv(x: Tensor, weight: Tensor, bias: Tensor, mask: Tensor) -> Tensor:
    """Convolve `[rows, inputs]` with a `[3, inputs, outputs]` weight.

    Rows where the `[rows]` mask is false are read as zeros.
    """
    padded = functional.pad(torch.where(mask[:, None], for_product(x), 0), (0, 0, 1, 1))
    windows = torch.cat([padded[:-2], padded[1:-1], padded[2:]], dim=1)
    return rounded(torch.addmm(for_product(bias), windows, for_product(weight).flatten(0, 1)), x)


def leaky_relu(x: Tensor, slope: float) -> Tensor:
    """Apply leaky ReLU, which is the identity for a slope of 1 and ReLU for a slope of 0."""
    return x if slope == 1 else functional.leaky_relu(x, slope) if slope else x.relu()


def masked_bias_relu(x: Tensor, bias: Tensor, mask: Tensor, slope: float) -> Tensor:
    """Add a bias to `[rows, width]`, apply leaky ReLU, and zero the rows outside the mask."""
    return torch.where(mask[:, None], leaky_relu(widen(x) + bias, slope), 0).to(x.dtype)


def direct_conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    mask: Tensor,
    slope: float = 1.0,
    p: float = 0.0,
    seed: Tensor | None = None,
) -> Tensor:
    """Apply `conv`, leaky ReLU and dropout. Dropout needs a `slope` of 0, and a seed."""
    y = leaky_relu(conv(x, weight, bias, mask), slope)
    return dropout(y, p, seed) if p and seed is not None else y


def conv_relu_dropout(
    x: Tensor, weight: Tensor, bias: Tensor, mask: Tensor, p: float, seed: Tensor
) -> Tensor:
    return direct_conv(x, weight, bias, mask, 0.0, p, seed)


def attention(qkv: Tensor, packing: Packing) -> Tensor:
    """Attend clip by clip, which needs no padding or mask but has new shapes for every batch."""
    results = []
    for index, segment in enumerate(packing.split(qkv)):
        if index % 2:  # a separator attends to itself alone, which gives its own value
            results.append(segment[:, 2])
        else:
            query, key, value = (part.transpose(0, 1)[None] for part in segment.unbind(1))
            attended = functional.scaled_dot_product_attention(query, key, value)
            results.append(attended.squeeze(0).transpose(0, 1))
    return torch.cat(results)


def gate_(target: Tensor, name: str, inputs: Sequence[Tensor]) -> None:
    """Write the named formula of `GATES` into `target`."""
    # An input is copied if it is the target, since the backward pass may need its old values.
    target.copy_(GATES[name](*(widen(x.clone() if x is target else x) for x in inputs)))


def _in_one_buffer(weights: list[Tensor]) -> list[Tensor]:
    """Return copies of the weights in one buffer, or cuDNN would make them with a warning."""
    parts = torch.cat([weight.flatten() for weight in weights]).split([w.numel() for w in weights])
    return [part.view_as(weight) for part, weight in zip(parts, weights, strict=True)]


def gru(x: Tensor, weights: Sequence[Tensor], initial: Tensor, spans: Spans) -> Tensor:
    """Run one GRU layer from `[rows, inputs]` to `[rows, directions, hidden]`.

    Each direction is torch's own GRU on padded clips. The padding comes after a clip's last step,
    so it changes nothing that is read back.
    """
    rows, directions = x.shape[0], initial.shape[0]
    cells = spans.cells(rows, directions)
    padded = by_step(widen(x)[:, None].expand(-1, directions, -1), cells)
    outputs = [
        torch.gru(
            padded[:, direction].contiguous(),
            widen(initial[direction, None]).contiguous(),
            _in_one_buffer([widen(weight[direction]) for weight in weights]),
            has_biases=True,
            num_layers=1,
            dropout=0.0,
            train=torch.is_grad_enabled(),
            bidirectional=False,
            batch_first=False,
        )[0]
        for direction in range(directions)
    ]
    return by_row(torch.stack(outputs, dim=1), cells, rows).to(x.dtype)
