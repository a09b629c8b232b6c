"""AdamW and a learning-rate schedule, for a step that never waits for its device."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from fastspeech import ops
from fastspeech.engine.optim.muon import MuonAdamW


def adamw(
    groups: Sequence[dict[str, Any]], device: torch.device, **options: Any
) -> torch.optim.AdamW:
    """Return AdamW, fused where possible, which uses Muon for groups that have `"muon": True`."""
    # torch's fused AdamW is a native kernel on every device; its plain loop is the reference.
    fused = device.type == "cuda" or ops.active_kernels(device) == "native"
    kind = MuonAdamW if any(group.get("muon") for group in groups) else torch.optim.AdamW
    return kind(groups, foreach=False, fused=fused, **options)


def warmup_stable_decay(step: Tensor, steps: int, warmup: float, decay: float) -> Tensor:
    """Return the learning rate's factor at `step`, in a run of `steps` steps.

    It rises from 0 to 1 over the first `warmup` steps, and falls to 0 over the last `decay`.
    """
    return torch.minimum((step + 1) / warmup, (steps - step) / decay).clamp(0, 1)
