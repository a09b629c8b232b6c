"""The `split` command, which cuts long recordings into a corpus of clips."""

import logging

from fastspeech.cli.application import Job
from fastspeech.cli.outputs import check_folder
from fastspeech.config.data import SplitConfig

log = logging.getLogger(__name__)


def run(job: Job[SplitConfig]) -> int:
    config = job.config
    check_folder(config.out, config.data)
    from fastspeech.segmentation.run import split

    split(config.data, config.out)
    log.info(f"Train on the clips with data.path={config.out}")
    return 0
