"""Finding the file that holds a voice, from what a user names."""

import logging
from functools import cache
from pathlib import Path

from fastspeech.common import files
from fastspeech.common.checkpoint_paths import list_checkpoints
from fastspeech.config import STARTER
from fastspeech.errors import VoiceError

log = logging.getLogger(__name__)

VOICE_NAME = "voice.safetensors"
REMEDY = f"Give a run folder, its {VOICE_NAME} or one of its checkpoints."


def starter_file() -> Path:
    return files.bundled("data/starter.safetensors")


@cache  # so that it is said once
def _starter() -> Path:
    log.info("Using the starter voice, which comes with the package.")
    return starter_file()


def locate(path: Path) -> Path:
    """Return the voice file or checkpoint for a run folder, a file, or the word `starter`."""
    if path == STARTER and not (path.is_file() or any(path.glob("**/*.safetensors"))):
        return _starter()
    if not path.exists():
        raise VoiceError(f"{path} does not exist. {REMEDY}")
    if not path.is_dir():
        return path
    if (path / VOICE_NAME).exists():
        return path / VOICE_NAME
    if checkpoints := list_checkpoints(path):
        log.warning(f"{path} has no {VOICE_NAME}; using {checkpoints[-1].name}.")
        return checkpoints[-1]
    runs = sorted(path.glob(f"*/{VOICE_NAME}"))
    remedy = f"Did you mean {runs[-1].parent}?" if runs else REMEDY
    raise VoiceError(f"{path} holds no voice or checkpoint. {remedy}")
