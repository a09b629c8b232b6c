"""The factor that keeps small half-precision gradients from vanishing."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

_INITIAL_SCALE = 2.0**16
_MIN_SCALE = 1.0
_MAX_SCALE = 2.0**24
GROWTH_INTERVAL = 1000


class LossScale:
    """Static, or halved at each overflow and doubled after `GROWTH_INTERVAL` steps without one.

    Its state is tensors on the device, so an update never waits for a GPU.
    """

    def __init__(self, setting: float | str, device: torch.device) -> None:
        self.dynamic = setting == "dynamic"
        if not self.dynamic and (
            not isinstance(setting, int | float) or not 0 < setting < math.inf
        ):
            raise ValueError(f"loss_scale must be 'dynamic' or a positive number, not {setting!r}.")
        self.initial = _INITIAL_SCALE if self.dynamic else float(setting)
        self.value = torch.tensor(self.initial, dtype=torch.float32, device=device)
        self.clean_steps = torch.tensor(0, device=device)

    def move_to(self, device: torch.device) -> None:
        self.value, self.clean_steps = self.value.to(device), self.clean_steps.to(device)

    def state_dict(self) -> dict[str, Tensor]:
        """A static scale is a setting, and has no state."""
        return {"value": self.value, "clean_steps": self.clean_steps} if self.dynamic else {}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """In place. The empty state of a static scale leaves a dynamic one as it is."""
        if self.dynamic and state:
            self.value.copy_(state["value"])
            self.clean_steps.copy_(state["clean_steps"])

    def update(self, overflow: Tensor) -> None:
        if self.dynamic:
            self.clean_steps.add_(1).masked_fill_(overflow, 0)
            grow = self.clean_steps == GROWTH_INTERVAL
            self.clean_steps.masked_fill_(grow, 0)
            # Times 2, 0.5 or 1. An `if` on these flags would wait for the device.
            self.value.mul_(1 + grow.float() - 0.5 * overflow).clamp_(_MIN_SCALE, _MAX_SCALE)
