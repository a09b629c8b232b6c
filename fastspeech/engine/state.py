"""The checkpointed parts of a run's state: weights, optimizer state and the weights' average.

All load in place, since a CUDA graph holds their addresses. Tensors are fp32 and are keyed by
parameter name, so a state suits any precision and any device.
"""

from collections.abc import Mapping, Sequence
from typing import Protocol

import torch
from torch import Tensor, nn

from fastspeech.engine.task import Tensors
from fastspeech.utils import MasterWeightOptimizer, convert_fp_tensor


class Stateful(Protocol):
    """A part of a run's state, which is saved and loaded as named tensors."""

    def state_dict(self) -> Tensors: ...

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None: ...


def masters_by_name(model: nn.Module, optimizer: MasterWeightOptimizer) -> Tensors:
    """Return the fp32 tensors that `optimizer` updates, by the names of the model's parameters."""
    masters = {name: optimizer.master(p) for name, p in model.named_parameters()}
    updated = {tensor for group in optimizer.param_groups for tensor in group["params"]}
    if updated - set(masters.values()):
        raise ValueError("An optimizer has a parameter that is not in the task's model.")
    return {name: master for name, master in masters.items() if master in updated}


class Weights:
    """The model's state dict in fp32, with masters in place of half weights."""

    def __init__(self, model: nn.Module, optimizers: Sequence[MasterWeightOptimizer]) -> None:
        self._model, self._optimizers = model, optimizers

    def state_dict(self) -> Tensors:
        return {name: convert_fp_tensor(t, torch.float32) for name, t in self._live().items()}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        for name, tensor in self._live().items():
            tensor.copy_(state[name])
        for optimizer in self._optimizers:
            optimizer.copy_masters_to_model()

    def _live(self) -> Tensors:
        tensors = self._model.state_dict(keep_vars=True)
        for optimizer in self._optimizers:
            tensors = {name: optimizer.master(tensor) for name, tensor in tensors.items()}
        return {name: tensor.detach() for name, tensor in tensors.items()}


class OptimizerState:
    """An optimizer's moments, as `<moment>.<parameter name>`, and its count of applied steps."""

    def __init__(self, optimizer: MasterWeightOptimizer, masters: Tensors) -> None:
        self._optimizer, self._masters = optimizer, masters

    def state_dict(self) -> Tensors:
        state = {"applied_steps": self._optimizer.applied_steps}
        for name, master in self._masters.items():
            moments = self._optimizer.state.get(master, {}).items()
            state |= {f"{key}.{name}": value for key, value in moments if value is not None}
        if not all(isinstance(value, Tensor) for value in state.values()):
            raise TypeError("The engine needs an optimizer whose state is all tensors.")
        return state

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        live = self.state_dict()
        for key in live.keys() - state.keys():  # moments not yet made when this was saved
            live[key].zero_()
        for key, saved in state.items():
            if key in live:
                live[key].copy_(saved)
            else:
                moment, _, name = key.partition(".")
                master = self._masters[name]
                self._optimizer.state[master][moment] = saved.to(master.device, copy=True)


class WeightAverage:
    """An exponential moving average (EMA) of the masters, over about `steps` updates.

    Until there are that many, it is their plain mean. With `steps=0` it is the masters themselves,
    and costs nothing.
    """

    def __init__(self, masters: Tensors, steps: float) -> None:
        self._weights = {name: master.detach() for name, master in masters.items()}
        self._steps = max(steps, 1.0)
        self._flat: Tensor | None = None
        if steps:
            self._masters = [master.view(-1) for master in self._weights.values()]
            self._flat = torch.cat(self._masters)
            parts = zip(masters.items(), self._flat.split([*map(len, self._masters)]), strict=True)
            self._weights = {name: part.view_as(master) for (name, master), part in parts}

    def update(self, applied_steps: Tensor) -> None:
        if self._flat is not None:
            share = 1 / applied_steps.float().clamp(1, self._steps)
            self._flat.lerp_(torch.cat(self._masters), share)

    def state_dict(self) -> Tensors:
        return dict(self._weights)

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        if self._flat is not None:
            for name, weight in self._weights.items():
                weight.copy_(state[name])
