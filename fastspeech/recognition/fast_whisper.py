"""Whisper in CTranslate2, with 8-bit weights, for transcribing on a CPU.

The model is converted from its safetensors once. After that, neither torch nor transformers is
imported.
"""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastspeech.audio import MelSettings, mel_filterbank
from fastspeech.audio.fourier import rfft
from fastspeech.common import files, notices
from fastspeech.common.allocator import keep_freed_memory
from fastspeech.common.cpus import usable_cores
from fastspeech.common.digests import digest
from fastspeech.recognition.chunks import transcribe_in_parts
from fastspeech.recognition.models import (
    PROMPT_TOKENS,
    explain_load_errors,
    model_folder,
    whisper_prompt,
)

log = logging.getLogger(__name__)

_MAX_WORKERS = 8  # each holds a batch; further cores go to each one's products


def is_whisper(name: str, key: str) -> bool:
    """Return whether this model is one that `FastWhisper` can load."""
    with explain_load_errors(name, key):
        folder = Path(model_folder(name, key))
        return _read(folder, "config")["model_type"] == "whisper" and all(
            (folder / f"{part}.json").exists() for part in ("tokenizer", "preprocessor_config")
        )


class FastWhisper:
    """Transcribes as `Listener.hear_each` does. Each of `workers` threads may call it at once."""

    def __init__(self, language: str, name: str, key: str) -> None:
        import ctranslate2
        from tokenizers import Tokenizer

        keep_freed_memory()  # each window's attention is 70 MB
        self.workers = min(usable_cores(), _MAX_WORKERS)
        with explain_load_errors(name, key):
            folder = Path(model_folder(name, key))
            task = whisper_prompt(name, _read(folder, "generation_config"), language, key)
            marks = "startoftranscript", *task.values(), "notimestamps"
            self._prompt = [f"<|{mark}|>" for mark in marks]
            self._max_tokens = _read(folder, "config")["max_target_positions"] - PROMPT_TOKENS
            sizes = _read(folder, "preprocessor_config")
            shape = (
                sizes[each] for each in ("sampling_rate", "n_fft", "hop_length", "feature_size")
            )
            self._mel, self._samples = MelSettings(*shape), sizes["n_samples"]
            self._filterbank = mel_filterbank(self._mel)
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            self._model = ctranslate2.models.Whisper(
                str(_converted(folder, language, key)),
                compute_type="int8",
                inter_threads=self.workers,
                intra_threads=usable_cores() // self.workers,
            )

    def hear_each(self, batch: Sequence[np.ndarray], sample_rate: int) -> list[str]:
        """Transcribe clips of under 30 s each."""
        import soxr

        rate = self._mel.sample_rate
        return self._transcribe([soxr.resample(audio, sample_rate, rate) for audio in batch])

    def _transcribe(self, batch: list[np.ndarray]) -> list[str]:
        from ctranslate2 import StorageView

        # The encoder is quickest on one clip, which stays in the cache, and the decoder on many.
        encoded = [self._model.encode(StorageView.from_array(self._features(x))) for x in batch]
        joined = np.concatenate([np.asarray(each) for each in encoded])
        results = self._model.generate(
            StorageView.from_array(joined),
            [self._prompt] * len(batch),
            beam_size=1,
            max_length=2 * self._max_tokens,  # of which it writes half
        )
        texts = []
        for samples, result in zip(batch, results, strict=True):
            text = self._tokenizer.decode(tokens := result.sequences_ids[0]).strip()
            if len(tokens) >= self._max_tokens - 1:
                text = transcribe_in_parts(self._transcribe, samples, self._mel.sample_rate, text)
            texts.append(text)
        return texts

    def _features(self, samples: np.ndarray) -> np.ndarray:
        """Return the `[1, bands, frames]` log-mel that Whisper was trained on."""
        size, hop, samples = self._mel.fft_size, self._mel.hop, samples[: self._samples]
        padded = np.pad(np.pad(samples, (0, self._samples - len(samples))), size // 2, "reflect")
        frames = sliding_window_view(padded.astype(np.float32), size)[::hop][:-1]
        spectra = rfft(frames * np.hanning(size + 1)[:-1].astype(np.float32))
        bels = np.log10((self._filterbank @ np.square(np.abs(spectra)).T).clip(1e-10))
        return np.ascontiguousarray(bels.clip(bels.max() - 8)[None] / 4 + 1, np.float32)


def _read(folder: Path, part: str) -> dict[str, Any]:
    return json.loads((folder / f"{part}.json").read_bytes())


def _converted(folder: Path, language: str, key: str) -> Path:
    """Return the folder of the model in CTranslate2's format, making it if the cache lacks it."""
    import ctranslate2

    stats = [(str(path.resolve()), path.stat()) for path in sorted(folder.iterdir())]
    about = ctranslate2.__version__, [(name, s.st_size, s.st_mtime_ns) for name, s in stats]
    converted = files.cache_root() / "whisper" / digest(about)[:16]
    if not converted.exists():
        from fastspeech.recognition.listener import Listener

        log.info("Converting it for CTranslate2, which is done once.")
        Listener(language, str(folder), key=key)  # which refuses a model with weights missing
        converted.parent.mkdir(exist_ok=True)
        with files.scratch(converted.parent) as scratch, notices.silenced("transformers"):
            converter = ctranslate2.converters.TransformersConverter(str(folder))
            converter.convert(str(scratch / "model"), quantization="int8")
            with suppress(OSError):  # another process was quicker
                (scratch / "model").rename(converted)
    return converted
