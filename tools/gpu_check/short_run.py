"""Train briefly on synthetic features, stop, resume, and speak with the voice.

python -m tools.gpu_check.short_run OUT --device cuda --precision bf16_master

The model is the default architecture, and its discriminator joins before the stop. The check fails
unless both learn, and unless the voice then speaks on the device as it does on the CPU.
"""

import logging
import os
import signal
from pathlib import Path

import torch

from benchmarks.helpers import synthetic
from benchmarks.helpers.processes import read_metrics
from benchmarks.helpers.reporting import parser_for
from fastspeech import modes
from fastspeech.config import ModelConfig, ScheduleConfig, TrainConfig, preset
from fastspeech.training import train
from fastspeech.voice import VoiceFile
from tools.gpu_check.speaking import compare_with_cpu

_LOGGED_LINES = 10
_STOPPED_AT = 0.6  # so it resumes from trained weights, with a discriminator
_MOST_LOSS_LEFT = 0.7  # of the first line's


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--model", default="base")
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--batch-frames", type=int, help="the device's default if not given")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--clips", type=int, default=100)
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    features, steps = arguments.out / f"features-{os.getenv('RANK', '0')}", arguments.steps
    corpus, every = synthetic.write_corpus(features, arguments.clips), steps // _LOGGED_LINES or 1
    config = TrainConfig(
        init_from=None,
        model=ModelConfig(**preset("model", arguments.model)),
        precision=modes.named(arguments.precision),
        train=ScheduleConfig(
            max_steps=steps,
            batch_frames=arguments.batch_frames,
            checkpoint_every=steps,
            log_every=every,
            compile=arguments.compile,
            adversarial_from=0 if arguments.compile else steps // 2,  # or it would compile twice
        ),
        kernels="native",
        device=arguments.device,
        run_dir=arguments.out / "run",
    )

    asked: list[float] = []

    def stop_once(line: dict[str, float]) -> None:
        if line["step"] >= _STOPPED_AT * steps and not asked:
            asked.append(line["step"])
            signal.raise_signal(signal.SIGUSR1)

    if train(config, corpus, on_metrics=stop_once).finished:
        raise SystemExit("It finished before it could be stopped, so nothing was resumed.")
    run_dir = train(config, corpus).run_dir
    if os.getenv("RANK", "0") != "0":
        return
    compare_with_cpu(VoiceFile.load(run_dir), torch.device(config.device), [arguments.precision])

    lines = read_metrics(run_dir)
    first, last = lines[0], lines[-1]
    discriminator = [line["discriminator_loss"] for line in lines if "discriminator_loss" in line]
    summary = (
        f"loss {first['loss']:.2f} to {last['loss']:.2f}, the discriminator's "
        f"{discriminator[0]:.2f} to {discriminator[-1]:.2f}, {last['skipped_steps']} steps skipped"
    )
    learnt = last["loss"] < _MOST_LOSS_LEFT * first["loss"] and discriminator[-1] < discriminator[0]
    if last["step"] != steps or not learnt:
        raise SystemExit(f"It did not learn in {last['step']} steps: {summary}")
    # The best of the later half, since some of its lines hold a capture or a checkpoint.
    rate = max(line["frames_per_second"] for line in lines[len(lines) // 2 :])
    print(f"{summary}, {rate:,.0f} frames a second")


if __name__ == "__main__":
    main()
