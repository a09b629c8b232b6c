"""The time of each command and each documented Python call, beside a peer where there is one.

pip install ".[asr,serve,demo-corpus]"
python -m benchmarks.speed.interfaces targets --corpus LJSPEECH --librispeech TRAIN_CLEAN_5 \\
    --other /old/.venv/bin/fastspeech
python -m benchmarks.speed.interfaces commands calls --corpus LJSPEECH

    targets   the project's speed targets, each as a ratio to a peer in this run
    commands  each command on a small and a large input, with an empty cache and then again
    calls     each Python call on a small and a large input, the first time and then again

The peer for speaking is Piper with en_US-ljspeech-medium. For the rest it is `--other`, the command
of another install of fastspeech. A row that lacks its input or its peer says so.
"""

import shlex
import tempfile
from pathlib import Path

import torch

from benchmarks.helpers.reporting import describe_machine, parser_for
from benchmarks.speed.interfaces import calls, commands, targets
from benchmarks.speed.interfaces.inputs import Inputs

_PARTS = {"targets": targets.report, "commands": commands.report, "calls": calls.report}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("parts", nargs="+", choices=_PARTS)
    parser.add_argument("--corpus", type=Path, help="minutes of one speaker; the demo by default")
    parser.add_argument("--librispeech", type=Path, help="a folder of LibriSpeech's readers")
    parser.add_argument("--other", type=shlex.split, help="the command of another install")
    parser.add_argument("--only", default="", help="a regular expression for the rows' names")
    parser.add_argument("--rounds", type=int, default=3)
    given = vars(parser.parse_args())
    print(f"{describe_machine(torch.device('cpu'))}. Median (range) of {given['rounds']} rounds.")
    with tempfile.TemporaryDirectory() as folder:
        parts = given.pop("parts")
        inputs = Inputs(Path(folder), **given)
        for part in parts:
            print()
            _PARTS[part](inputs)


if __name__ == "__main__":
    main()
