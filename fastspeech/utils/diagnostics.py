"""Finding where half precision loses numbers: to underflow, or to NaN and infinity."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves


def underflow_shares(
    gradients: Mapping[str, Tensor], exact: Mapping[str, Tensor]
) -> dict[str, float]:
    """Return, for each layer, the share of its non-zero fp32 gradients that underflowed to zero.

    Counting zeros alone would also count the true ones, of unused embeddings and dead units.

    Args:
        gradients: The half-precision model's gradients, by parameter name.
        exact: An fp32 model's gradients of the same loss, by the same names.
    """
    lost: Counter[str] = Counter()
    wanted: Counter[str] = Counter()
    for name, gradient in gradients.items():
        layer, nonzero = name.rpartition(".")[0] or name, exact[name] != 0
        lost[layer] += int((nonzero & (gradient == 0)).sum())
        wanted[layer] += int(nonzero.sum())
    return {layer: lost[layer] / max(count, 1) for layer, count in wanted.items()}


def _is_finite(value: Any) -> bool:
    return all(leaf.isfinite().all() for leaf in tree_leaves(value) if isinstance(leaf, Tensor))


def first_fault(model: nn.Module, loss: Callable[[], Tensor]) -> str | None:
    """Return where NaN or infinity first appears in `model`, or `None` if it appears nowhere.

    The result reads like "the output of decoder.norm". The weights are checked first, then the
    forward pass in its order, then the backward pass. No `.grad` is changed.

    Args:
        model: The model whose layers to watch.
        loss: A function that runs the model and returns the loss, scaled as in training.
    """
    for name, tensor in model.named_parameters():
        if not _is_finite(tensor):
            return f"the parameter {name}"
    faults: list[str] = []

    def check(place: str, value: Any) -> None:
        if not faults and not _is_finite(value):
            faults.append(place)

    def check_input(name: str, _: nn.Module, args: Any) -> None:
        check(f"the input of {name}", args[:1])  # a later argument may be a mask that holds -inf

    def check_output(name: str, _: nn.Module, __: Any, output: Any) -> None:
        check(f"the output of {name}", output)

    trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
    with ExitStack() as hooks, torch.enable_grad():
        for name, module in model.named_modules():
            name = name or "the model"
            hooks.enter_context(module.register_forward_pre_hook(partial(check_input, name)))
            hooks.enter_context(module.register_forward_hook(partial(check_output, name)))
        for name, parameter in trained.items():
            hooks.enter_context(parameter.register_hook(partial(check, f"the gradient of {name}")))
        value = loss()
        check("the loss", value)
        if not faults:
            torch.autograd.grad(value, list(trained.values()), allow_unused=True)
    return faults[0] if faults else None
