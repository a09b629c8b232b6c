"""A corpus as a voice says it, frame for frame with the recordings, for tuning a HiFi-GAN."""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from fastspeech.audio import write_wav
from fastspeech.common import files, ownership
from fastspeech.common.listing import first_few
from fastspeech.config import DataConfig
from fastspeech.corpus import PreparedClip, PreparedCorpus
from fastspeech.errors import ConfigError, CorpusError, VoiceError
from fastspeech.model.inference import teacher_forced_mels
from fastspeech.model.loading import load_model
from fastspeech.ops.device import choose_device
from fastspeech.preparation import clip_audio, prepare
from fastspeech.training.batches import fill_batches
from fastspeech.training.dataset import Dataset, split
from fastspeech.voice import VoiceFile

log = logging.getLogger(__name__)

MELS_VERSION = 1
_DESCRIPTION = "export.json"
_TRAINING = "training.txt"
_VALIDATION = "validation.txt"
_FOLDERS = {"mels": ".npy", "wavs": ".wav"}
_BATCH_FRAMES = 8000
_SEGMENT_SAMPLES = 8192  # HiFi-GAN pads a shorter clip and cuts a longer one, but fails on this


def write_mels(voice: VoiceFile, data: DataConfig, out: Path, device: str = "auto") -> int:
    """Fill `out` with `mels/`, `wavs/` and the two lists. Returns the number of clips."""
    where = choose_device(device)
    earlier = _earlier_export(out)
    if data.path and data.path.resolve() in {(out / folder).resolve() for folder in _FOLDERS}:
        raise ConfigError(f"Export would replace its corpus, {data.path}. Set out to a new folder.")
    corpus = prepare(data.spoken_in(voice.language).fitting(voice.mel.sample_rate))
    corpus = corpus.for_voice([speaker.name for speaker in voice.speakers])
    _check_fit(corpus, voice)
    names = file_names([clip.id for clip in corpus.clips])
    ownership.require_replaceable(out / name for name in _contents(names.values()))

    # The lists go first and come last, so half an export cannot be trained on.
    for path in filter(ownership.is_ours, earlier):
        path.unlink()
    for folder in _FOLDERS:
        (out / folder).mkdir(parents=True, exist_ok=True)
    description = {"version": MELS_VERSION, "mel": asdict(voice.mel), "names": names}
    with ownership.writing(out / _DESCRIPTION) as partial:
        partial.write_text(json.dumps(description, indent=1) + "\n", encoding="utf-8")
    files.remove_abandoned_files(out / "mels")
    files.remove_abandoned_files(out / "wavs")
    mels = _teacher_forced(voice, corpus, where)
    for clip, mel in tqdm(mels, "Exporting", len(corpus.clips), unit="clip"):
        with ownership.writing(out / "mels" / f"{names[clip.id]}.npy") as partial:
            np.save(partial, np.ascontiguousarray(mel.T))
        with ownership.writing(out / "wavs" / f"{names[clip.id]}.wav") as partial:
            write_wav(partial, clip_audio(corpus, clip), voice.mel.sample_rate)
    _write_lists(out, corpus, names)
    return len(corpus.clips)


def _contents(names: Iterable[str]) -> list[str]:
    clips = [f"{folder}/{name}{suffix}" for name in names for folder, suffix in _FOLDERS.items()]
    return [_TRAINING, _VALIDATION, *clips]


def _earlier_export(out: Path) -> list[Path]:
    """Return the files of the export in `out`, the lists first."""
    if not (out.exists() and any(out.iterdir())):
        return []
    if not ownership.is_ours(out / _DESCRIPTION):
        raise ConfigError(f"{out} holds other files. Set out to a new or empty folder.")
    names = json.loads((out / _DESCRIPTION).read_bytes())["names"]
    return [out / name for name in _contents(names.values())]


def file_names(ids: Sequence[str]) -> dict[str, str]:
    """Return a distinct name for each id. HiFi-GAN finds a mel by its base name alone."""
    names, taken = {}, set()
    for clip_id in ids:
        stem = name = re.sub(r"[^\w-]", "_", clip_id)
        number = 1
        while name.casefold() in taken:
            name = f"{stem}-{(number := number + 1)}"
        taken.add(name.casefold())
        names[clip_id] = name
    return names


def _check_fit(corpus: PreparedCorpus, voice: VoiceFile) -> None:
    known = [speaker.name for speaker in voice.speakers]
    if unknown := sorted({clip.speaker for clip in corpus.clips} - set(known)):
        raise CorpusError(
            f"This voice lacks the corpus's speakers {first_few(unknown)}; "
            f"it has {first_few(known)}. "
            "Give the corpus that it was trained on, or tune it on this one with init_from=."
        )
    if corpus.settings != voice.mel:
        raise VoiceError(f"This voice has {voice.mel}, and a corpus only {corpus.settings}.")


def _teacher_forced(
    voice: VoiceFile, corpus: PreparedCorpus, device: torch.device
) -> Iterator[tuple[PreparedClip, np.ndarray]]:
    """Yield each clip's `[frames, bands]` mel, decoded from its true durations and prosody."""
    model, dataset = load_model(voice).to(device).freeze(), Dataset(corpus, corpus.clips, voice)
    for indices in fill_batches(dataset.lengths, range(len(corpus.clips)), _BATCH_FRAMES):
        with torch.inference_mode():
            mels = [
                mel.cpu() for mel in teacher_forced_mels(model, dataset.batch(indices).to(device))
            ]
        for index, mel in zip(indices, mels, strict=True):
            if not mel.isfinite().all():
                raise VoiceError("This voice gives NaN. Export an earlier checkpoint.")
            yield corpus.clips[index], mel.numpy()


def _write_lists(out: Path, corpus: PreparedCorpus, names: dict[str, str]) -> None:
    training, validation = split(corpus)
    usable = [clip for clip in training if clip.frames * corpus.settings.hop != _SEGMENT_SAMPLES]
    if left_out := len(training) - len(usable):
        log.warning(
            f"{_TRAINING} leaves out {left_out} clips of exactly {_SEGMENT_SAMPLES} samples, "
            "on which HiFi-GAN's training fails."
        )
    for name, clips in ((_VALIDATION, validation), (_TRAINING, usable)):
        rows = [f"{names[clip.id]}|{' '.join(clip.words)}\n" for clip in clips]
        with ownership.writing(out / name) as partial:
            partial.write_text("".join(rows), encoding="utf-8")
