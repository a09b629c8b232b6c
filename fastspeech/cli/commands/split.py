"""The `split` command, which cuts long recordings into a corpus of clips."""

import logging
from collections.abc import Sequence

from fastspeech.cli.application import Job, launch
from fastspeech.cli.outputs import check_folder
from fastspeech.config import SplitConfig

log = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> int:
    return launch("split", _run, arguments)


def _run(job: Job[SplitConfig]) -> int:
    config = job.config
    check_folder(config.out, config.data)
    from fastspeech.segmentation.run import split

    split(config.data, config.out)
    log.info(f"Train on the clips with data.path={config.out}")
    return 0
