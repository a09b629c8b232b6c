"""The rate of `train.py` on a CPU, data and logging included, beside the bare step on its batches.

python -m benchmarks.speed.training_loop CORPUS --model base

The two take turns: `train.py` is paused after each line of its log, while the bare step runs.

It trains the mel model, with no checkpoint. On 80 LJSpeech clips with AdamW, the rounds range from
98% to 100% of the bare step's rate with `base`, and from 91% to 99% with `small`.
"""

import tempfile
import time
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import torch

from benchmarks.helpers.paused import PausedRun
from benchmarks.helpers.reporting import describe, parser_for, spread
from benchmarks.helpers.timing import ratios
from fastspeech.config import DataConfig, ModelConfig, TrainConfig, preset
from fastspeech.engine.loader import Loader
from fastspeech.engine.trainer import Trainer
from fastspeech.ops.device import keep_freed_memory
from fastspeech.preparation import prepare
from fastspeech.training.dataset import new_voice
from fastspeech.training.recipe import choose_recipe
from fastspeech.training.task import FastSpeechTask
from fastspeech.utils import Precision

_STEPS_A_LINE = {"small": 25, "base": 1}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", choices=_STEPS_A_LINE, default="base")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()

    keep_freed_memory()
    device, every = torch.device("cpu"), _STEPS_A_LINE[arguments.model]
    corpus = prepare(data := DataConfig(path=arguments.corpus))
    mel_model = replace(ModelConfig(**preset("model", arguments.model)), output="mel")
    config = choose_recipe(TrainConfig(data=data, model=mel_model), corpus, device)
    model = config.model
    task = FastSpeechTask(config, corpus, new_voice(corpus, model), device)
    trainer, steps = Trainer(task, Precision(), device), Loader(task, config.seed).steps(device)

    loop, bare = [], []
    keys = [
        f"data.path={arguments.corpus}",
        f"model={model.name}",
        "model.output=mel",
        "device=cpu",
    ]
    keys += [f"train.log_every={every}", "train.checkpoint_every=100000"]
    with tempfile.TemporaryDirectory() as folder, closing(PausedRun(Path(folder), keys)) as run:
        for _ in range(arguments.rounds + 2):
            line, taken = run.next_line()
            batches = [step.batches[0] for step in islice(steps, every)]
            start = time.perf_counter()
            loss = float(torch.stack([trainer.step([b])[0]["loss"] for b in batches]).mean())
            frames = sum(batch.real_frames for batch in batches)
            bare.append(frames / (time.perf_counter() - start))
            loop.append(frames / taken)
            if not abs(loss - line["loss"]) < 0.3 * line["loss"]:
                raise SystemExit(f"The two are not doing the same work: {loss} and {line['loss']}.")

    loop, bare = loop[2:], bare[2:]  # past start-up
    print(f"{model.name}; {describe(device)}. Median (least to most) of {len(loop)} rounds:")
    print(f"train.py {spread(loop, ',.0f')} frames a second, the bare step {spread(bare, ',.0f')}")
    print(f"Ratio {spread(ratios(loop, bare), '.0%')}")


if __name__ == "__main__":
    main()
