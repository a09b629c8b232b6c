"""Transcribing a recording with Whisper, once, into subtitles that the user may correct."""

import logging
import math
import shutil
import textwrap
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from filelock import FileLock
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from fastspeech.audio import decoding
from fastspeech.common import digests, ownership, user_data
from fastspeech.common.cpus import map_ahead
from fastspeech.common.extras import is_installed
from fastspeech.common.gpu import has_gpu
from fastspeech.common.languages import family
from fastspeech.config import DataConfig
from fastspeech.recognition.fast_whisper import FastWhisper, is_whisper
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
_KEY = "data.recogniser"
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
    def _listener(self) -> "Listener | FastWhisper":
        log.info(f"Transcribing with {self._name}.")
        return load_listener(self._language, self._name)

    def _write(self, audio: Path, path: Path) -> None:
        import pysubs2

        spans, cues = list(_spans_of_speech(audio)), pysubs2.SSAFile()
        sounds = (
            np.concatenate(list(blocks)) for _, blocks in excerpts(audio, _SAMPLE_RATE, spans)
        )
        heard = self._hear(sounds, len(spans)) if spans else ()
        progress = tqdm(heard, "Transcribing", len(spans), leave=len(spans) > 1, unit="cue")
        for text, (start, end) in zip(progress, spans, strict=True):
            cues.append(pysubs2.SSAEvent(round(1000 * start), round(1000 * end)))
            cues[-1].plaintext = textwrap.fill(
                text, 80, break_long_words=False, break_on_hyphens=False
            )
        with ownership.writing(path) as new:
            cues.save(str(new))

    def _hear(self, sounds: Iterator[np.ndarray], count: int) -> Iterator[str]:
        """Yield each sound's text. The batches are even, so that no worker waits at the end."""
        listener = self._listener
        workers = listener.workers if isinstance(listener, FastWhisper) else 1
        size = math.ceil(count / workers / math.ceil(count / workers / _BATCH))
        batches = iter(lambda: list(islice(sounds, size)), [])
        heard = map_ahead(lambda batch: listener.hear_each(batch, _SAMPLE_RATE), batches, workers)
        with threadpool_limits(1, "blas"):
            yield from chain.from_iterable(heard)


def load_listener(language: str, name: str) -> "Listener | FastWhisper":
    """Return the quickest recogniser that can run this model here."""
    if not has_gpu() and is_installed("transformers") and is_whisper(name, _KEY):
        if is_installed("ctranslate2"):
            return FastWhisper(language, name, _KEY)
        log.warning("Using torch, which takes twice as long. Run: pip install ctranslate2")
    from fastspeech.recognition.listener import Listener

    return Listener(language, name, "cuda" if has_gpu() else "cpu", _KEY)


def _spans_of_speech(audio: Path) -> Iterator[tuple[float, float]]:
    """Yield the spans, in seconds, that hold speech. Given other sound, Whisper makes words up."""
    start = 0
    for mel in cut_in_pauses(spectra(decoding.blocks(audio, _SAMPLE_RATE)), _CUE_FRAMES):
        if speech_seconds(mel):
            yield start / FRAME_RATE, (start + len(mel)) / FRAME_RATE
        start += len(mel)
