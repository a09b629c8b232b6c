"""The sample that a finished run leaves to listen to.

It is spoken from a clip's prepared phones, so it needs no text or audio library.
"""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from fastspeech import ops
from fastspeech.audio import encoding
from fastspeech.audio.io import limit
from fastspeech.common import ownership
from fastspeech.common.terminal import printable
from fastspeech.corpus import PreparedCorpus
from fastspeech.corpus.holding_out import held_out
from fastspeech.errors import VoiceError
from fastspeech.model.batch import Example
from fastspeech.model.loading import load_model
from fastspeech.text import PAUSES
from fastspeech.training.dataset import Dataset
from fastspeech.training.validation import synthesise
from fastspeech.vocoders import GriffinLim
from fastspeech.voice import VoiceFile

log = logging.getLogger(__name__)

SAMPLE_NAME = "sample.wav"
_SECONDS = 5.0  # of the recording whose text is spoken


def write_sample(run_dir: Path, corpus: PreparedCorpus) -> None:
    """Have the run's voice say a held-out text. A failure is logged, and never raised."""
    path = run_dir / SAMPLE_NAME
    try:
        ownership.require_replaceable([path], "Move it, if you want the next run's sample.")
        voice = VoiceFile.load(run_dir)
        corpus = corpus.for_voice([speaker.name for speaker in voice.speakers])
        example, words = _choose_text(corpus, voice)
        audio = _speak(voice, example)
        with ownership.writing(path) as partial, partial.open("wb") as file:
            encoding.write(file, [audio], "wav", voice.mel.sample_rate, synthetic=True)
    except Exception as error:  # whatever it is, the voice is trained and saved
        log.warning(f"No sample was written: {error}")
    else:
        log.info(f'Listen to {path}, which says: "{printable(words)}"')


def _choose_text(corpus: PreparedCorpus, voice: VoiceFile) -> tuple[Example, str]:
    """Return a held-out clip's phones and words. A long one ends at a pause after `_SECONDS`."""
    clip = min(held_out(corpus) or corpus.clips, key=lambda clip: abs(clip.seconds - _SECONDS))
    example, phones = Dataset(corpus, [clip], voice).example(0), corpus.phones(clip)
    starts = (example.durations.cumsum() - example.durations) * voice.mel.frame_seconds
    pauses = (i for i, phone in enumerate(phones) if phone.symbol in PAUSES)
    end = next((i + 1 for i in pauses if starts[i] >= _SECONDS), len(phones))
    words = clip.words[: max(phone.word for phone in phones[:end]) + 1]
    cut = replace(example, tokens=example.tokens[:end], durations=example.durations[:end])
    return cut, " ".join(words)


@torch.no_grad()
def _speak(voice: VoiceFile, example: Example) -> np.ndarray:
    # On the CPU, whose native kernels a run on a GPU has not built.
    with ops.use_kernels("reference"):
        spoken = synthesise(load_model(voice).eval(), example)
    if (audio := spoken.audio) is None:
        audio = GriffinLim(voice.mel, torch.from_numpy(voice.filterbank)).low_latency(spoken.mel)
    if not audio.isfinite().all():
        raise VoiceError("This voice gives NaN. Try an earlier checkpoint.")
    return limit(audio.numpy())
