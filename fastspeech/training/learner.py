"""A model with its optimizer and schedule: the part of training that a step changes."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from fastspeech import modes, ops
from fastspeech.model import HALF_LAYERS, Batch, FastSpeech, Losses
from fastspeech.ops.tracing import named_range
from fastspeech.training.averaging import WeightAverage
from fastspeech.training.muon import MuonAdamW
from fastspeech.training.recipe import Recipe

Objective = Callable[[Batch], Losses]

_WARM_UP_SHARE, _MAX_WARM_UP = 0.05, 2000
_DECAY_SHARE = 0.6


def learning_rate(applied_steps: Tensor, recipe: Recipe) -> Tensor:
    """Warm up, hold, then decay to zero. A tensor in and out, so that a GPU is never waited for."""
    warm_up = min(_WARM_UP_SHARE * recipe.max_steps, _MAX_WARM_UP)
    rising = (applied_steps + 1) / warm_up
    falling = (recipe.max_steps - applied_steps) / (_DECAY_SHARE * recipe.max_steps)
    return recipe.learning_rate * torch.minimum(rising, falling).clamp(0, 1)


class Learner:
    def __init__(self, model: FastSpeech, recipe: Recipe, device: torch.device) -> None:
        """Takes over an fp32 `model`, moving and casting it."""
        self.model, self.device, self._recipe = model.to(device), device, recipe
        model.detail_weight = recipe.detail_weight
        self.lr = torch.tensor(0.0, device=device)
        vectors = [p for p in model.parameters() if p.dim() <= 1]
        matrices, by_muon = [], {}
        for name, parameter in model.named_parameters():
            if parameter.dim() > 1 and recipe.optimizer == "muon" and ".blocks." in name:
                by_muon[name] = parameter
            elif parameter.dim() > 1:
                matrices.append(parameter)
        groups: list[dict[str, Any]] = [
            {"params": matrices, "lr": self.lr},
            {"params": vectors, "lr": self.lr, "weight_decay": 0},
        ]
        if by_muon:
            groups.append({"params": list(by_muon.values()), "lr": self.lr, "muon": True})
        # torch's fused AdamW is a native kernel on every device; its plain loop is the reference.
        fused = device.type == "cuda" or ops.kernels_in_force(device) == "native"
        adam = (MuonAdamW if by_muon else torch.optim.AdamW)(
            groups,
            betas=(0.9, 0.98),
            weight_decay=recipe.weight_decay,
            foreach=False,
            fused=fused,
        )
        self.precision = modes.build(recipe.precision)
        self.optimizer = self.precision.prepare(model, HALF_LAYERS, adam, flat=True)
        self._masters = {name: self.optimizer.master(p) for name, p in model.named_parameters()}
        # AdamW would make these at its first step. A graph needs them to exist, and stay put.
        for name, master in self._masters.items():
            state = self.optimizer.state[master] = {"exp_avg": torch.zeros_like(master)}
            if name not in by_muon:
                state |= {"step": master.new_zeros(()), "exp_avg_sq": torch.zeros_like(master)}
        self.average = WeightAverage(self._masters, recipe) if recipe.averaging else None

    def step(self, batch: Batch, compute_losses: Objective | None = None) -> Tensor:
        """Learn from one batch, never waiting for the device. Returns the fields of `Losses`."""
        losses = self._backward(batch, compute_losses)
        self._update()
        return losses

    def differentiate(self, batch: Batch, compute_losses: Objective | None = None) -> Tensor:
        """The first half of `step`. It overwrites the optimizer's flat gradients."""
        losses = self._backward(batch, compute_losses)
        self.optimizer.zero_grad()  # a replayed graph runs no Python, so leave no state there
        return losses

    def update(self) -> None:
        """The second half, from whatever the flat gradients hold."""
        self.optimizer.use_flat_gradients()
        self._update()

    def _backward(self, batch: Batch, compute_losses: Objective | None) -> Tensor:
        with named_range("forward", self.device):
            losses = self.losses(batch, compute_losses)
        with named_range("backward", self.device), self.precision.arithmetic():
            self.optimizer.backward(losses.total)
        return torch.stack(losses).detach()

    def _update(self) -> None:
        with named_range("update", self.device):
            self.optimizer.clip_grad_norm_(self._recipe.clip_norm)
            self.lr.copy_(learning_rate(self.optimizer.applied_steps, self._recipe))
            self.optimizer.step()
            self.optimizer.zero_grad()
            if self.average:
                self.average.update(self.optimizer.applied_steps)

    def seed_dropout(self, seed: int) -> None:
        """A CUDA graph reads the generator at each replay, so this reaches it too."""
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        else:
            torch.default_generator.manual_seed(seed)

    def losses(self, batch: Batch, compute: Objective | None = None) -> Losses:
        """By the model's own method, unless `compute` is a compiled form of it."""
        with self.precision.forward(self.device):
            return (compute or self.model.losses)(batch.to(self.device))

    def scaled_loss(self, batch: Batch) -> Tensor:
        """What a step would differentiate."""
        return self.losses(batch).total * self.optimizer.scale.value

    def weights(self) -> dict[str, Tensor]:
        """The model's state in fp32, with masters in place of half weights."""
        return {name: t.detach() for name, t in (self.model.state_dict() | self._masters).items()}

    def voice_weights(self) -> dict[str, Tensor]:
        """The same, but averaged over recent steps if the recipe asks."""
        return self.weights() | (self.average.weights if self.average else {})

    def load_weights(self, weights: Mapping[str, Tensor]) -> None:
        for name, tensor in self.weights().items():
            tensor.copy_(weights[name])
        self.optimizer.copy_masters_to_model()

    def state_dict(self) -> dict[str, Tensor]:
        """All else that the next step depends on. Moments go by the name of their parameter."""
        state = {
            "applied_steps": self.optimizer.applied_steps,
            "random.cpu": torch.get_rng_state(),
        }
        if self.optimizer.scale.dynamic:
            state["loss_scale"] = self.optimizer.scale.value
            state["clean_steps"] = self.optimizer.scale.clean_steps
        if self.device.type == "cuda":
            state["random.cuda"] = torch.cuda.get_rng_state(self.device)
        for name, master in self._masters.items():
            moments = self.optimizer.state[master]
            state |= {f"{key}.{name}": value for key, value in moments.items()}
        if self.average:  # the voice then has the average, from which a resumed learner is built
            state |= {f"latest.{name}": weight for name, weight in self.weights().items()}
        return state

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """The state may come from a run in another precision, or on another device."""
        self.optimizer.applied_steps.copy_(state["applied_steps"])
        torch.set_rng_state(state["random.cpu"])
        if self.optimizer.scale.dynamic and "loss_scale" in state:
            self.optimizer.scale.value.copy_(state["loss_scale"])
            self.optimizer.scale.clean_steps.copy_(state["clean_steps"])
        if self.device.type == "cuda" and "random.cuda" in state:
            torch.cuda.set_rng_state(state["random.cuda"], self.device)
        for name, master in self._masters.items():
            for key, moment in self.optimizer.state[master].items():
                moment.copy_(state[f"{key}.{name}"])
        if "latest.mel_mean" in state:
            self.load_weights({name: state[f"latest.{name}"] for name in self.weights()})
