"""Kill a run at random moments, and compare its weights with those of an unbroken run.

python benchmarks/survival.py OUT --processes 2 --precision fp16_master --kills 20

Every other kill waits until a checkpoint is being written. With several processes it hits one of
them, and torchrun restarts them all.
"""

import json
import os
import random
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from reporting import parser_for
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from fastspeech.voice import VOICE_NAME, VoiceFile, list_checkpoints

_TRAIN = Path(__file__).parent.parent / "train.py"
_TINY = ["model=small", "model.width=32", "model.conv_width=48", "model.predictor_width=8"]
_STEPS_A_KILL = 25


def command(run_dir: Path, processes: int, restarts: int, keys: Sequence[str]) -> list[str]:
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    launcher += [f"--nproc-per-node={processes}", f"--max-restarts={restarts}"]
    return [sys.executable, *launcher * (processes > 1), str(_TRAIN), *keys, f"run_dir={run_dir}"]


def workers(launcher: int) -> list[int]:
    tasks = Path(f"/proc/{launcher}/task").glob("*/children")
    return sorted(int(child) for task in tasks for child in task.read_text().split())


def wait_until(run: subprocess.Popen[bytes], condition: Callable[[], object]) -> None:
    while not condition():
        if run.poll() is not None:
            raise SystemExit(f"The run ended too soon, with {run.returncode}.")
        time.sleep(0.0005)


def _being_written(run_dir: Path) -> bool:
    return any((run_dir / "checkpoints").glob(".*.partial"))


def _kill_once(
    run: subprocess.Popen[bytes], run_dir: Path, starts: int, aimed: bool, dice: random.Random
) -> bool:
    """Once the run has begun for the `starts`th time. Returns whether a write was cut short."""
    wait_until(run, lambda: len(list(run_dir.glob("events.*"))) >= starts)
    metrics = run_dir / "metrics.jsonl"

    def lines() -> int:
        return metrics.read_bytes().count(b"\n") if metrics.exists() else 0

    goal = lines() + dice.randint(1, 8)
    wait_until(run, lambda: lines() >= goal)
    victim = dice.choice(workers(run.pid) or [run.pid])
    if aimed:
        victim = (workers(run.pid) or [run.pid])[0]  # the one that writes
        wait_until(run, lambda: _being_written(run_dir))
    time.sleep(dice.uniform(0, 0.002 if aimed else 0.1))
    os.kill(victim, signal.SIGKILL)
    time.sleep(0.05)
    return _being_written(run_dir)


def logged_steps(run_dir: Path) -> tuple[list[int], list[int]]:
    """In `metrics.jsonl`, and in the event files as they lie, with nothing purged by the reader."""
    lines = (run_dir / "metrics.jsonl").read_text().splitlines()
    paths = sorted(run_dir.glob("events.*"))
    events = [event for path in paths for event in LegacyEventFileLoader(str(path)).Load()]
    losses = [e.step for e in events if any(v.tag == "train/loss" for v in e.summary.value)]
    return [json.loads(line)["step"] for line in lines], losses


def survive(out: Path, processes: int, kills: int, keys: Sequence[str], seed: int = 0) -> str:
    """Raises `SystemExit` unless the killed run ends as the unbroken one does."""
    steps, dice, run_dir = _STEPS_A_KILL * kills + 10, random.Random(seed), out / "killed"
    keys = [*_TINY, "train.batch_frames=700", "device=cpu", *keys, f"train.max_steps={steps}"]
    keys += ["train.log_every=1", "train.checkpoint_every=7"]
    out.mkdir(parents=True)
    with (out / "log.txt").open("w") as log:
        subprocess.run(command(out / "unbroken", processes, 0, keys), stderr=log, check=True)
        run, cut_short = subprocess.Popen(command(run_dir, processes, kills, keys), stderr=log), 0
        try:
            for kill in range(kills):
                cut_short += _kill_once(run, run_dir, kill + 1, kill % 2 == 0, dice)
                if list_checkpoints(run_dir)[1:]:
                    VoiceFile.load(run_dir / VOICE_NAME)
                if processes == 1:
                    run.wait()
                    run = subprocess.Popen(command(run_dir, 1, 0, keys), stderr=log)
            if run.wait():
                raise SystemExit(f"The last start ended with {run.returncode}; see {log.name}.")
        finally:
            run.terminate()

    expected, found = (VoiceFile.load(out / name).weights for name in ("unbroken", "killed"))
    if differing := [name for name in expected if not expected[name].equal(found[name])]:
        raise SystemExit(f"{len(differing)} of {len(expected)} weights differ.")
    if logged_steps(run_dir) != (list(range(1, steps + 1)),) * 2:
        raise SystemExit("A step is logged twice, or not at all.")
    return f"Identical after {kills} kills in {steps} steps, {cut_short} in a checkpoint's write."


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("keys", nargs="*", help="for train.py, such as data.path=P")
    given = parser.parse_intermixed_args()
    keys = [f"precision={given.precision}", *given.keys]
    print(survive(given.out, given.processes, given.kills, keys))


if __name__ == "__main__":
    main()
