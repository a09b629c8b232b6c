"""How much speech sounds like a person: the cosine of Resemblyzer's speaker embeddings."""

import logging
import warnings
import zlib
from collections.abc import Sequence
from importlib import import_module, metadata
from typing import Any

import numpy as np
import torch

from fastspeech.common.extras import is_installed, needs_extra, require_extra
from fastspeech.corpus import PreparedClip, PreparedCorpus
from fastspeech.evaluation.importing import import_with_stand_in

log = logging.getLogger(__name__)

MAX_REFERENCES = 20  # recordings in a speaker's centre
_PACKAGE = "resemblyzer"
_EXTRA = "Measuring speaker similarity", "similarity", _PACKAGE


def load_speaker_encoder(wanted: bool | None) -> "SpeakerEncoder | None":
    """Return the encoder if it is `wanted`, or for `None` if it is installed."""
    if wanted is None and not is_installed(_PACKAGE):
        log.warning(f"No similarity is measured. {needs_extra(*_EXTRA)}")
        return None
    return None if wanted is False else SpeakerEncoder()


class SpeakerEncoder:
    """Resemblyzer's voice encoder. It is small, so it always runs on the CPU."""

    def __init__(self) -> None:
        require_extra(*_EXTRA)
        resemblyzer = _import_resemblyzer()
        with torch.random.fork_rng(devices=[]):
            self._model = resemblyzer.VoiceEncoder("cpu", verbose=False).eval()
        self._preprocess = resemblyzer.preprocess_wav

    def embed(self, audio: np.ndarray, sample_rate: int) -> np.ndarray:
        """Return the `[256]` unit embedding of `[samples]` audio, or zeros if it has no speech."""
        if audio.any():  # Resemblyzer divides by the level
            speech = self._preprocess(audio.astype(np.float32), sample_rate)
            if len(speech):
                return self._model.embed_utterance(speech)
        return np.zeros(self._model.linear.out_features, np.float32)


def similarity(embedding: np.ndarray, references: Sequence[np.ndarray]) -> float | None:
    """Return the cosine of an embedding with the centre of those of a speaker's recordings.

    It is 0 for audio with no speech, and None if no reference has speech.
    """
    centre = np.sum(references, axis=0)
    return float(embedding @ centre / np.linalg.norm(centre)) if centre.any() else None


class SpeakerReferences:
    """Compares speech with a corpus's speakers, whose recordings are embedded when first needed."""

    def __init__(self, encoder: SpeakerEncoder, corpus: PreparedCorpus) -> None:
        self._encoder, self._corpus = encoder, corpus
        self._embeddings: dict[str, dict[str, np.ndarray]] = {}  # by speaker, then by clip

    def score(self, audio: np.ndarray, sample_rate: int, clip: PreparedClip) -> float | None:
        """Return the similarity of `audio` to the other recordings of the speaker of `clip`."""
        if clip.speaker not in self._embeddings:
            self._embeddings[clip.speaker] = self._embed_recordings(clip.speaker)
        others = [each for name, each in self._embeddings[clip.speaker].items() if name != clip.id]
        return similarity(self._encoder.embed(audio, sample_rate), others[:MAX_REFERENCES])

    def _embed_recordings(self, speaker: str) -> dict[str, np.ndarray]:
        from fastspeech.preparation import clip_audio

        corpus, rate = self._corpus, self._corpus.settings.sample_rate
        clips = [clip for clip in corpus.clips if clip.speaker == speaker]
        if len(clips) == 1:
            log.warning(f"Speaker {speaker} has no similarity, which needs a second recording.")
        # By a hash, so that they come from all over the corpus, and are the same each time.
        clips.sort(key=lambda clip: zlib.crc32(clip.id.encode()))
        clips = clips[: MAX_REFERENCES + 1]  # the last replaces a sentence's own
        return {clip.id: self._encoder.embed(clip_audio(corpus, clip), rate) for clip in clips}


def _import_resemblyzer() -> Any:
    # webrtcvad asks pkg_resources, which setuptools no longer has, for nothing but its version.
    import_with_stand_in("webrtcvad", "pkg_resources", get_distribution=metadata.distribution)
    with warnings.catch_warnings():  # scipy.ndimage.morphology lasts until SciPy 2
        warnings.simplefilter("ignore", DeprecationWarning)
        return import_module(_PACKAGE)
