"""Loss scaling, which keeps small half-precision gradients from underflowing."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

_INITIAL_SCALE = 2.0**16
_MIN_SCALE = 1.0
_MAX_SCALE = 2.0**24
GROWTH_INTERVAL = 1000


class LossScale:
    """A static or dynamic loss scale, kept on the device so that an update never waits for a GPU.

    A dynamic scale halves at each overflow, and doubles after `GROWTH_INTERVAL` steps without one.
    """

    def __init__(self, setting: float | str, device: torch.device) -> None:
        self.dynamic = setting == "dynamic"
        positive = isinstance(setting, int | float) and 0 < setting < math.inf
        if not (self.dynamic or positive):
            raise ValueError(f"loss_scale must be 'dynamic' or a positive number, not {setting!r}.")
        self.initial = _INITIAL_SCALE if self.dynamic else float(setting)
        self.value = torch.tensor(self.initial, dtype=torch.float32, device=device)
        self.clean_steps = torch.tensor(0, device=device)

    def move_to(self, device: torch.device) -> None:
        self.value, self.clean_steps = self.value.to(device), self.clean_steps.to(device)

    def state_dict(self) -> dict[str, Tensor]:
        """Return a dynamic scale's tensors. A static scale is a setting, and has no state."""
        return {"value": self.value, "clean_steps": self.clean_steps} if self.dynamic else {}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Load `state` in place. The empty state of a static scale changes nothing."""
        if self.dynamic and state:
            self.value.copy_(state["value"])
            self.clean_steps.copy_(state["clean_steps"])

    def update(self, overflow: Tensor) -> None:
        """Adjust a dynamic scale after a step. `overflow` is a boolean scalar."""
        if self.dynamic:
            self.clean_steps.add_(1).masked_fill_(overflow, 0)
            grow = self.clean_steps == GROWTH_INTERVAL
            self.clean_steps.masked_fill_(grow, 0)
            # Times 2, 0.5 or 1. An `if` on these flags would wait for the device.
            self.value.mul_(1 + grow.float() - 0.5 * overflow).clamp_(_MIN_SCALE, _MAX_SCALE)
