"""The keys of `info`."""

from dataclasses import dataclass
from pathlib import Path

from fastspeech.config.common import ckpt_key
from fastspeech.config.settings import Settings
from fastspeech.config.synthesis import STARTER


@dataclass(frozen=True, kw_only=True)
class InfoConfig(Settings):
    """Print a voice's name, author, licence, credits, language, speakers and size.
    Example: python -m fastspeech info ckpt=runs/mine
    """

    ckpt: Path = ckpt_key(STARTER, topic="Voice")
