"""Autocast that is enabled only on hardware that benefits from it."""

import threading
from contextlib import ContextDecorator
from typing import NamedTuple, Self

import torch

from fastspeech.utils.capability import HALF_TYPES, check_half_type, shortfall


class _Region(NamedTuple):
    owner: "CapabilityAutocast"
    device_type: str
    enabled: bool
    outer_enabled: bool
    outer_dtype: torch.dtype


class _OpenRegions(threading.local):
    def __init__(self) -> None:
        self.stack: list[_Region] = []


_open = _OpenRegions()


class CapabilityAutocast(ContextDecorator):
    """Like `torch.autocast`, but enabled only if the device has hardware for `dtype`.

    Use it as a context manager or a decorator. One object may be nested, entered again and shared
    by threads. The device is checked on each entry. Where autocast stays off, the block also
    switches off any enclosing autocast for that type of device.

    Args:
        enabled: If false, autocast is off on every device.
        dtype: `torch.float16` or `torch.bfloat16`. Default: float16 on a GPU, bfloat16 on a CPU.
        device: The device to check. Default: the current GPU, or else the CPU.
    """

    def __init__(
        self,
        enabled: bool = True,
        dtype: torch.dtype | None = None,
        device: torch.device | str | int | None = None,
    ) -> None:
        if dtype is not None:
            check_half_type(dtype)
        self.enabled, self._dtype = enabled, dtype
        self._device = None if device is None else torch.device(device)

    @property
    def device(self) -> torch.device:
        return self._device or torch.device("cuda" if torch.cuda.is_available() else "cpu")

    @property
    def dtype(self) -> torch.dtype:
        return self._dtype or (torch.bfloat16 if self.device.type == "cpu" else torch.float16)

    @property
    def reason(self) -> str | None:
        """The reason why entering leaves autocast off, or `None` if entering switches it on."""
        return shortfall(HALF_TYPES[self.dtype], self.device) if self.enabled else "enabled=False"

    @property
    def active(self) -> bool:
        """Whether this thread is inside this object's region, with autocast on."""
        return any(
            region.owner is self
            and region.enabled
            and torch.is_autocast_enabled(region.device_type)
            for region in _open.stack
        )

    def __enter__(self) -> Self:
        # torch.autocast keeps the outer state on itself, and judges the current GPU, not `device`.
        kind, enabled = self.device.type, self.reason is None
        if not torch.amp.is_autocast_available(kind):
            kind = "cpu"  # it is off, and there is no state of this device's own to switch
        outer = torch.is_autocast_enabled(kind), torch.get_autocast_dtype(kind)
        _open.stack.append(_Region(self, kind, enabled, *outer))
        torch.autocast_increment_nesting()
        _switch(kind, enabled, self.dtype if enabled else outer[1])
        return self

    def __exit__(self, *_: object) -> None:
        region = _open.stack.pop()
        _switch(region.device_type, region.outer_enabled, region.outer_dtype)
        if torch.autocast_decrement_nesting() == 0:
            torch.clear_autocast_cache()


def _switch(device_type: str, enabled: bool, dtype: torch.dtype) -> None:
    if dtype != torch.get_autocast_dtype(device_type):
        torch.clear_autocast_cache()  # it is keyed by weight alone, so it holds the other type
    torch.set_autocast_enabled(device_type, enabled)
    torch.set_autocast_dtype(device_type, dtype)
