"""Storing chosen layers of a model in half precision."""

import copy
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from fastspeech.utils.capability import check_half_type
from fastspeech.utils.model_init import default_dtype

Model = TypeVar("Model", bound=nn.Module)

# The attribute that marks a layer with our hooks: its dtype, or None once an outer layer is cast.
_HALF_TYPE = "_half_type"


def convert_fp_tensor(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """Return `tensor` cast to `dtype` if it is floating-point, and unchanged otherwise."""
    return tensor.to(dtype) if tensor.is_floating_point() else tensor


def _convert_all(value: Any, dtype: torch.dtype, done: list[tuple[Tensor, Tensor]]) -> Any:
    """Cast the floating tensors in nested containers, and note each cast in `done`.

    Containers keep their class. One that holds nothing to cast stays the same object.
    """
    if isinstance(value, Tensor) and value.is_floating_point() and value.dtype != dtype:
        # A tensor given twice stays one tensor: torch tells self-attention by `query is key`.
        earlier = [converted for original, converted in done if original is value]
        done.append((value, earlier[0] if earlier else value.to(dtype)))
        return done[-1][1]
    if not isinstance(value, (tuple, list, dict)):
        return value
    before = len(done)
    keys = list(value) if isinstance(value, dict) else range(len(value))
    parts = [_convert_all(value[key], dtype, done) for key in keys]
    if len(done) == before:
        return value
    if isinstance(value, tuple):
        return type(value)(*parts) if hasattr(value, "_fields") else type(value)(parts)
    result = copy.copy(value)
    for key, part in zip(keys, parts, strict=True):
        result[key] = part
    return result


def _cast_inputs(layer: nn.Module, args: Any, kwargs: Any) -> Any:
    dtype = getattr(layer, _HALF_TYPE)
    return _convert_all((args, kwargs), dtype, []) if dtype else None


def _cast_outputs(layer: nn.Module, args: Any, output: Any) -> Any:
    widens = getattr(layer, _HALF_TYPE) and not getattr(layer, "returns_half", False)
    return _convert_all(output, torch.float32, []) if widens else None


def _outermost(module: nn.Module, types: tuple[type[nn.Module], ...]) -> Iterator[nn.Module]:
    """Yield the layers of these types that are not inside another such layer."""
    if isinstance(module, types):
        yield module
    # MultiheadAttention reads out_proj without calling it, and a cast layer is half throughout.
    elif not isinstance(module, nn.MultiheadAttention) and not getattr(module, _HALF_TYPE, None):
        for child in module.children():
            yield from _outermost(child, types)


def cast_model_to_half(
    model: Model,
    op_list: Iterable[type[nn.Module]] = (nn.Linear, nn.Conv1d),
    dtype: torch.dtype = torch.float16,
) -> Model:
    """Store the chosen layers of `model` in half precision, in place, and return the model.

    Hooks cast each such layer's inputs to `dtype` and its outputs to float32, so the rest of the
    model stays in fp32. A layer is cast whole, and whatever passes between its own parts stays
    half. So do the outputs of a layer whose `returns_half` attribute is true.

    The parameters stay the same objects. The cast cannot be undone: `model.float()` leaves the
    hooks on. torch's own half layers are slow on most CPUs.

    Args:
        model: The model to change.
        op_list: The layer classes to cast. `nn.MultiheadAttention` and its projection are cast only
            if that class is listed itself.
        dtype: `torch.float16` or `torch.bfloat16`.

    Raises:
        ValueError: If a listed layer shares a weight with one that is not listed.
    """
    check_half_type(dtype)
    types: Any = (op_list,) if isinstance(op_list, type) else tuple(op_list)
    layers = list(_outermost(model, types))
    if types and not any(isinstance(module, types) for module in model.modules()):
        names = " or ".join(kind.__name__ for kind in types)
        warnings.warn(f"Nothing was cast to half: the model has no {names}.", stacklevel=2)
    inside = {part for layer in layers for part in layer.modules()}
    halved = {parameter for layer in layers for parameter in layer.parameters()}
    for name, module in model.named_modules():
        if module not in inside and not halved.isdisjoint(module.parameters(recurse=False)):
            raise ValueError(
                f"{name or 'The model'} shares a weight with a listed layer. "
                f"Add {type(module).__name__} to op_list, or untie them."
            )
    for part in inside:
        if hasattr(part, _HALF_TYPE):
            setattr(part, _HALF_TYPE, None)
    for layer in layers:
        layer.to(dtype)
        if not hasattr(layer, _HALF_TYPE):
            layer.register_forward_pre_hook(_cast_inputs, with_kwargs=True)
            layer.register_forward_hook(_cast_outputs)
        setattr(layer, _HALF_TYPE, dtype)
    return model


def build_in_half(
    make: Callable[[], Model],
    op_list: Iterable[type[nn.Module]] = (nn.Linear, nn.Conv1d),
    dtype: torch.dtype = torch.float16,
) -> Model:
    """Return `cast_model_to_half(make(), op_list, dtype)`, with no fp32 copy of the listed layers.

    Use it for a model that you will load weights into. The other layers end in float32, but their
    initial values have been rounded to `dtype`.
    """
    check_half_type(dtype)
    with default_dtype(dtype):
        model = cast_model_to_half(make(), op_list, dtype)
    cast = [layer for layer in model.modules() if getattr(layer, _HALF_TYPE, None)]
    for module in set(model.modules()).difference(*(layer.modules() for layer in cast)):
        module._apply(partial(convert_fp_tensor, dtype=torch.float32), recurse=False)
    return model
