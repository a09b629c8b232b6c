"""Training time, predicted opinion score and word error rate of one recipe, over several seeds.

pip install ".[asr,mos]"
python -m benchmarks.quality.seeds OUT data.path=CORPUS precision=fp16_master
python -m benchmarks.quality.seeds OUT data.path=DUTCH data.language=nl --evaluate text_file=nl.txt

For each seed in turn, this times the whole `train` command and then scores the voice with
`evaluate`. Each run starts with an empty feature cache, so its time includes preparing the corpus.
The kernels are built beforehand, unless --cold is given. OUT keeps the runs and their scores.
"""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import torch

from benchmarks.helpers.processes import run_fastspeech
from benchmarks.helpers.reporting import describe_machine, parser_for, print_header, print_row

_FORMATS = {"Training time, s": ".0f", "Predicted MOS": ".2f", "WER": ".1%", "CER": ".1%"}


def _train(run_dir: Path, keys: Sequence[str], cold: bool) -> float:
    """Train a voice, and return the seconds that the command took."""
    with tempfile.TemporaryDirectory() as cache:
        command = "train", f"data.cache_dir={cache}", *keys, f"run_dir={run_dir}"
        variables = {"FASTSPEECH_CACHE": cache} if cold else None
        return run_fastspeech(*command, variables=variables).seconds


def _evaluate(run_dir: Path, out: Path, keys: Sequence[str]) -> list[float]:
    """Return a voice's predicted opinion score, word error rate and character error rate."""
    run_fastspeech("evaluate", f"ckpt={run_dir}", f"out={out}", "mos=true", *keys)
    scores = json.loads((out / "scores.json").read_text(encoding="utf-8"))["voice"]
    return [float("nan") if scores[key] is None else scores[key] for key in ("mos", "wer", "cer")]


def _mean_and_range(values: Sequence[float], form: str) -> str:
    return f"{fmean(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("keys", nargs="*", help="settings for train.py, as key=value")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="after any keys")
    parser.add_argument("--cold", action="store_true", help="also time building the kernels")
    parser.add_argument(
        "--evaluate",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a setting for the evaluate command; repeat the option for several",
    )
    given = parser.parse_intermixed_args()
    if given.out.exists():
        parser.error(f"{given.out} exists, and its runs would be resumed. Name a new folder.")
    if not given.cold:
        run_fastspeech("doctor")  # builds the kernels

    print(f"{' '.join(['train.py', *given.keys])}; {describe_machine(torch.device('cpu'))}\n")
    print_header("Seed", *_FORMATS)
    rows = []
    for seed in dict.fromkeys(given.seeds):
        run_dir = given.out / f"run-{seed}"
        seconds = _train(run_dir, [*given.keys, f"seed={seed}"], given.cold)
        rows.append([seconds, *_evaluate(run_dir, given.out / f"scores-{seed}", given.evaluate)])
        print_row(seed, *map(format, rows[-1], _FORMATS.values()))
    print_row("Mean (range)", *map(_mean_and_range, zip(*rows, strict=True), _FORMATS.values()))


if __name__ == "__main__":
    main()
