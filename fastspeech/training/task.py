"""FastSpeech as the engine sees it: packed batches of clips, and in time a discriminator."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from threading import Event

import numpy as np
import torch
from torch import Tensor

from fastspeech.common.tensor_file import TensorFile
from fastspeech.config import ScheduleConfig, TrainConfig
from fastspeech.corpus import PreparedCorpus
from fastspeech.engine import Phase, Task, Validation
from fastspeech.engine.optim.adamw import adamw, warmup_stable_decay
from fastspeech.engine.task import Items, Tensors
from fastspeech.model import HALF_LAYERS, Batch, Example
from fastspeech.model.acoustic import AcousticModel
from fastspeech.model.discriminator import BandCritic
from fastspeech.model.source_filter import SourceFilterFastSpeech
from fastspeech.training import adversarial, fine_tuning
from fastspeech.training.augmentation import shuffled, with_noisy_energy
from fastspeech.training.batches import FixedBudget, plan_epoch
from fastspeech.training.dataset import Dataset, split
from fastspeech.training.flops import FlopCount
from fastspeech.training.recipe import is_small
from fastspeech.training.validation import SpokenScores, Validator, measure_underflow, named
from fastspeech.voice import VoiceFile

_WARM_UP_SHARE, _MAX_WARM_UP, _DECAY_SHARE = 0.05, 2000, 0.6


def acoustic_phase(model: AcousticModel, train: ScheduleConfig, device: torch.device) -> Phase:
    groups, steps = model.parameter_groups(), train.max_steps
    optimizer = adamw(
        [
            {"params": groups["matrices"]},
            {"params": groups["vectors"], "weight_decay": 0},
            {"params": groups["hidden"], "muon": train.optimizer == "muon"},
        ],
        device,
        lr=train.learning_rate,
        betas=(0.9, 0.98),
        weight_decay=train.weight_decay,
    )
    warmup, decay = min(_WARM_UP_SHARE * steps, _MAX_WARM_UP), _DECAY_SHARE * steps
    return Phase(
        "acoustic",
        optimizer,
        loss=lambda batch, _: named(model.losses(batch)),
        schedule=partial(warmup_stable_decay, steps=steps, warmup=warmup, decay=decay),
        clip_norm=train.clip_norm,
        average_steps=train.averaging * steps,
    )


class FastSpeechTask(Task):
    model: AcousticModel
    half_layers: tuple[type[torch.nn.Module], ...] = HALF_LAYERS
    reduction = "sum"  # each loss is a mean over the frames or phones of its whole step

    def __init__(
        self,
        config: TrainConfig,
        corpus: PreparedCorpus,
        voice: VoiceFile,
        device: torch.device,
        rehearsal: Mapping[str, Tensor] | None = None,
    ) -> None:
        """`config` has no `auto` left in it. `rehearsal` is from `fine_tuning`."""
        self.model = voice.load_model()
        self.model.detail_weight = config.train.detail_weight
        self._train, self._seed, self._device = config.train, config.seed, device
        self.short_steps = config.products == "native" and is_small(config.model)
        self._corpus, self._voice = corpus, replace(voice, weights={})
        self._clips, held_out = split(corpus)
        self._validator = Validator(
            Dataset(corpus, held_out, voice), voice, config.train.batch_frames
        )
        self._flops = FlopCount(self.model, device, bool(config.precision.autocast))
        self.load_state_dict(rehearsal or {})
        self._adversary, self._judged = None, False
        if isinstance(self.model, SourceFilterFastSpeech) and config.train.adversarial_weight:
            self._adversary = adversarial.Adversary(self.model, config.train)
            self.model.add_module(adversarial.PHASE, self._adversary.discriminator)
            self.half_layers += (BandCritic,)

    def phases(self) -> list[Phase]:
        acoustic = replace(acoustic_phase(self.model, self._train, self._device), loss=self._loss)
        return [acoustic, *([self._adversary.phase(self._device)] if self._adversary else [])]

    def begin(self, phases: Collection[str]) -> None:
        self._judged = adversarial.PHASE in phases

    def _loss(self, batch: Batch, outputs: Tensors) -> Tensors:
        if self._adversary and self._judged:
            return self._adversary.generator_loss(batch, outputs)
        return named(self.model.losses(batch))

    def plan(self, epoch: int) -> list[list[int]]:
        budget = self._train.batch_frames
        return plan_epoch(self.data.lengths, budget, self._seed, epoch, self._fixed)

    def batch(self, items: Items, random: np.random.Generator, step: Sequence[Items]) -> Batch:
        shape = self._fixed.shape if self._fixed else None
        if self._train.shuffle_words or self._train.energy_noise:
            batch = Batch.of(self._augmented(items, random), shape)
        else:
            batch = self.data.batch(items, shape)
        return replace(batch, counts=self.data.counts([*chain(*step)])) if step[1:] else batch

    def _augmented(self, items: Items, random: np.random.Generator) -> list[Example]:
        examples = [
            shuffled(example, random) if random.random() < self._train.shuffle_words else example
            for example in map(self.data.example, items)
        ]
        if deviation := self._train.energy_noise:
            examples = [with_noisy_energy(example, deviation, random) for example in examples]
        return examples

    def validate(self) -> Validation:
        return self._validator(self.model)

    def artifact(self, weights: Tensors) -> TensorFile:
        return self._voice_of(weights).as_file()

    def _voice_of(self, weights: Tensors) -> VoiceFile:
        own = {k: v for k, v in weights.items() if not k.startswith(f"{adversarial.PHASE}.")}
        return replace(self._voice, weights=own)

    def scorer(self) -> Callable[[TensorFile, Event], Mapping[str, float]] | None:
        wanted = self._train.wer_sentences or self._train.mos_sentences
        return SpokenScores(self._train, self._voice.language) if wanted else None

    def work(self, batches: Sequence[Batch], step: Sequence[Items]) -> dict[str, float]:
        frames = sum(self.data.lengths[clip] for clip in chain(*step))
        return {"frames": frames, "flops": sum(map(self._flops, batches))}

    def underflow(
        self, items: Items, weights: Tensors, gradients: Callable[[Batch], Tensors]
    ) -> dict[str, float]:
        found = gradients(self.data.batch(items))
        exact = self._voice_of(weights).load_model().to(self._device)
        exact.detail_weight = self.model.detail_weight
        return measure_underflow(found, exact, self.data, items)

    def state_dict(self) -> Tensors:
        return self._rehearsal

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self._rehearsal, self._fixed = dict(state), None
        data = Dataset(self._corpus, self._clips, self._voice, fine_tuning.examples(state))
        if self._device.type == "cuda" or self._train.compile:
            self._fixed = FixedBudget.of(data.lengths, data.phone_counts, self._train.batch_frames)
        self.data = data
