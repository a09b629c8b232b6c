"""fp32 master weights and loss scaling for any optimizer."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from fastspeech.utils.flat_buffers import FlatBuffers
from fastspeech.utils.loss_scale import LossScale
from fastspeech.utils.master_params import MasterParams

_STATE_VERSION = 1


def _multiply(tensors: list[Tensor], factor: Tensor) -> None:
    for device in {tensor.device for tensor in tensors}:
        torch._foreach_mul_([t for t in tensors if t.device == device], factor.to(device))


def _total_norm(tensors: list[Tensor], norm_type: float = 2.0) -> Tensor:
    """Return the norm of all `tensors`, as `get_total_norm` does in newer versions of torch."""
    norms = [torch.linalg.vector_norm(x, norm_type).to(tensors[0].device) for x in tensors]
    return torch.linalg.vector_norm(torch.stack(norms), norm_type) if norms else torch.tensor(0.0)


class MasterWeightOptimizer(torch.optim.Optimizer):
    """An optimizer wrapper that keeps fp32 master copies of half parameters, and scales the loss.

    Updates that are too small for a half add up in the masters. A step whose gradients overflow is
    skipped. That check waits for the GPU once a step, except with fused Adam or AdamW.

    Call `backward(loss)` in place of `loss.backward()`, and then `step`. In between, each
    parameter's `.grad` is its unscaled gradient in fp32, to read, clip or change in place. To
    discard gradients without a step, call this object's `zero_grad`: the model's does not reach
    the masters. With several optimizers, use the function `fastspeech.utils.backward`.

    Masters are made on first use, so the model may be cast or moved until then. They start from
    the half weights, whereas `Precision.prepare` starts them from the unrounded ones. Parameter
    groups, state and hooks are the wrapped optimizer's, so a scheduler can take either object.

    Args:
        optimizer: Any optimizer over float32, float16 or bfloat16 parameters.
        loss_scale: A positive number, or "dynamic" for a scale that halves at each overflow and
            doubles after 1,000 steps without one.
        flat: Whether to keep the weights, masters and gradients in a few flat buffers, so that the
            overflow check, clipping and the copy to the model take one kernel each. The model must
            then stay on its device after first use.

    Attributes:
        scale: The loss scale. Its current value is the tensor `scale.value`.
        applied_steps: A tensor that counts the steps that were not skipped.

    Example:
        optimizer = MasterWeightOptimizer(torch.optim.AdamW(model.parameters()))
        optimizer.backward(loss)
        optimizer.clip_grad_norm_(1.0)
        optimizer.step()
        optimizer.zero_grad()
    """

    def __init__(
        self,
        optimizer: torch.optim.Optimizer,
        loss_scale: float | str = "dynamic",
        *,
        flat: bool = False,
    ) -> None:
        self.optimizer = optimizer
        self.scale = LossScale(loss_scale, torch.device("cpu"))
        self.applied_steps = torch.tensor(0, device="cpu")
        self._masters = MasterParams(optimizer, flat)
        self._uses_scaling = loss_scale != 1
        self._from_backward = False  # whether the gradients came through `backward`
        self._unscaled = False  # whether they have since been divided by the loss scale
        self._overflowed: Tensor | None = None  # whether `backward` overflowed
        self._norm: Tensor | None = None  # of the gradients, once they are unscaled
        self._stepped = False

    def __getattr__(self, name: str) -> Any:
        if name == "optimizer":  # while being unpickled
            raise AttributeError(name)
        return getattr(self.optimizer, name)

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k != "step"}  # a scheduler's patch

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._masters.flatten()  # a copied parameter is no longer a view

    def master(self, parameter: Tensor) -> Tensor:
        """Return the fp32 master of a half `parameter`, or the parameter itself if it has none."""
        self._refresh()
        return self._masters.master_of.get(parameter, parameter)

    def flat_buffers(self) -> FlatBuffers:
        """Return the flat buffers. Raises `RuntimeError` without `flat=True`."""
        self._refresh()
        if self._masters.flat is None:
            raise RuntimeError("This optimizer was not made with flat=True.")
        return self._masters.flat

    def flat_gradients(self) -> Tensor:
        """Return the fp32 buffer of all gradients, which outlasts `zero_grad`. Needs `flat`."""
        return self.flat_buffers().gradients

    def use_flat_gradients(self) -> None:
        """Treat the flat buffer's contents as the scaled gradients for the next `step`.

        Call this after filling the buffer yourself, such as with a sum of `scaled_backward` passes.
        """
        self.zero_grad()
        self.flat_buffers().attach()
        self._from_backward = True

    def copy_masters_to_model(self) -> None:
        """Round the masters into the half parameters. Call this after editing masters by hand."""
        self._refresh()
        self._masters.copy_to_model()

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Add a parameter group to the wrapped optimizer. Its masters are made on next use."""
        self.optimizer.add_param_group(param_group)
        # The wrapped optimizer looks for a repeat among its masters, and so finds none.
        earlier = {p for group in self._masters.original_groups for p in group["params"]}
        if not earlier.isdisjoint(self.param_groups[-1]["params"]):
            self.param_groups.pop()
            raise ValueError("Some parameters appear in more than one parameter group.")

    def backward(self, loss: Tensor, **options: Any) -> None:
        """Backpropagate the scaled `loss`, and add its gradients to those since the last step.

        `options`, such as `retain_graph`, go to `Tensor.backward`.
        """
        _run_backward(loss, [self], options)
        self._expose_unscaled_gradients()

    @torch.no_grad()
    def unscale_(self) -> None:
        """End gradient accumulation, and leave each `.grad` unscaled, as `GradScaler` would.

        It is optional, since `backward` already leaves the gradients unscaled.
        """
        self._unscale()
        self._masters.expose_gradients()

    @torch.no_grad()
    def clip_grad_norm_(self, max_norm: float, norm_type: float = 2.0) -> Tensor:
        """Clip the unscaled gradients to `max_norm`, and return their norm before clipping.

        The norm is not finite if a gradient overflowed. Call this after the step's last `backward`.
        """
        norm = self._unscale()
        if norm_type != 2:
            norm = _total_norm(self._gradients(), norm_type)
        # A NaN would stay for ever in the gaps of a flat buffer, which no backward pass overwrites.
        _multiply(self._gradients(), (max_norm / (norm + 1e-6)).clamp(max=1).nan_to_num(1))
        return norm

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the weights, unless a gradient overflowed, and then adjust the loss scale.

        A `closure` must call this object's `backward`. Its result is returned.
        """
        self._masters.sync_from_model()
        if closure and isinstance(self.optimizer, torch.optim.LBFGS):
            self._refresh()
            loss = self.optimizer.step(lambda: self._evaluate_without_overflow(closure))
            overflow = self.applied_steps.new_zeros((), dtype=torch.bool)
        else:
            loss = torch.enable_grad()(closure)() if closure else None
            overflow = ~self._unscale().isfinite()
            self._step_unless(overflow)
        self._masters.copy_to_model()
        self.applied_steps += ~overflow
        self.scale.update(overflow)
        self._stepped = True
        return loss

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Discard the gradients of the masters and of the model's parameters."""
        self.optimizer.zero_grad(set_to_none)
        for parameter in self._masters.master_of:
            parameter.grad = None
        self._from_backward, self._unscaled, self._norm, self._stepped = False, False, None, False
        self._overflowed = None

    def state_dict(self) -> dict[str, Any]:
        """Return the wrapped optimizer's state, the masters, the loss scale and the step count.

        As with torch's optimizers, the tensors are live: save or copy them before the next step.
        """
        self._refresh()
        self._masters.sync_from_model()
        return {
            "version": _STATE_VERSION,
            "optimizer": self.optimizer.state_dict(),
            "masters": [master.detach() for master in self._masters.master_of.values()],
            "kept": self._masters.kept_indices,
            "loss_scale": self.scale.value,
            "clean_steps": self.scale.clean_steps,
            "applied_steps": self.applied_steps,
        }

    @torch.no_grad()
    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Restore the result of `state_dict`, and set the half parameters from the masters.

        fp32 parameters are not part of that state, so load the model's own state dict too.
        """
        if state_dict.get("version") != _STATE_VERSION:
            raise ValueError(
                f"This is not a MasterWeightOptimizer's state of version {_STATE_VERSION}. "
                "Load a plain optimizer's state before wrapping it, and before casting the model."
            )
        self._masters.include_trained(state_dict["kept"])
        self._refresh()
        masters = list(self._masters.master_of.values())
        if [m.shape for m in state_dict["masters"]] != [m.shape for m in masters]:
            raise ValueError("The saved master weights are not those of this model.")
        self.optimizer.load_state_dict(copy.deepcopy(state_dict["optimizer"]))
        for master, saved in zip(masters, state_dict["masters"], strict=True):
            master.copy_(saved)
        self._masters.copy_to_model()
        self.scale.load_state_dict(
            {"value": state_dict["loss_scale"], "clean_steps": state_dict["clean_steps"]}
        )
        self.applied_steps.copy_(state_dict["applied_steps"])

    def _before_backward(self) -> None:
        """Bring any accumulated gradients back to their scaled form, ready for another pass."""
        if self._stepped:  # a model's own zero_grad() does not reach the masters
            self.zero_grad()
        if self._norm is not None:
            raise RuntimeError(
                "Call step() or zero_grad() between unscale_ or clip_grad_norm_ and backward."
            )
        self._masters.hide_gradients()
        self._refresh()
        self._masters.sync_from_model()
        if self._unscaled and self._uses_scaling:  # so that they add to the scaled ones to come
            _multiply(self._gradients(), self.scale.value)
        self._unscaled = False

    @torch.no_grad()
    def _expose_unscaled_gradients(self) -> None:
        self._divide_by_scale()
        self._overflowed = ~_total_norm(self._gradients()).isfinite()
        self._masters.expose_gradients()

    def _divide_by_scale(self) -> None:
        if self._uses_scaling and not self._unscaled:
            _multiply(self._gradients(), self.scale.value.reciprocal())
        self._unscaled = True

    def _rescale(self, scale: Tensor) -> None:
        """Switch to the loss scale `scale`, and convert the accumulated gradients to it."""
        scale = scale.to(self.scale.value.device)
        if self._from_backward:
            _multiply(self._gradients(), scale / self.scale.value)
        self.scale.value.copy_(scale)

    def _refresh(self) -> None:
        """Make any missing masters, and move the scale and the step count to their device."""
        if self._masters.refresh():
            for group in self.param_groups:
                if group["params"]:
                    self.scale.move_to(group["params"][0].device)
                    self.applied_steps = self.applied_steps.to(group["params"][0].device)
                    break

    def _gradients(self) -> list[Tensor]:
        """Return the gradients as dense tensors that can be changed in place."""
        if self._masters.flat:
            return [self._masters.flat.gradients]
        grads = []
        for parameter in (p for group in self.param_groups for p in group["params"]):
            if parameter.grad is not None and parameter.grad.is_sparse:
                parameter.grad = parameter.grad.coalesce()
                grads.append(parameter.grad.values())
            elif parameter.grad is not None:
                grads.append(parameter.grad)
        return grads

    def _unscale(self) -> Tensor:
        """Unscale the gradients, once a step, and return their norm: not finite on an overflow."""
        self._refresh()
        self._masters.hide_gradients()
        unscaled_halves = any(parameter.grad is not None for parameter in self._masters.master_of)
        if self._norm is None or self._stepped or unscaled_halves:
            if self._uses_scaling and (unscaled_halves or self._stepped or not self._from_backward):
                raise RuntimeError(
                    "Call this optimizer's backward(loss) before clipping or step(). To share one "
                    "loss between optimizers, call fastspeech.utils.backward(loss, first, second)."
                )
            if self._stepped:
                for master in self._masters.master_of.values():
                    master.grad = None
            self._masters.collect_gradients()
            self._divide_by_scale()
            flat = self._masters.flat
            norm = flat.norm() if flat else _total_norm(self._gradients())
            if self._overflowed is not None:  # clipping by value would have hidden it
                norm = norm.masked_fill(self._overflowed.to(norm.device), torch.inf)
                self._overflowed = None
            self._norm = norm.to(self.applied_steps.device)
            self._stepped = False
        return self._norm

    def _step_unless(self, overflow: Tensor) -> None:
        # Fused Adam reads the flag on the device, as it does for torch's GradScaler. So does fused
        # SGD, but a skipped first step leaves its momentum uninitialised.
        adam = isinstance(self.optimizer, torch.optim.Adam | torch.optim.AdamW)
        if adam and all(group["fused"] for group in self.param_groups):
            vars(self.optimizer)["found_inf"] = overflow.float()
            try:
                self.optimizer.step()
            finally:
                del vars(self.optimizer)["found_inf"]
        elif not overflow:
            self.optimizer.step()
        vars(self.optimizer)["_opt_called"] = True  # or a scheduler takes a skip for a wrong order

    def _evaluate_without_overflow(self, closure: Callable[[], Any]) -> Any:
        """Run `closure` at ever lower scales until none overflows, since L-BFGS cannot skip."""
        self._masters.copy_to_model()
        while True:
            self.zero_grad()
            loss, scale = closure(), float(self.scale.value)
            with torch.no_grad():
                overflow = ~self._unscale().isfinite()
            if not overflow:
                return loss
            self.scale.update(overflow)
            if self.scale.value == scale:
                raise FloatingPointError(f"The gradients overflow at a loss scale of {scale:g}.")


def backward(loss: Tensor, *optimizers: MasterWeightOptimizer, **options: Any) -> None:
    """Backpropagate `loss` once, into the parameters of `optimizers` and no others.

    The loss may pass through a network that another optimizer owns, as a generator's passes
    through its discriminator. That network's gradients are neither computed nor changed.

    Args:
        loss: A scalar, not yet scaled.
        optimizers: One or more, with no parameter in common and the same `loss_scale` setting.
            Dynamic scales all take the lowest value among them.
        options: Arguments for `Tensor.backward`, such as `retain_graph`.
    """
    scaled_backward(loss, *optimizers, **options)
    for optimizer in optimizers:
        optimizer._expose_unscaled_gradients()


def scaled_backward(loss: Tensor, *optimizers: MasterWeightOptimizer, **options: Any) -> None:
    """Do as `backward`, but leave the gradients scaled, for a loop that never reads `.grad`."""
    if not optimizers:
        raise TypeError("Name the optimizers that are to learn from this loss.")
    if len({"dynamic" if o.scale.dynamic else o.scale.initial for o in optimizers}) > 1:
        raise ValueError("Optimizers that share a backward pass need the same loss_scale.")
    for optimizer in optimizers:
        optimizer._refresh()
    inputs = [parameter for each in optimizers for parameter in each._masters.trainable()]
    if len(set(inputs)) < len(inputs):
        raise ValueError("Some parameters belong to more than one of these optimizers.")
    _run_backward(loss, optimizers, {"inputs": inputs, **options})


def _run_backward(
    loss: Tensor, optimizers: Sequence[MasterWeightOptimizer], options: dict[str, Any]
) -> None:
    for optimizer in optimizers:
        optimizer._before_backward()
    scale = optimizers[0].scale.value.to(loss.device)
    if len(optimizers) > 1:
        scale = torch.stack([each.scale.value.to(loss.device) for each in optimizers]).min()
        for optimizer in optimizers:
            optimizer._rescale(scale)
    (loss.float() * scale).backward(**options)
    for optimizer in optimizers:
        optimizer._masters.collect_gradients()
        optimizer._from_backward = True
