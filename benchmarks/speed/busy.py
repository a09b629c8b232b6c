"""The default run beside a busy process, and what the threads that allow for one cost when idle.

python -m benchmarks.speed.busy --peer 7f7d7e7 data.path=CORPUS

The runs take turns, a line of their logs each, and the busy process runs only in the turns that
have it. "Fixed threads" is ours with every operator on all of torch's threads.

On 80 LJSpeech clips and two Zen 3 cores, that peer keeps 34% (28% to 36%) of its speed. On an idle
machine ours has 99% (95% to 102%) of the speed of fixed threads. In a cgroup with a quota of one
core it trains at 21,100 frames a second before the discriminator starts, against 15,000 when the
quota is hidden from it (one run each), and the two voices are equal bit for bit.
"""

import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import torch

from benchmarks.helpers.paused import PausedRun
from benchmarks.helpers.peers import ROOT, check_out
from benchmarks.helpers.reporting import describe, parser_for, spread
from benchmarks.helpers.timing import ratios

_STEPS_A_LINE = 40
_FIXED = """
import runpy, sys
from fastspeech.training.task import FastSpeechTask
FastSpeechTask.short_steps = property(lambda _: False, lambda *_: None)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--peer", help="a commit")
    parser.add_argument("--rounds", type=int, default=8, help="half of them have the discriminator")
    parser.add_argument("keys", nargs="*", help="for train.py")
    given = parser.parse_intermixed_args()
    steps = _STEPS_A_LINE * (given.rounds + 2)
    keys = [*given.keys, f"train.max_steps={steps}", f"train.checkpoint_every={steps}"]
    keys += [f"train.log_every={_STEPS_A_LINE}", "device=cpu"]

    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        runs: dict[tuple[str, bool], PausedRun] = {}
        busy = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
        stack.callback(busy.kill)
        busy.send_signal(signal.SIGSTOP)
        sides = {("Ours", False): ROOT, ("Ours", True): ROOT, ("Fixed threads", False): ROOT}
        if given.peer:
            peer = check_out(given.peer, folder / "peer")
            sides |= {(given.peer, False): peer, (given.peer, True): peer}
        for side, checkout in sides.items():
            python = ["-c", _FIXED] if side[0] == "Fixed threads" else []
            run = PausedRun(folder / str(len(runs)), keys, checkout, python=python)
            runs[side] = stack.enter_context(closing(run))
            run.next_line()  # it holds the start-up

        seconds: dict[tuple[str, bool], list[float]] = {side: [] for side in runs}
        for _ in range(given.rounds):
            for side, run in runs.items():
                busy.send_signal(signal.SIGCONT if side[1] else signal.SIGSTOP)
                seconds[side].append(run.next_line()[1])

    def show(figure: str, one: tuple[str, bool], other: tuple[str, bool]) -> None:
        print(f"{figure}: {spread(ratios(seconds[other], seconds[one]), '.0%')}")

    print(f"{describe(torch.device('cpu'))}. Median (least to most) of {given.rounds} rounds.")
    for name in [name for name, beside in runs if beside]:
        show(f"{name}, speed kept beside a busy process", (name, True), (name, False))
    for name in [name for name, beside in runs if not beside][1:]:
        show(f"Idle, our speed against {name}", ("Ours", False), (name, False))


if __name__ == "__main__":
    main()
