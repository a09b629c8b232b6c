"""Our model, its batches and its training task. The speed benchmarks build them here alone."""

import csv
import math
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, NoReturn, cast

import numpy as np
import torch
from torch import Tensor

from fastspeech import modes
from fastspeech.audio import MelSettings
from fastspeech.common.arrays import Array
from fastspeech.config import ModelConfig, ScheduleConfig, TrainConfig, preset
from fastspeech.corpus import PreparedCorpus
from fastspeech.corpus.cache.prepared import FEATURES
from fastspeech.engine import Phase, Task
from fastspeech.engine.trainer import Trainer
from fastspeech.model.batch import Batch, Example
from fastspeech.model.fastspeech import HALF_LAYERS, AcousticModel
from fastspeech.model.inference import neutral_controls, predict, render
from fastspeech.model.initialisation import new_voice
from fastspeech.model.interface import Sentence
from fastspeech.model.loading import build_model
from fastspeech.training.batches import FixedBudget
from fastspeech.training.flops import FlopCount
from fastspeech.training.recipe import choose_recipe
from fastspeech.training.task import FastSpeechTask, acoustic_phase
from fastspeech.voice import SpeakerInfo, VoiceFile

SYMBOLS = 80
MEL = MelSettings()

# Run before train.py, this makes every operator use all of torch's threads.
FIXED_THREADS = """
from fastspeech.training.task import FastSpeechTask
FastSpeechTask.short_steps = property(lambda _: False, lambda *_: None)
"""


class RandomClip(NamedTuple):
    """The random features of one clip, which every contender batches in its own way."""

    symbols: Tensor  # [phones]
    durations: Tensor  # [phones]
    prosody: Tensor  # [phones, 2]: pitch and energy
    mel: Tensor  # [frames, bands]


def draw_clips(lengths: Path, count: int, seed: int) -> list[RandomClip]:
    """Return clips as long as `count` random rows of a table of `samples` and `phones`."""
    with lengths.open(newline="") as file:
        rows = random.Random(seed).sample(list(csv.DictReader(file, delimiter="\t")), count)
    torch.manual_seed(seed)
    clips = []
    for row in rows:
        frames, phones = int(row["samples"]) // MEL.hop, int(row["phones"])
        symbols = torch.randint(1, SYMBOLS - 1, (phones,))
        durations = (torch.arange(phones + 1) * frames // phones).diff()
        prosody, mel = torch.randn(phones, 2), torch.randn(frames, MEL.bands)
        clips.append(RandomClip(symbols, durations, prosody, mel))
    return clips


def batch_maker(
    clips: Sequence[RandomClip], fixed_shape: bool = False, output: str = "mel"
) -> Callable[[], Batch]:
    """Return a function that collates the clips. A CUDA graph needs `fixed_shape`."""
    examples = [
        Example(
            np.pad(symbols[:, None], [(0, 0), (0, 2)]),
            0,
            durations,
            prosody,
            {"mel": Array("frame", mel)}
            if output == "mel"
            else {FEATURES: Array("frame", np.hstack([mel, mel[:, :10] > 0]))},
        )
        for symbols, durations, prosody, mel in (map(Tensor.numpy, clip) for clip in clips)
    ]
    if not fixed_shape:
        return lambda: Batch.of(examples)
    frames, phones = [len(c.mel) for c in clips], [len(c.symbols) for c in clips]
    shape = FixedBudget.of(frames, phones, sum(frames)).shape
    return lambda: Batch.of(examples, shape)


def model_config(size: str, **changes: object) -> ModelConfig:
    """Return the settings of `small` or `base`."""
    return ModelConfig(**{**preset("model", size), **changes})


def _untrained_model(size: str, symbols: int = SYMBOLS, output: str = "mel") -> AcousticModel:
    """Build an untrained model by default with mel output, as the peers have."""
    config, speaker = (
        model_config(size, output=output, attention=True),
        SpeakerInfo("", 90, 3, 0, 1),
    )
    filterbank = np.zeros((MEL.bands, MEL.fft_size // 2 + 1), np.float32)
    return build_model(VoiceFile(config, MEL, "en-us", ("",) * symbols, (speaker,), filterbank, {}))


class _StepOnlyTask(Task):
    """A model's training phase, for batches that the caller makes."""

    model: AcousticModel
    half_layers = HALF_LAYERS

    def __init__(self, size: str, device: torch.device, output: str) -> None:
        self.model = _untrained_model(size, output=output)
        self._device = device

    def phases(self) -> list[Phase]:
        train = ScheduleConfig(
            max_steps=100_000, learning_rate=1e-4, optimizer="adamw", averaging=0, detail_weight=0
        )
        return [acoustic_phase(self.model, train, self._device)]

    def plan(self, epoch: int) -> NoReturn:
        raise NotImplementedError

    def batch(self, *_: object) -> NoReturn:
        raise NotImplementedError


def step_trainer(size: str, precision: str, device: torch.device, output: str = "mel") -> Trainer:
    """Return a trainer with AdamW, for batches from `batch_maker`."""
    trainer = Trainer(
        _StepOnlyTask(size, device, output), modes.build(modes.named(precision)), device
    )
    if (scale := trainer.phases[0].optimizer.scale).dynamic:
        scale.value.fill_(1024)  # so that no update is skipped
    return trainer


def step_flops(trainer: Trainer, batch: Batch) -> float:
    """Count the floating-point operations in the matrix products of one fp32 step on a CPU."""
    return FlopCount(cast(AcousticModel, trainer.model), torch.device("cpu"), autocast=False)(batch)


def training_task(config: TrainConfig, corpus: PreparedCorpus, device: torch.device) -> Task:
    """Return train.py's task from scratch, with each `auto` setting resolved as on a CPU."""
    config = choose_recipe(replace(config, init_from=None), corpus, torch.device("cpu"))
    return FastSpeechTask(config, corpus, new_voice(corpus, config.model), device)


def mel_synthesizer(symbols: int, frames_per_phone: int) -> Callable[[Tensor], Tensor]:
    """Return a function from `[phones, 3]` tokens to a mel, by an untrained `base`."""
    model = _untrained_model("base", symbols).freeze()
    model.requires_grad_(False).variance_adaptor.duration.out.weight.zero_()
    model.variance_adaptor.duration.out.bias.fill_(math.log1p(frames_per_phone))
    speaker = model.speakers(torch.tensor([0]))

    @torch.inference_mode()
    def synthesize(tokens: Tensor) -> Tensor:
        sentence = Sentence(tokens, torch.ones_like(tokens[:, 0]), speaker, torch.ones(1))
        prediction = predict(model, [sentence])[0]._replace(silence=None)
        return render(model, [prediction], [neutral_controls(prediction)])[0].mel

    return synthesize
