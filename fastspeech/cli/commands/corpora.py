"""`prepare` and `align`."""

import logging
from collections.abc import Sequence

from fastspeech.cli.arguments import parse
from fastspeech.cli.outputs import check_writable
from fastspeech.config import AlignConfig, PrepareConfig

log = logging.getLogger(__name__)


def prepare(arguments: Sequence[str]) -> int:
    config = parse("prepare", PrepareConfig, arguments)
    from fastspeech import corpus

    corpus.prepare(config.data)
    return 0


def align(arguments: Sequence[str]) -> int:
    config = parse("align", AlignConfig, arguments)
    check_writable(config.out)  # it may be the corpus: TextGrids are often kept beside their audio
    from fastspeech import corpus

    prepared = corpus.prepare(config.data)
    corpus.write_textgrids(prepared, config.out)
    log.info(f"Wrote {len(prepared.clips)} TextGrids to {config.out}.")
    return 0
