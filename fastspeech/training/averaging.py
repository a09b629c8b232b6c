"""A moving average of the weights, which speaks more clearly than the latest do."""

from collections.abc import Mapping

import torch
from torch import Tensor

from fastspeech.training.recipe import Recipe


class WeightAverage:
    """It looks back over `recipe.averaging` of the run, and until then over all steps alike."""

    def __init__(self, masters: Mapping[str, Tensor], recipe: Recipe) -> None:
        self._masters = [master.detach().view(-1) for master in masters.values()]
        self._steps = max(recipe.averaging * recipe.max_steps, 1.0)
        self.flat = torch.cat(self._masters)
        parts = zip(masters.items(), self.flat.split([*map(len, self._masters)]), strict=True)
        self.weights = {name: part.view_as(master) for (name, master), part in parts}

    def update(self, applied_steps: Tensor) -> None:
        self.flat.lerp_(torch.cat(self._masters), 1 / applied_steps.float().clamp(1, self._steps))
