"""The whole default `train.py`, beside an earlier commit's: from an empty cache to the voice.

python -m benchmarks.speed.time_to_voice OUT --peer 7f7d7e7 data.path=CORPUS precision=fp16_master

The two take turns: seconds each at first, and then a line of their logs each. Both prepare the
corpus, and unless --built they build their kernels too. The voices stay in OUT/ours and OUT/peer.

With precision=fp16_master on two Zen 3 cores, that peer takes 145 s on the demo corpus (a predicted
MOS of 4.29 and a WER of 2.6%), and with --built 110 s on 80 LJSpeech clips (3.82 and 10.2%). Ours
takes 65% and 63% of that. Part of the gain is a shorter run: the peer's schedule,
`train.max_steps=1200 train.adversarial_from=600`, takes a quarter longer. Over three seeds it
scores 0.08 higher on the Dutch speaker of docs/performance.md, and the same on LJSpeech. Ours took
1 min 17 s on that speaker, and scores 3.46 and 3.59 from the two other seeds.
"""

import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import torch

from benchmarks.helpers.paused import PausedRun
from benchmarks.helpers.peers import ROOT, check_out, environment_for
from benchmarks.helpers.reporting import describe, parser_for

_STARTING_TURN = 2.0  # seconds


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--peer", required=True, help="a commit")
    parser.add_argument("--built", action="store_true", help="as from a user's second run on")
    parser.add_argument("keys", nargs="*", help="for train.py")
    given = parser.parse_intermixed_args()
    given.out.mkdir()

    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        checkouts, runs = {"ours": ROOT, "peer": check_out(given.peer, folder / "peer")}, {}
        for side, checkout in checkouts.items():  # so that neither compiles its Python when timed
            data = [key for key in given.keys if key.startswith("data.")]
            command = [sys.executable, "-P", "-m", "fastspeech", "prepare", *data]
            environment = environment_for(checkout, folder / f"{side}-warm")
            subprocess.run(command, env=environment, capture_output=True, check=True)
            cache = folder / f"{side}-cache"
            if given.built:
                command = [sys.executable, "-P", "-m", "fastspeech", "doctor"]
                environment = environment_for(checkout, cache)
                subprocess.run(command, env=environment, capture_output=True, check=True)
            run = PausedRun(given.out / side, given.keys, checkout, cache)
            runs[side] = stack.enter_context(closing(run))
        first = dict.fromkeys(runs, 0.0)
        while starting := [side for side, run in runs.items() if not run.has_line]:
            for side in starting:
                first[side] += runs[side].take_turn(_STARTING_TURN)
        seconds, running = dict(first), dict(runs)
        while running:
            for side, run in list(running.items()):
                line, taken = run.next_line()
                seconds[side] += taken
                if line["step"] == run.max_steps:
                    seconds[side] += running.pop(side).finish()
    print(describe(torch.device("cpu")))
    for side in runs:
        print(f"{side}: {seconds[side]:.0f} s, of which {first[side]:.0f} s up to its first line")
    print(f"Ours takes {seconds['ours'] / seconds['peer']:.1%} of the peer's time.")


if __name__ == "__main__":
    main()
