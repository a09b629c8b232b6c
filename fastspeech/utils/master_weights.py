"""fp32 master weights and loss scaling round any optimizer."""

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
    """As torch's `get_total_norm`, which the torch of the V100's image does not have."""
    norms = [torch.linalg.vector_norm(x, norm_type).to(tensors[0].device) for x in tensors]
    return torch.linalg.vector_norm(torch.stack(norms), norm_type) if norms else torch.tensor(0.0)


class MasterWeightOptimizer(torch.optim.Optimizer):
    """Steps fp32 copies of half parameters, so that updates too small for a half still add up.

    Call `backward(loss)` in place of `loss.backward()`, and then `step`. In between, the `.grad` of
    each of the model's parameters is its true gradient in fp32, to read, clip or change in place.
    With several optimizers, use the function `backward`.

    Masters are made on first use, so the model may be cast or moved until then. They start from
    the half weights; `Precision.prepare` starts them from the unrounded ones.
    Only this object's `zero_grad` discards gradients, since half ones have moved to the masters.
    Groups, state and hooks are those of the wrapped optimizer, so schedulers take either.
    The overflow check waits for the GPU once a step, except with fused Adam or AdamW.

    With `flat`, the weights, masters and gradients become views of a few buffers, so that the
    overflow check, clipping and the copy to the model are a kernel each. The model must then stay
    where it is after first use.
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
        """The tensor that the optimizer updates for `parameter`: itself, if that is fp32."""
        self._refresh()
        return self._masters.master_of.get(parameter, parameter)

    def flat_buffers(self) -> FlatBuffers:
        self._refresh()
        if self._masters.flat is None:
            raise RuntimeError("This optimizer was not made with flat=True.")
        return self._masters.flat

    def flat_gradients(self) -> Tensor:
        """With `flat`, the buffer of all gradients. It outlasts `zero_grad`."""
        return self.flat_buffers().gradients

    def use_flat_gradients(self) -> None:
        """Take that buffer as the result of `scaled_backward`: a sum of such results, for one."""
        self.zero_grad()
        self.flat_buffers().attach()
        self._from_backward = True

    def copy_masters_to_model(self) -> None:
        """Call after changing masters by hand."""
        self._refresh()
        self._masters.copy_to_model()

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        self.optimizer.add_param_group(param_group)
        # The wrapped optimizer looks for a repeat among its masters, and so finds none.
        earlier = {p for group in self._masters.original_groups for p in group["params"]}
        if not earlier.isdisjoint(self.param_groups[-1]["params"]):
            self.param_groups.pop()
            raise ValueError("Some parameters appear in more than one parameter group.")

    def backward(self, loss: Tensor, **options: Any) -> None:
        """Add the gradients of `loss` to those since the last step. `options` are torch's."""
        _run_backward(loss, [self], options)
        self._expose_unscaled_gradients()

    @torch.no_grad()
    def unscale_(self) -> None:
        """End the accumulation, as `GradScaler.unscale_` does. The gradients are true already."""
        self._unscale()
        self._masters.expose_gradients()

    @torch.no_grad()
    def clip_grad_norm_(self, max_norm: float, norm_type: float = 2.0) -> Tensor:
        """Clip the unscaled gradients. Returns their norm before that: not finite on overflow."""
        norm = self._unscale()
        if norm_type != 2:
            norm = _total_norm(self._gradients(), norm_type)
        # A NaN would stay for ever in the gaps of a flat buffer, which no backward pass overwrites.
        _multiply(self._gradients(), (max_norm / (norm + 1e-6)).clamp(max=1).nan_to_num(1))
        return norm

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the weights, unless a gradient overflowed. A `closure` must call `backward`."""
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
        self.optimizer.zero_grad(set_to_none)
        for parameter in self._masters.master_of:
            parameter.grad = None
        self._from_backward, self._unscaled, self._norm, self._stepped = False, False, None, False
        self._overflowed = None

    def state_dict(self) -> dict[str, Any]:
        """As with torch's optimizers, the tensors are live: save or copy them before a step."""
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
        """Restore the masters, and the half weights from them. fp32 weights are the model's own."""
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
        """Take another loss scale, and bring the gradients so far to it."""
        scale = scale.to(self.scale.value.device)
        if self._from_backward:
            _multiply(self._gradients(), scale / self.scale.value)
        self.scale.value.copy_(scale)

    def _refresh(self) -> None:
        if self._masters.refresh():
            for group in self.param_groups:
                if group["params"]:
                    self.scale.move_to(group["params"][0].device)
                    self.applied_steps = self.applied_steps.to(group["params"][0].device)
                    break

    def _gradients(self) -> list[Tensor]:
        """Dense views, through which the gradients can be changed."""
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
        """L-BFGS cannot skip one of its evaluations, so repeat it at a lower scale."""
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
    """One backward pass, for the parameters of these optimizers and for no others.

    The loss may pass through a network that another optimizer owns, as a generator's passes
    through its discriminator: that network's gradients are neither computed nor changed.
    Optimizers that share a pass take the lowest of their dynamic scales. `options` are torch's.
    """
    scaled_backward(loss, *optimizers, **options)
    for optimizer in optimizers:
        optimizer._expose_unscaled_gradients()


def scaled_backward(loss: Tensor, *optimizers: MasterWeightOptimizer, **options: Any) -> None:
    """As `backward`, for a loop that never reads `.grad`: gradients stay scaled until `step`."""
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
