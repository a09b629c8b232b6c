"""Run `train` on the demo corpus and then `infer`, on a GPU and otherwise with their defaults.

python -m tools.gpu_check.train_and_speak RUN_DIR model=base train.max_steps=100
"""

import sys
from pathlib import Path

from benchmarks.helpers.reporting import parser_for
from fastspeech.audio.io import read_recording
from fastspeech.cli import main as command


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("run_dir", type=Path)
    parser.add_argument("keys", nargs="*", help="settings for train.py, as key=value")
    given = parser.parse_args()
    run_dir, keys = given.run_dir, given.keys
    speech = run_dir / "speech.wav"
    if code := command(["train", "device=cuda", f"run_dir={run_dir}", *keys]):
        return code
    if code := command(["infer", "device=cuda", f"ckpt={run_dir}", f"out={speech}"]):
        return code
    print(f"{read_recording(speech, 16_000).seconds:.1f} s of speech")  # it refuses silence and NaN
    return 0


if __name__ == "__main__":
    sys.exit(main())
