"""Moving the caches of other libraries out of a home folder that cannot be written to.

A container's user often has no home. numba then fails, Triton fails and takes torch.compile with
it, and Hugging Face cannot download a model.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

from fastspeech.common import files


def move_unwritable_caches() -> None:
    """Point each unwritable cache into our own, unless the user has set its variable.

    Libraries read their variables as they are imported, so call this first.
    """
    for variable, default in _default_folders().items():
        if not os.environ.get(variable) and not _may_write(default):
            moved = files.cache_root() / "libraries" / variable.lower()
            moved.mkdir(parents=True, exist_ok=True)
            os.environ[variable] = str(moved)
            if variable == "HF_HUB_CACHE":
                _link_models(default, moved)
    if numba_settings := sys.modules.get("numba.core.config"):  # our aligner imports it early
        numba_settings.reload_config()


def _default_folders() -> dict[str, Path]:
    """Return the folder that each cache would be in, by the variable that moves it."""
    home, cache = files.home(), files.user_cache()
    hugging_face = _named_by("HF_HOME", cache / "huggingface")  # it stays, since it has the token
    return {
        "NUMBA_CACHE_DIR": cache / "numba",
        "TRITON_CACHE_DIR": _named_by("TRITON_HOME", home) / ".triton",
        "TORCHINDUCTOR_CACHE_DIR": cache,  # its own choice needs the name of the user's account
        "PYTORCH_KERNEL_CACHE_PATH": cache / "torch",
        "CUDA_CACHE_PATH": home / ".nv",
        "HF_HUB_CACHE": _named_by("HUGGINGFACE_HUB_CACHE", hugging_face / "hub"),
        "HF_XET_CACHE": hugging_face / "xet",
        "WANDB_CACHE_DIR": cache / "wandb",
        "WANDB_DATA_DIR": _named_by("XDG_DATA_HOME", home / ".local/share") / "wandb",
    }


def _named_by(variable: str, default: Path) -> Path:
    return files.as_path(os.environ.get(variable) or default)


def _may_write(folder: Path) -> bool:
    """Return whether `folder` could be made and written to. It makes nothing."""
    nearest = next((path for path in (folder, *folder.parents) if os.path.exists(path)), folder)  # noqa: PTH110
    return os.path.isdir(nearest) and os.access(nearest, os.W_OK)  # noqa: PTH112


def _link_models(read_only: Path, moved: Path) -> None:
    """Link to the models that were downloaded before, which a node with no network needs."""
    with suppress(OSError):  # there is no such folder
        for model in read_only.iterdir():
            with suppress(FileExistsError):
                if model.name.startswith("models--"):
                    (moved / model.name).symlink_to(model.resolve())
