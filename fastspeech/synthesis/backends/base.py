"""What a backend must offer."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from fastspeech.model.interface import Controls, Prediction, Rendering, Sentence


class Backend(Protocol):
    """The two functions of `model.inference`, on NumPy arrays. Threads may share a backend."""

    # If true, each call uses one core, so calls should run side by side. If not, one call uses the
    # whole device, and gains from a batch.
    is_single_threaded: bool

    def wait_until_loaded(self) -> None:
        """Return once any loading in the background is done, or raise its error."""

    def predict(self, sentences: Sequence[Sentence]) -> list[Prediction]:
        """Predict the duration, pitch and energy of each phone."""

    def render(
        self,
        predictions: Sequence[Prediction],
        controls: Sequence[Controls],
        low_latency: bool = False,
    ) -> list[Iterator[Rendering]]:
        """Make the audio and mel of each prediction, in blocks that may be made as they are read.

        `low_latency` may trade the quality of Griffin-Lim for time.
        """


def join_blocks(blocks: Sequence[Rendering]) -> Rendering:
    """Join the consecutive blocks of one sentence."""
    if len(blocks) == 1:
        return blocks[0]
    *by_frame, lengths = zip(*blocks, strict=True)
    audio, mel, pitch = (None if each[0] is None else np.concatenate(each) for each in by_frame)
    return Rendering(audio, mel, pitch, lengths[0])
