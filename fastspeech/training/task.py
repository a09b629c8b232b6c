"""FastSpeech as a task for the engine: packed batches of clips, and in time a discriminator."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from threading import Event

import numpy as np
import torch
from torch import Tensor, nn

from fastspeech.common.tensor_file import TensorFile
from fastspeech.config import ScheduleConfig, TrainConfig
from fastspeech.corpus import PreparedCorpus
from fastspeech.engine import Phase, Task, Validation
from fastspeech.engine.optim.adamw import adamw, warmup_stable_decay
from fastspeech.engine.task import Items, Tensors
from fastspeech.model.batch import Batch
from fastspeech.model.blocks import Block
from fastspeech.model.fastspeech import HALF_LAYERS, AcousticModel
from fastspeech.model.loading import load_model
from fastspeech.training import adversarial
from fastspeech.training.augmentation import augment
from fastspeech.training.batches import FixedBudget, plan_epoch
from fastspeech.training.dataset import Dataset, split
from fastspeech.training.flops import FlopCount
from fastspeech.training.losses import acoustic_losses, by_metric_name
from fastspeech.training.recipe import is_small
from fastspeech.training.references import References
from fastspeech.training.replay import replay_examples
from fastspeech.training.validation import SpokenScores, Validator, measure_underflow
from fastspeech.voice import VoiceFile
from fastspeech.voice.file import WEIGHTS_PREFIX

_WARMUP_SHARE = 0.05  # of the steps
_MAX_WARMUP_STEPS = 2000
_DECAY_SHARE = 0.6


def parameter_groups(model: nn.Module) -> dict[str, list[nn.Parameter]]:
    """Sort the parameters by how an optimizer should treat them.

    `hidden` matrices map activations to activations, and suit Muon. The other `matrices` are
    embeddings, projections and recurrences. `vectors` are biases and norms, which do not decay.
    """
    blocks = (module for module in model.modules() if isinstance(module, Block))
    in_blocks = {parameter for block in blocks for parameter in block.parameters()}
    matrices = [p for p in model.parameters() if p.dim() > 1]
    return {
        "matrices": [p for p in matrices if p not in in_blocks],
        "vectors": [p for p in model.parameters() if p.dim() <= 1],
        "hidden": [p for p in matrices if p in in_blocks],
    }


def acoustic_phase(model: AcousticModel, train: ScheduleConfig, device: torch.device) -> Phase:
    """Return the phase that trains the acoustic model, with no adversarial loss."""
    groups, steps = parameter_groups(model), train.max_steps
    sampler, frozen = model.variance_adaptor.sampler, []
    if sampler is not None and train.freeze_sampler:
        own = set(sampler.parameters())
        groups = {name: [p for p in group if p not in own] for name, group in groups.items()}
        frozen = [{"params": list(sampler.parameters()), "lr": 0}]
    optimizer = adamw(
        [
            {"params": groups["matrices"]},
            {"params": groups["vectors"], "weight_decay": 0},
            {"params": groups["hidden"], "muon": train.optimizer == "muon"},
            *frozen,
        ],
        device,
        lr=train.learning_rate,
        betas=(0.9, 0.98),
        weight_decay=train.weight_decay,
    )
    warmup, decay = min(_WARMUP_SHARE * steps, _MAX_WARMUP_STEPS), _DECAY_SHARE * steps
    return Phase(
        "acoustic",
        optimizer,
        loss=lambda batch, _: by_metric_name(acoustic_losses(model, batch, train.detail_weight)[0]),
        schedule=partial(warmup_stable_decay, steps=steps, warmup=warmup, decay=decay),
        clip_norm=train.clip_norm,
        average_steps=train.averaging * steps,
    )


class FastSpeechTask(Task):
    """Trains a voice on a corpus, and owns what only training needs, such as the discriminator."""

    half_layers: tuple[type[nn.Module], ...] = HALF_LAYERS
    reduction = "sum"  # each loss is a mean over the frames or phones of its whole step

    def __init__(
        self,
        config: TrainConfig,
        corpus: PreparedCorpus,
        voice: VoiceFile,
        device: torch.device,
        replay: Mapping[str, Tensor] | None = None,
    ) -> None:
        """`config` has no `auto` left in it. `replay` is from `synthesise_replay`."""
        self._train, self._seed, self._device = config.train, config.seed, device
        self._corpus, self._voice = corpus, replace(voice, weights={})
        self.short_steps = config.products == "native" and is_small(config.model)

        self.acoustic = load_model(voice)
        # The engine gets the parts side by side, so each weight has its name in the voice.
        self.model = nn.ModuleDict(dict(self.acoustic.named_children()))
        self._discriminator, self._is_adversarial = None, False
        if config.train.adversarial_weight and (make := self.acoustic.head.discriminator):
            self._discriminator = self.model[adversarial.PHASE] = make(voice.model.width)
            self.half_layers += getattr(self._discriminator, "half_layers", ())

        self._clips, held_out = split(corpus)
        self._references = References(corpus, self._clips) if voice.can_clone else None
        self._validator = Validator(corpus, held_out, voice, config.train)
        self._flops = FlopCount(self.acoustic, device, bool(config.precision.autocast))
        self.load_state_dict(replay or {})

    def phases(self) -> list[Phase]:
        train, device = self._train, self._device
        phases = [replace(acoustic_phase(self.acoustic, train, device), loss=self._loss)]
        if self._discriminator:
            phases.append(adversarial.discriminator_phase(self._discriminator, train, device))
        return phases

    def begin(self, phases: Collection[str]) -> None:
        self._is_adversarial = adversarial.PHASE in phases

    def _loss(self, batch: Batch, outputs: Tensors) -> Tensors:
        losses, spectra = acoustic_losses(self.acoustic, batch, self._train.detail_weight)
        named = by_metric_name(losses)
        if self._is_adversarial and self._discriminator is not None:
            outputs["predicted"], outputs["true"] = spectra.predicted, spectra.true
            fooling = adversarial.generator_loss(self._discriminator, spectra.predicted, batch)
            named["loss"] = losses.total + self._train.adversarial_weight * fooling
            named["adversarial_loss"] = fooling
        return named

    def plan(self, epoch: int) -> list[list[int]]:
        budget = self._train.batch_frames
        return plan_epoch(self.data.lengths, budget, self._seed, epoch, self._fixed)

    def batch(self, items: Items, random: np.random.Generator, step: Sequence[Items]) -> Batch:
        examples = [self.data.example(item) for item in items]
        if self._references:
            examples = [
                self._references.give(*each, random) for each in zip(items, examples, strict=True)
            ]
        examples = augment(examples, self._train, random)
        batch = Batch.of(examples, self._fixed.shape if self._fixed else None)
        if len(step) == 1:
            return batch
        return replace(batch, step_counts=self.data.counts([*chain(*step)]))

    def validate(self) -> Validation:
        return self._validator(self.acoustic.eval())

    def artifact(self, weights: Tensors) -> TensorFile:
        # The engine's own tensors, so that a checkpoint stores each weight once.
        tensors = {WEIGHTS_PREFIX + name: each for name, each in _of_voice(weights).items()}
        tensors["filterbank"] = torch.from_numpy(self._voice.filterbank)
        return TensorFile(tensors, self._voice.as_file().documents)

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
        arrays = {name: each.cpu().numpy() for name, each in _of_voice(weights).items()}
        exact = load_model(replace(self._voice, weights=arrays)).to(self._device)
        clips = [self.data.batch([item]) for item in items]
        return measure_underflow(found, exact, clips, self._train.detail_weight)

    def state_dict(self) -> Tensors:
        return self._replay

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self._replay, self._fixed = dict(state), None
        data = Dataset(self._corpus, self._clips, self._voice, replay_examples(state, self._voice))
        if self._device.type == "cuda" or self._train.compile:
            self._fixed = FixedBudget.of(data.lengths, data.phone_counts, self._train.batch_frames)
        self.data = data


def _of_voice(weights: Tensors) -> Tensors:
    """Return the weights less the discriminator's."""
    return {k: v for k, v in weights.items() if not k.startswith(f"{adversarial.PHASE}.")}
