"""The bookkeeping behind `MasterWeightOptimizer`: which fp32 master stands for which parameter."""

from typing import Any

import torch
from torch import Tensor

from fastspeech.utils.capability import HALF_TYPES
from fastspeech.utils.casting import convert_fp_tensor
from fastspeech.utils.flat_buffers import FlatBuffers


class MasterParams:
    """The fp32 masters that replace the half parameters in an optimizer's groups."""

    def __init__(self, optimizer: torch.optim.Optimizer, flat: bool) -> None:
        self.flat: FlatBuffers | None = None
        self._wants_flat = flat
        self.master_of: dict[Tensor, Tensor] = {}  # by half parameter, in the groups' order
        # Each group as the caller gave it, with its frozen parameters.
        self.original_groups: list[dict[str, Any]] = []
        # For each of those groups, the indices of the parameters that the optimizer still has.
        self.kept_indices: list[list[int]] = []
        self._optimizer = optimizer
        self._versions: dict[Tensor, int] = {}  # of each half parameter, when it matched its master
        self._signature: list[tuple[bool, torch.dtype]] | None = None

    def refresh(self) -> bool:
        """Take in new groups and newly cast, frozen or unfrozen parameters. Return whether any."""
        groups = self._optimizer.param_groups
        for group in groups[len(self.original_groups) :]:
            self.original_groups.append({**group, "params": list(group["params"])})
        parameters = [parameter for group in self.original_groups for parameter in group["params"]]
        signature = [(parameter.requires_grad, parameter.dtype) for parameter in parameters]
        if signature == self._signature:
            return False
        for trained, dtype in signature:
            if trained and dtype != torch.float32 and dtype not in HALF_TYPES:
                raise TypeError(
                    f"A parameter is {dtype}, not float32, float16 or bfloat16. Cast or freeze it."
                )
        self.kept_indices += [[] for _ in groups[len(self.kept_indices) :]]
        for group, original, kept in zip(
            groups, self.original_groups, self.kept_indices, strict=True
        ):
            # A parameter frozen after training stays in its group, which its state needs.
            earlier, members = set(kept), original["params"]
            kept[:] = [i for i, p in enumerate(members) if p.requires_grad or i in earlier]
            for index in set(range(len(members))).difference(kept):
                # Adagrad makes state for frozen parameters too.
                self._optimizer.state.pop(members[index], None)
            group["params"][:] = [self._master_for(members[index]) for index in kept]
            if "param_names" in original:
                group["param_names"] = [original["param_names"][index] for index in kept]
        self.master_of = {p: self.master_of[p] for p in parameters if p in self.master_of}
        self._signature = signature
        self.flatten()
        return True

    def flatten(self) -> None:
        """Rebuild the flat buffers, if they were asked for."""
        trained = [tensor for group in self._optimizer.param_groups for tensor in group["params"]]
        if self._wants_flat and self._signature and trained:
            self.flat = FlatBuffers(trained, self.master_of)

    def trainable(self) -> list[Tensor]:
        """Return the model's own parameters behind the optimizer's, less the frozen ones."""
        return [p for group in self.original_groups for p in group["params"] if p.requires_grad]

    def expose_gradients(self) -> None:
        """Make each master's dense gradient the `.grad` of its half parameter too."""
        for parameter, master in self.master_of.items():
            if master.grad is not None and not master.grad.is_sparse:
                # `.grad` refuses a tensor of another type, but its data may be replaced by one.
                parameter.grad = parameter.new_empty(()).expand_as(parameter)
                parameter.grad.data = master.grad

    def hide_gradients(self) -> None:
        """Undo `expose_gradients`, so that autograd does not accumulate into an fp32 `.grad`."""
        for parameter in self.master_of:
            if parameter.grad is not None and parameter.grad.dtype != parameter.dtype:
                parameter.grad = None

    def collect_gradients(self) -> None:
        """Move each half gradient to its master, summing in fp32."""
        if self.flat:
            return self.flat.collect_gradients()
        for parameter, master in self.master_of.items():
            if parameter.grad is not None:
                grad, parameter.grad = parameter.grad, None
                master.grad = grad.float() if master.grad is None else master.grad.add_(grad)

    @torch.no_grad()
    def copy_to_model(self) -> None:
        if self.flat:
            self.flat.copy_to_model()
        elif self.master_of:
            torch._foreach_copy_(list(self.master_of), list(self.master_of.values()))
        self._versions = {parameter: parameter._version for parameter in self.master_of}

    @torch.no_grad()
    def sync_from_model(self) -> None:
        """Copy loaded or edited half weights to their masters. Unchanged values stay exact."""
        for parameter, master in self.master_of.items():
            if self._versions.get(parameter) != parameter._version:
                unchanged = master.to(parameter.dtype) == parameter
                master.copy_(torch.where(unchanged, master, parameter))
                self._versions[parameter] = parameter._version

    def include_trained(self, kept_indices: list[list[int]]) -> None:
        """Include at the next `refresh` the parameters that a saved run trained, even if frozen."""
        self.refresh()
        for ours, theirs in zip(self.kept_indices, kept_indices, strict=False):
            ours[:] = sorted({*ours, *theirs})
        self._signature = None

    def _master_for(self, parameter: Tensor) -> Tensor:
        """Return the parameter's master. A new master takes over any optimizer state, as fp32."""
        if parameter.dtype in HALF_TYPES and parameter not in self.master_of:
            self._versions[parameter] = parameter._version
            master = self.master_of[parameter] = parameter.detach().float().requires_grad_()
            if state := self._optimizer.state.pop(parameter, None):
                self._optimizer.state[master] = {
                    key: convert_fp_tensor(value, torch.float32)
                    if torch.is_tensor(value)
                    else value
                    for key, value in state.items()
                }
        return self.master_of.get(parameter, parameter)
