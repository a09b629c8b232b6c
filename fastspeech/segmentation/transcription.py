"""Transcribing a recording with Whisper, once, into subtitles that the user may correct."""

import logging
import shutil
import textwrap
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from filelock import FileLock
from tqdm import tqdm

from fastspeech.audio import decoding
from fastspeech.common import digests, ownership, user_data
from fastspeech.common.languages import family
from fastspeech.config import DataConfig
from fastspeech.segmentation.cuts import excerpts
from fastspeech.segmentation.features import (
    FRAME_RATE,
    MEL_SETTINGS,
    cut_in_pauses,
    spectra,
    speech_seconds,
)
from fastspeech.segmentation.sources import Source

if TYPE_CHECKING:
    from fastspeech.recognition.listener import Listener

log = logging.getLogger(__name__)

_ENGLISH_MODEL = "openai/whisper-base"
_MULTILINGUAL_MODEL = "openai/whisper-small"
# Whisper takes as long for any length up to 30 s.
_CUE_FRAMES = range(18 * FRAME_RATE, 29 * FRAME_RATE)
_BATCH = 8
_SAMPLE_RATE = MEL_SETTINGS.sample_rate


class Transcriber:
    """A maker of transcripts, which keeps them in the user's data folder and also in `out`."""

    def __init__(self, config: DataConfig, out: Path | None) -> None:
        default = _ENGLISH_MODEL if family(config.language) == "en" else _MULTILINGUAL_MODEL
        self._name = default if config.recogniser == "auto" else config.recogniser
        self._language, self._out = config.language, out

    def transcript(self, source: Source, digest: str) -> Path:
        """Return the subtitles of the recording with this `digest`, writing them if none exist."""
        key = digests.digest(f"{digest} {self._language} {self._name}".encode())[:10]
        name = f"{source.name}.{key}.srt"
        # By its key alone, so that a correction outlives a change of the recording's name.
        folders = [self._out / "transcripts"] if self._out else []
        folders.append(user_data.folder(user_data.TRANSCRIPTS))
        with FileLock(folders[-1] / ".lock"):
            kept = (path for folder in folders for path in folder.glob(f"*.{key}.srt"))
            # A corrected one comes before one that is as Whisper wrote it.
            if not (path := min(kept, key=ownership.is_ours, default=None)):
                self._write(source.audio, path := folders[-1] / name)
        if path.parent != folders[0]:
            folders[0].mkdir(parents=True, exist_ok=True)
            copy = next(folders[0].glob(f"*.{key}.srt"), folders[0] / name)
            path = Path(shutil.copy(path, copy))
        return path

    @cached_property
    def _listener(self) -> "Listener":
        import torch

        from fastspeech.recognition.listener import Listener

        log.info(f"Transcribing with {self._name}.")
        device = "cuda" if torch.cuda.is_available() else "cpu"
        return Listener(self._language, self._name, device, key="data.recogniser")

    def _write(self, audio: Path, path: Path) -> None:
        import pysubs2

        spans, cues = list(_spans_of_speech(audio)), pysubs2.SSAFile()
        sounds = (
            np.concatenate(list(blocks)) for _, blocks in excerpts(audio, _SAMPLE_RATE, spans)
        )
        batches = iter(lambda: list(islice(sounds, _BATCH)), [])
        heard = (
            text for batch in batches for text in self._listener.hear_each(batch, _SAMPLE_RATE)
        )
        progress = tqdm(heard, "Transcribing", len(spans), leave=len(spans) > 1, unit="cue")
        for text, (start, end) in zip(progress, spans, strict=True):
            cues.append(pysubs2.SSAEvent(round(1000 * start), round(1000 * end)))
            cues[-1].plaintext = textwrap.fill(
                text, 80, break_long_words=False, break_on_hyphens=False
            )
        with ownership.writing(path) as partial:
            cues.save(str(partial))


def _spans_of_speech(audio: Path) -> Iterator[tuple[float, float]]:
    """Yield the spans, in seconds, that hold speech. Given other sound, Whisper makes words up."""
    start = 0
    for mel in cut_in_pauses(spectra(decoding.blocks(audio, _SAMPLE_RATE)), _CUE_FRAMES):
        if speech_seconds(mel):
            yield start / FRAME_RATE, (start + len(mel)) / FRAME_RATE
        start += len(mel)
