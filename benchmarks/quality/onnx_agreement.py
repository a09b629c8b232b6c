"""How closely ONNX Runtime follows PyTorch on an exported voice, with and without controls.

python -m benchmarks.quality.onnx_agreement runs/demo

Both run on random phones, at three lengths. It fails if the mels differ by more than export allows.
"""

import tempfile
from pathlib import Path

from benchmarks.helpers.reporting import parser_for
from fastspeech.export.check import MEL_TOLERANCE, Comparison, GraphControls
from fastspeech.export.onnx_file import write_onnx
from fastspeech.voice import VoiceFile


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("voice", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    voice = VoiceFile.load(arguments.voice)
    with tempfile.TemporaryDirectory() as scratch:
        write_onnx(voice, path := Path(scratch) / "voice.onnx")
        comparison = Comparison(voice, path)
    changed = GraphControls(len(voice.speakers) - 1, pace=1.3, pitch=-3, pitch_range=1.5, energy=4)
    worst = 0.0
    print("phones  controls  largest mel error  frames moved")
    for phones in (1, 20, 500):
        for name, controls in (("none", GraphControls()), ("all", changed)):
            runs = [comparison.run(phones, controls, seed) for seed in range(arguments.seeds)]
            error, moved = max(run.mel for run in runs), sum(run.moved for run in runs)
            print(f"{phones:6}  {name:8}  {error:17.1e}  {moved:12}")
            worst = max(worst, error)
    raise SystemExit(0 if worst <= MEL_TOLERANCE else f"The limit is {MEL_TOLERANCE}.")


if __name__ == "__main__":
    main()
