"""Whole runs of `train.py` on a CPU, beside an earlier commit's: their weights and their speed.

python -m benchmarks.speed.whole_run CORPUS --peer 7686381

The runs take turns, a line of their logs each. Both commits run with a checkpoint halfway and
without one, which shows what a checkpoint costs for the rest of a run.

On 80 LJSpeech clips and two Zen 3 cores, a checkpoint of `small` slows the next ten steps or so,
and the hundred after it keep 93% (92% to 94%) of the speed before it.
"""

import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import torch

from benchmarks.helpers.paused import PausedRun
from benchmarks.helpers.peers import ROOT, check_out
from benchmarks.helpers.reporting import describe, parser_for, spread
from fastspeech.voice import VoiceFile

_LINES = 20  # of each run's log


def _released_model(checkout: Path) -> list[str]:
    """The keys for the mel model, which is the only one of a commit that has no renderer."""
    return ["model.output=mel"] * (checkout / "fastspeech/vocoders/source_filter.py").exists()


def _round(
    checkouts: dict[str, Path], keys: list[str], steps: int, folder: Path
) -> dict[str, float]:
    keys = [*keys, f"train.max_steps={steps}", f"train.log_every={steps // _LINES}"]
    with ExitStack() as stack:
        runs = {}
        for name, checkout in checkouts.items():
            for saves, every in ((False, steps), (True, steps // 2)):
                own = [*keys, *_released_model(checkout), f"train.checkpoint_every={every}"]
                run = PausedRun(folder / f"{name}-{saves}", own, checkout)
                runs[name, saves] = stack.enter_context(closing(run))
        lines = [{key: run.next_line()[1] for key, run in runs.items()} for _ in range(_LINES)]
        ends = {key: run.finish() for key, run in runs.items()}

    def speed(one: tuple[str, bool], other: tuple[str, bool], part: slice) -> float:
        return sum(line[other] for line in lines[part]) / sum(line[one] for line in lines[part])

    # The first line holds the start-up, and the halfway and last ones a validation.
    steady, before, after = slice(1, -1), slice(1, _LINES // 2 - 1), slice(_LINES // 2, -1)
    whole = {key: sum(line[key] for line in lines) + ends[key] for key in runs}
    ours, theirs = (VoiceFile.load(folder / f"{name}-True").weights for name in checkouts)
    figures = {
        "Weights that equal the peer's, bit for bit": sum(ours[k].equal(theirs[k]) for k in ours)
        / len(theirs),
        "Speed of the steps, against the peer's": speed(("ours", False), ("peer", False), steady),
        "The whole command with a checkpoint, against the peer's": whole["peer", True]
        / whole["ours", True],
    }
    for name in checkouts:
        pair = (name, True), (name, False)
        figures[f"Speed kept after a checkpoint ({name})"] = speed(*pair, after) / speed(
            *pair, before
        )
    return figures


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--peer", required=True, help="a commit")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--steps", type=int, default=200, help=f"a multiple of {_LINES}")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    if given.steps % _LINES:
        parser.error(f"--steps must be a multiple of {_LINES}")

    data = f"data.path={given.corpus.resolve()}"
    keys = [data, "model=small", "device=cpu", "kernels=native", f"precision={given.precision}"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        checkouts = {"ours": ROOT, "peer": check_out(given.peer, folder / "peer")}
        for side, checkout in checkouts.items():  # so that no timed run prepares or builds
            warm_up = [*keys, "train.max_steps=1", f"run_dir={folder / f'{side}-warm'}"]
            command = [sys.executable, "train.py", *warm_up, *_released_model(checkout)]
            subprocess.run(command, cwd=checkout, capture_output=True, check=True)
        rounds = [
            _round(checkouts, keys, given.steps, folder / str(n)) for n in range(given.rounds)
        ]
    print(f"{given.precision}; {describe(torch.device('cpu'))}. Median (least to most):")
    for figure in rounds[0]:
        print(f"{figure}: {spread([each[figure] for each in rounds], '.1%')}")


if __name__ == "__main__":
    main()
