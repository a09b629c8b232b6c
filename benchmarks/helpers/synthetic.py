"""Synthetic features that a model can learn, for machines with no corpus or audio libraries."""

from pathlib import Path

import numpy as np

from fastspeech.audio import MelSettings
from fastspeech.audio.features.envelope import APERIODICITY_POINTS
from fastspeech.common.arrays import Array
from fastspeech.corpus import PreparedClip, PreparedCorpus
from fastspeech.corpus.cache import prepared
from fastspeech.corpus.cache.storage import ArrayLayout, ArrayWriter

_SYMBOLS = 40
# Ranges that make the clips about as long as LJSpeech's.
_PHONES = (20, 120)
_DURATIONS = (3, 14)


def _filterbank(settings: MelSettings) -> np.ndarray:
    """Return evenly spaced triangular filters, which are enough for a vocoder to run."""
    bins = settings.fft_size // 2 + 1
    centres, spacing = np.linspace(0, bins - 1, settings.bands, retstep=True)
    return (1 - abs(np.arange(bins) - centres[:, None]) / spacing).clip(0).astype(np.float32)


def write_corpus(folder: Path, count: int) -> PreparedCorpus:
    """Write `count` prepared clips. Each symbol has its own spectrum, duration and prosody."""
    random, settings = np.random.default_rng(0), MelSettings()
    spectra = random.normal(-5, 1.5, (_SYMBOLS, settings.bands))
    kinds = np.zeros(_SYMBOLS, prepared.PHONE_TYPE)
    kinds["symbol"], kinds["duration"] = range(_SYMBOLS), random.integers(*_DURATIONS, _SYMBOLS)
    kinds["pitch"], kinds["energy"] = random.normal(90, 3, _SYMBOLS), random.normal(0, 6, _SYMBOLS)

    sentences = [random.choice(kinds, random.integers(*_PHONES)) for _ in range(count)]
    clips, first_frame, first_phone = [], 0, 0
    for index, phones in enumerate(sentences):
        frames = int(phones["duration"].sum())
        place = first_frame, frames, first_phone, len(phones)
        clips.append(
            PreparedClip(str(index), "", ["la"], frames * settings.frame_seconds, 0, *place)
        )
        first_frame, first_phone = first_frame + frames, first_phone + len(phones)

    phones = np.concatenate(sentences)
    mel = spectra[phones["symbol"]].repeat(phones["duration"], axis=0)
    pitch = phones["pitch"].repeat(phones["duration"])
    aperiodicity = np.full((len(mel), APERIODICITY_POINTS), 0.3)
    features = np.column_stack([random.normal(mel, 0.3), aperiodicity, pitch > 88, pitch])
    folder.mkdir(parents=True)
    layouts: dict[str, ArrayLayout] = {}
    with ArrayWriter(folder, layouts) as writer:
        writer.append(
            prepared.MEL, Array("frame", random.normal(mel, 0.3).astype(prepared.MEL_TYPE))
        )
        writer.append(prepared.FEATURES, Array("frame", features.astype(prepared.MEL_TYPE)))
        writer.append(prepared.PHONES, Array("phone", phones))
    np.save(folder / prepared.FILTERBANK_FILE, _filterbank(settings))
    symbols = [f"s{index}" for index in range(_SYMBOLS)]
    prepared.write_index(
        folder, f"synthetic-{count}", settings, "en-us", symbols, clips, [], layouts
    )
    return PreparedCorpus(folder)


def write_lengths(corpus: PreparedCorpus, path: Path) -> None:
    """Write the clips' lengths, as the table that benchmarks.speed.train_step reads."""
    rows = [f"{clip.frames * corpus.settings.hop}\t{clip.phones}" for clip in corpus.clips]
    path.write_text("\n".join(["samples\tphones", *rows]))
