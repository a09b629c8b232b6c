"""`train`."""

import logging
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from fastspeech.cli.arguments import parse
from fastspeech.config import (
    TrainConfig,
)

log = logging.getLogger(__name__)


def _command_line(name: str, *arguments: str) -> str:
    """A command to show the user, in the form that they are using."""
    program = Path(sys.argv[0])
    if program.name == "train.py":
        return shlex.join(["python", str(program.with_name(f"{name}.py")), *arguments])
    start = ["fastspeech"] if program.name == "fastspeech" else ["python", "-m", "fastspeech"]
    return shlex.join([*start, name, *arguments])


def train(arguments: Sequence[str]) -> int:
    config = parse("train", TrainConfig, arguments)
    if config.data.path:
        from fastspeech.corpus.metadata import find_metadata

        find_metadata(config.data.path)
    from fastspeech import training

    outcome = training.train(config)
    if outcome.finished:
        log.info(f"Hear the voice: {_command_line('infer', f'ckpt={outcome.run_dir}')}")
        return 0
    kept = [argument for argument in arguments if not argument.lstrip("+").startswith("run_dir=")]
    resume = _command_line("train", *kept, f"run_dir={outcome.run_dir}")
    log.info(f"Saved at step {outcome.step}. Resume with: {resume}")
    return 128 + outcome.signal if outcome.signal else 0
