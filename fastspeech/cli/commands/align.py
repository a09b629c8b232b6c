"""The `align` command, which writes a TextGrid for each clip of a corpus."""

import logging

from fastspeech.cli.application import Job
from fastspeech.cli.outputs import check_writable
from fastspeech.config.data import AlignConfig

log = logging.getLogger(__name__)


def run(job: Job[AlignConfig]) -> int:
    config = job.config
    check_writable(config.out)  # it may be the corpus: TextGrids are often kept beside their audio
    from fastspeech.corpus.formats.textgrid import write_textgrids
    from fastspeech.preparation import prepare

    prepared = prepare(config.data)
    kept = write_textgrids(prepared, config.out)
    log.info(f"Wrote {len(prepared.clips) - len(kept)} TextGrids to {config.out}.")
    return 0
