"""The `evaluate` command."""

import logging
from collections.abc import Sequence

from fastspeech.cli.application import Job, launch
from fastspeech.cli.outputs import check_folder, check_report
from fastspeech.config import EvaluateConfig

log = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> int:
    return launch("evaluate", _run, arguments)


def _run(job: Job[EvaluateConfig]) -> int:
    config = job.config
    check_folder(config.out, config.data)
    check_report(config.out, "scores.json")
    from fastspeech.evaluation.run import evaluate
    from fastspeech.evaluation.scores import as_table

    print(as_table(evaluate(config)))
    log.info(f"Wrote {config.out / 'report.html'} and {config.out / 'scores.json'}.")
    return 0
