"""Checking a device's hardware support for fp16, bf16 and TF32."""

import platform

import torch

_MIN_CAPABILITY = {"fp16": 7, "bf16": 8, "tf32": 8}  # the first GPUs with tensor cores for it
HALF_TYPES = {torch.float16: "fp16", torch.bfloat16: "bf16"}


def check_half_type(dtype: torch.dtype) -> None:
    if dtype not in HALF_TYPES:
        raise ValueError(f"dtype must be torch.float16 or torch.bfloat16, not {dtype}.")


def cpu_has_bf16_units() -> bool:
    """Return whether this CPU has bf16 instructions, and does not merely emulate them."""
    if platform.machine() in ("aarch64", "arm64"):
        return torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    # On x86 that test also accepts plain AVX-512, which only emulates bf16.
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def shortfall(arithmetic: str, device: torch.device) -> str | None:
    """Return why `device` has no hardware for "fp16", "bf16" or "tf32", or `None` if it has."""
    minimum = _MIN_CAPABILITY[arithmetic]
    needs = f"{arithmetic} arithmetic needs a GPU of compute capability {minimum}.0 or more"
    if device.type == "cuda":
        if not torch.cuda.is_available():
            return f"{needs}, and there is no GPU"
        major, minor = torch.cuda.get_device_capability(device)
        return None if major >= minimum else f"{needs}, and {device} has {major}.{minor}"
    if device.type == "cpu" and arithmetic == "bf16":
        return (
            None if cpu_has_bf16_units() else f"{needs} or a CPU with bf16 units, unlike this one"
        )
    return f"{needs}, and the device is {device}"
