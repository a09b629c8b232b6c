"""Registering calls of the kernels as PyTorch operators."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

_library = torch.library.Library("fastspeech", "FRAGMENT")


class Operator:
    """A `torch.ops.fastspeech` operator, whose eager calls on a CPU bypass the dispatcher.

    The dispatcher's two trips through Python take as long as a small model's kernels do.
    """

    def __init__(self, registered: Any, function: Callable[..., Any]) -> None:
        self.registered, self.function = registered, function
        self.with_gradient: Callable[..., Any] = registered

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        if named or torch.compiler.is_compiling() or not _is_plain(arguments[0]):
            return self.registered(*arguments, **named)
        return (self.with_gradient if torch.is_grad_enabled() else self.function)(*arguments)


def _is_plain(x: object) -> bool:
    """Return whether `x` is a real tensor on the CPU, and nothing is tracing."""
    real = isinstance(x, Tensor) and type(x) in (Tensor, nn.Parameter) and x.is_cpu
    return real and not (is_in_torch_dispatch_mode() or torch.jit.is_tracing())


def operator(
    schema: str, fake: Callable[..., Any], dispatch_keys: Sequence[str] = ("CPU", "CUDA")
) -> Callable[[Callable[..., Any]], Any]:
    """Register a function as `torch.ops.fastspeech.<name>`; `fake` gives its results' shapes."""
    name = schema.partition("(")[0]

    def register(function: Callable[..., Any]) -> Any:
        _library.define(schema, tags=[torch.Tag.pt2_compliant_tag])
        for dispatch_key in dispatch_keys:
            _library.impl(name, function, dispatch_key)
        torch.library.register_fake(f"fastspeech::{name}", fake, lib=_library)
        registered = getattr(torch.ops.fastspeech, name).default
        return registered if "!" in schema else Operator(registered, function)

    return register


def backward_of(forward: Any, save: Callable[..., None]) -> Callable[[Callable[..., Any]], Any]:
    """Register a function as an operator's backward pass. `save` is its `setup_context`."""

    def run(ctx: Any, *arguments: Any) -> Any:
        output = forward.function(*arguments)
        save(ctx, arguments, output)
        return output

    def register(backward: Callable[..., Any]) -> Any:
        registered = forward.registered
        torch.library.register_autograd(registered, backward, setup_context=save, lib=_library)
        passes = {"forward": staticmethod(run), "backward": staticmethod(backward)}
        function: Any = type(registered.name(), (torch.autograd.Function,), passes)
        forward.with_gradient = function.apply
        return backward

    return register


def refuse_second_derivative(backward: Any) -> None:
    """Make a second derivative an error. Left alone, torch would only warn and give a wrong one."""

    def refuse(*_: Any) -> None:
        raise RuntimeError(
            f"{backward.registered} has no derivative. "
            "For one, use fastspeech.ops.use_kernels('reference')."
        )

    torch.library.register_autograd(backward.registered, refuse, lib=_library)
