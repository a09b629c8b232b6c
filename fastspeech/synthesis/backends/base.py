"""What a backend must offer."""

from collections.abc import Sequence
from typing import Protocol

from fastspeech.model.interface import Controls, Prediction, Rendering, Sentence, Speaker


class Backend(Protocol):
    """The two functions of `model.inference`, on NumPy arrays. Threads may share a backend."""

    speakers: Speaker  # with a row for each of the voice's
    fingerprint: str  # differs between voices, which cannot render each other's predictions

    def predict(self, sentences: Sequence[Sentence]) -> list[Prediction]:
        """Predict the duration, pitch and energy of each phone."""

    def render(
        self,
        predictions: Sequence[Prediction],
        controls: Sequence[Controls],
        low_latency: bool = False,
    ) -> list[Rendering]:
        """Make the audio and mel of each prediction. `low_latency` may trade quality for time."""
