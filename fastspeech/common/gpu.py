"""Whether there is a GPU, without the seconds of importing torch where there cannot be one."""

import ctypes
import sys

from fastspeech.common.extras import is_installed

_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


def has_gpu() -> bool:
    """Return whether torch is installed and can use a GPU."""
    if not sys.modules.get("torch"):
        try:
            ctypes.CDLL(_DRIVER)
        except OSError:
            return False
        if not is_installed("torch"):
            return False
    import torch

    return torch.cuda.device_count() > 0 and torch.cuda.is_available()
