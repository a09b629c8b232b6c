"""One update from one batch, or from several batches on several processes."""

import logging
from collections.abc import Sequence

import torch
from torch import Tensor

from fastspeech.config import ScheduleConfig
from fastspeech.training.acceleration import Step, accelerate
from fastspeech.training.batches import Cursor
from fastspeech.training.feed import Delivery, Feed
from fastspeech.training.group import Group
from fastspeech.training.learner import Learner

log = logging.getLogger(__name__)


class Stepper:
    """A step of several batches adds up their gradients in fp32, then updates once.

    Only the work on one batch is compiled or graphed. It holds no exchange, so a process may fall
    back to the eager form alone. A gradient that overflows makes the sum overflow everywhere.
    """

    def __init__(self, learner: Learner, group: Group, batches: int) -> None:
        """`batches` is this process's part of a step."""
        self._learner, self._group = learner, group
        self._whole = batches * group.size == 1
        self._run: Step = learner.step if self._whole else learner.differentiate
        self._gradients = learner.optimizer.flat_gradients()
        self._earlier = torch.empty_like(self._gradients) if batches > 1 else None

    def accelerate(self, feed: Feed, cursor: Cursor, schedule: ScheduleConfig) -> None:
        compile, graph = bool(schedule.compile), self._gradients.is_cuda and schedule.cuda_graph
        if compile or graph:
            samples = feed.samples(cursor, 2)
            self._run, name = accelerate(self._learner, samples, compile, graph, self._whole)
            log.info(f"Step: {name}.")

    def __call__(self, parts: Sequence[Delivery]) -> Tensor:
        """Returns the fields of `Losses`, over the whole step."""
        losses = self._one(parts[0])
        if self._whole:
            return losses
        if self._earlier is not None:
            for part in parts[1:]:
                self._earlier.copy_(self._gradients)
                losses = losses + self._one(part)
                self._gradients.add_(self._earlier)
        self._group.add_up(self._gradients)
        self._group.add_up(losses)
        self._learner.update()
        return losses

    def _one(self, part: Delivery) -> Tensor:
        self._learner.seed_dropout(part.seed)
        return self._run(part.batch)
