"""From a folder of recordings to a voice, in one command."""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastspeech.synthesis import Plan, Speech, Voice

__all__ = ["Plan", "Speech", "Voice"]
__version__ = "0.1.0"

# ONNX Runtime reports its use to its maker unless it finds this as it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    # Lazy, so that commands check their arguments before they pay for importing torch.
    if name in __all__:
        from fastspeech import synthesis

        return getattr(synthesis, name)
    raise AttributeError(f"module 'fastspeech' has no attribute {name!r}")
