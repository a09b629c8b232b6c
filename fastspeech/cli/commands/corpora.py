"""`prepare` and `align`."""

import logging
from collections.abc import Sequence

from fastspeech import files
from fastspeech.cli.arguments import parse
from fastspeech.config import (
    AlignConfig,
    PrepareConfig,
)
from fastspeech.errors import ConfigError

log = logging.getLogger(__name__)


def prepare(arguments: Sequence[str]) -> int:
    config = parse("prepare", PrepareConfig, arguments)
    from fastspeech import corpus

    corpus.prepare(config.data)
    return 0


def align(arguments: Sequence[str]) -> int:
    config = parse("align", AlignConfig, arguments)
    if not files.is_writable(config.out):
        raise ConfigError(f"Cannot write to {config.out}. Set out to a writable folder.")
    from fastspeech import corpus

    prepared = corpus.prepare(config.data)
    corpus.write_textgrids(prepared, config.out)
    log.info(f"Wrote {len(prepared.clips)} TextGrids to {config.out}.")
    return 0
