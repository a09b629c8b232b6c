"""The word error rate of each checkpoint, worked out by the writer's thread on the CPU."""

import logging
from collections.abc import Iterator
from pathlib import Path

import torch

from fastspeech import ops
from fastspeech.evaluation import Listener, read_lines, word_error_rate
from fastspeech.voice import VoiceFile

log = logging.getLogger(__name__)


class Hearing:
    def __init__(self, sentences: Path, language: str) -> None:
        self._sentences, self._listener = list(read_lines(sentences).values()), Listener(language)
        self._cancelled = False
        # Now, since the kernels' first check changes settings of the whole process.
        ops.kernels_in_force(torch.device("cpu"))

    def cancel(self) -> None:
        self._cancelled = True

    def add_to(self, voice: VoiceFile, line: dict[str, float], tags: dict[str, float]) -> None:
        try:
            rate = word_error_rate(voice, self._until_cancelled(), self._listener)
        except Exception as error:  # whatever it is, it must not end the training
            log.warning(f"This checkpoint has no word error rate: {error}")
        else:
            line["wer"] = tags["validation/wer"] = rate

    def _until_cancelled(self) -> Iterator[str]:
        for sentence in self._sentences:
            if self._cancelled:
                raise InterruptedError("the run is stopping.")
            yield sentence
