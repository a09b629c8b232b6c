"""The `evaluate` command."""

import logging

from fastspeech.cli.application import Job
from fastspeech.cli.outputs import check_folder, check_report
from fastspeech.config import EvaluateConfig

log = logging.getLogger(__name__)


def run(job: Job[EvaluateConfig]) -> int:
    config = job.config
    check_folder(config.out, config.data)
    check_report(config.out, "scores.json")
    from fastspeech.evaluation.run import evaluate
    from fastspeech.evaluation.scores import as_table

    print(as_table(evaluate(config)))
    log.info(f"Wrote {config.out / 'report.html'} and {config.out / 'scores.json'}.")
    return 0
