"""The resident memory of train.py over a run, with validation and checkpoints. Linux only.

python -m benchmarks.speed.memory OUT --steps 2000 data.path=SAMPLE

With train.batch_frames=800 and 20 checkpoints, `small` peaks at 660, 663, 664, 665 and 670 MB in
the five fifths of that run.
"""

import re
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.helpers.peers import ROOT
from benchmarks.helpers.reporting import parser_for

_PARTS, _CHECKPOINTS = 5, 20


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("out", type=Path, help="a new run_dir")
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("keys", nargs="*", help="for train.py")
    given = parser.parse_intermixed_args()
    peaks = [0] * _PARTS
    keys = [f"train.max_steps={given.steps}", "train.log_every=1", f"run_dir={given.out}"]
    keys += [f"train.checkpoint_every={given.steps // _CHECKPOINTS}", *given.keys]
    script, metrics = ROOT / "train.py", given.out / "metrics.jsonl"
    run = subprocess.Popen([sys.executable, script, *keys], stderr=subprocess.DEVNULL)
    while run.poll() is None:
        found = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{run.pid}/status").read_text())
        if found and metrics.exists():
            part = min(metrics.read_bytes().count(b"\n") * _PARTS // given.steps, _PARTS - 1)
            peaks[part] = max(peaks[part], int(found[1]))
        time.sleep(0.2)
    if run.returncode:
        raise SystemExit(f"train.py ended with {run.returncode}.")
    print("Peak MB in each fifth of the run:", *(peak // 1024 for peak in peaks))
    print(f"The last fifth takes {peaks[-1] / peaks[1]:.3f} times the second's.")


if __name__ == "__main__":
    main()
