"""Putting fp32 copies in the place of an optimizer's half parameters."""

from typing import Any

import torch
from torch import Tensor

from fastspeech.utils.capability import HALF_TYPES
from fastspeech.utils.casting import convert_fp_tensor
from fastspeech.utils.flat import FlatBuffers


class Masters:
    def __init__(self, optimizer: torch.optim.Optimizer, flat: bool) -> None:
        self.flat: FlatBuffers | None = None
        self._wants_flat = flat
        self.of: dict[Tensor, Tensor] = {}  # a half parameter's master, in the groups' order
        self.given: list[dict[str, Any]] = []  # each group as it was, with its frozen parameters
        self.kept: list[list[int]] = []  # which of each group's parameters the optimizer has
        self._optimizer = optimizer
        self._versions: dict[Tensor, int] = {}  # of each half parameter, when it matched its master
        self._seen: list[tuple[bool, torch.dtype]] | None = None

    def refresh(self) -> bool:
        """Take in new groups, and parameters since cast or unfrozen. True if there were any."""
        groups = self._optimizer.param_groups
        self.given += [{**g, "params": list(g["params"])} for g in groups[len(self.given) :]]
        parameters = [parameter for group in self.given for parameter in group["params"]]
        seen = [(parameter.requires_grad, parameter.dtype) for parameter in parameters]
        if seen == self._seen:
            return False
        for trained, dtype in seen:
            if trained and dtype != torch.float32 and dtype not in HALF_TYPES:
                raise TypeError(
                    f"A parameter is {dtype}, not float32, float16 or bfloat16. Cast or freeze it."
                )
        self.kept += [[] for _ in groups[len(self.kept) :]]
        for group, given, kept in zip(groups, self.given, self.kept, strict=True):
            # One frozen after it has trained stays in its group, which its state needs.
            earlier = set(kept)
            kept[:] = [i for i, p in enumerate(given["params"]) if p.requires_grad or i in earlier]
            for index in set(range(len(given["params"]))).difference(kept):
                # Adagrad makes state for frozen parameters too.
                self._optimizer.state.pop(given["params"][index], None)
            group["params"][:] = [self._adopt(given["params"][index]) for index in kept]
            if "param_names" in given:
                group["param_names"] = [given["param_names"][index] for index in kept]
        self.of = {p: self.of[p] for p in parameters if p in self.of}
        self._seen = seen
        self.flatten()
        return True

    def flatten(self) -> None:
        trained = [tensor for group in self._optimizer.param_groups for tensor in group["params"]]
        if self._wants_flat and self._seen and trained:
            self.flat = FlatBuffers(trained, self.of)

    def trainable(self) -> list[Tensor]:
        """The model's own parameters behind the optimizer's, less the frozen ones."""
        return [p for group in self.given for p in group["params"] if p.requires_grad]

    def lend_gradients(self) -> None:
        """Make each master's dense gradient the `.grad` of its half parameter too."""
        for parameter, master in self.of.items():
            if master.grad is not None and not master.grad.is_sparse:
                # `.grad` refuses a tensor of another type, but its data may be replaced by one.
                parameter.grad = parameter.new_empty(()).expand_as(parameter)
                parameter.grad.data = master.grad

    def take_back_gradients(self) -> None:
        for parameter in self.of:
            if parameter.grad is not None and parameter.grad.dtype != parameter.dtype:
                parameter.grad = None

    def collect_gradients(self) -> None:
        """Move each half gradient to its master, summing in fp32."""
        if self.flat:
            return self.flat.collect_gradients()
        for parameter, master in self.of.items():
            if parameter.grad is not None:
                grad, parameter.grad = parameter.grad, None
                master.grad = grad.float() if master.grad is None else master.grad.add_(grad)

    @torch.no_grad()
    def copy_to_model(self) -> None:
        if self.flat:
            self.flat.copy_to_model()
        elif self.of:
            torch._foreach_copy_(list(self.of), list(self.of.values()))
        self._versions = {parameter: parameter._version for parameter in self.of}

    @torch.no_grad()
    def take_in_changes(self) -> None:
        """Follow weights that were loaded or edited. An unchanged one keeps its exact master."""
        for parameter, master in self.of.items():
            if self._versions.get(parameter) != parameter._version:
                unchanged = master.to(parameter.dtype) == parameter
                master.copy_(torch.where(unchanged, master, parameter))
                self._versions[parameter] = parameter._version

    def keep_also(self, kept: list[list[int]]) -> None:
        """Take in the frozen parameters that a saved run had trained."""
        self.refresh()
        for ours, theirs in zip(self.kept, kept, strict=False):
            ours[:] = sorted({*ours, *theirs})
        self._seen = None

    def _adopt(self, parameter: Tensor) -> Tensor:
        if parameter.dtype in HALF_TYPES and parameter not in self.of:
            self._versions[parameter] = parameter._version
            master = self.of[parameter] = parameter.detach().float().requires_grad_()
            if state := self._optimizer.state.pop(parameter, None):
                self._optimizer.state[master] = {
                    key: convert_fp_tensor(value, torch.float32)
                    if torch.is_tensor(value)
                    else value
                    for key, value in state.items()
                }
        return self.of.get(parameter, parameter)
