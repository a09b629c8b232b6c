"""The `train` command."""

import logging
import os
import shlex
import signal
import sys
from pathlib import Path

from fastspeech.cli.application import Job
from fastspeech.config import TrainConfig
from fastspeech.errors import TrainingError

log = logging.getLogger(__name__)


def _command_line(name: str, *arguments: str) -> str:
    """Return a command to show the user, in the form in which they ran this one."""
    program = Path(sys.argv[0])
    if program.name == "train.py":
        return shlex.join(["python", str(program.with_name(f"{name}.py")), *arguments])
    start = ["fastspeech"] if program.name == "fastspeech" else ["python", "-m", "fastspeech"]
    return shlex.join([*start, name, *arguments])


def _launched(command: str) -> str:
    """Wrap a command in torchrun if this one ran under it. Where its nodes met is not known."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return command
    nodes, each = os.getenv("GROUP_WORLD_SIZE", "1"), os.getenv("LOCAL_WORLD_SIZE", "1")
    where = "--standalone" if nodes == "1" else f"--nnodes={nodes} RENDEZVOUS_OPTIONS"
    program = command.removeprefix("python ") if command.startswith("python ") else f"-m {command}"
    return f"torchrun {where} --nproc-per-node={each} {program}"


def run(job: Job[TrainConfig]) -> int:
    config = job.config
    if config.data.path:
        from fastspeech.corpus.layouts.metadata import find_metadata
        from fastspeech.segmentation.sources import find_recordings

        if not find_recordings(config.data.path, config.data):
            find_metadata(config.data.path)
    if os.getenv("RANK", "0") != "0":  # the first process speaks for all
        logging.getLogger("fastspeech").setLevel(logging.WARNING)
    from fastspeech import training

    def resume_with(run_dir: Path) -> str:
        kept = [a for a in job.arguments if not a.lstrip("+").startswith("run_dir=")]
        return f"Resume with: {_launched(_command_line('train', *kept, f'run_dir={run_dir}'))}"

    started: list[Path] = []
    try:
        outcome = training.train(config, on_start=started.append, given=job.given)
    except (TrainingError, OSError, KeyboardInterrupt) as error:
        for run_dir in started:
            log.info(f"Stopped early. {resume_with(run_dir)}")
        if isinstance(error, KeyboardInterrupt) and training.is_writing():
            os._exit(128 + signal.SIGINT)  # Python cannot shut down safely round that thread
        raise
    if outcome.finished:
        log.info(f"Hear the voice: {_command_line('infer', f'ckpt={outcome.run_dir}')}")
        return 0
    log.info(f"Saved at step {outcome.step}. {resume_with(outcome.run_dir)}")
    return 128 + outcome.signal if outcome.signal else 0
