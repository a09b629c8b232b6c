"""What is measured at a checkpoint: held-out losses, a sample, underflow and spoken scores."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastspeech import ops
from fastspeech.audio.io import limit
from fastspeech.audio.plot import side_by_side
from fastspeech.common.tensor_file import TensorFile
from fastspeech.config import ScheduleConfig
from fastspeech.engine.task import Audio, Media, Validation
from fastspeech.evaluation import Listener, read_lines, word_error_rate
from fastspeech.evaluation.background import opinion_score
from fastspeech.evaluation.mos import MosPredictor
from fastspeech.model import Batch
from fastspeech.model.acoustic import AcousticModel
from fastspeech.model.source_filter import SourceFilterFastSpeech
from fastspeech.training.batches import fill_batches
from fastspeech.training.dataset import Dataset
from fastspeech.utils import Precision, underflow_shares
from fastspeech.vocoders import GriffinLim, Vocoder
from fastspeech.voice import VoiceFile

log = logging.getLogger(__name__)

_PREVIEW_ITERATIONS = 12  # of Griffin-Lim: as good as librosa's usual 32
_BLUR_WEIGHT = 0.1
_HANDICAP = 0.1  # a few held-out clips are a noisy measure, and a later voice is usually better


def named(losses: Any) -> dict[str, Tensor]:
    """By their keys in `metrics.jsonl`."""
    fields = type(losses)._fields  # torch 2.6 cannot compile the instance's
    names = ["loss", *(f"{name}_loss" for name in fields[1:])]
    return dict(zip(names, losses, strict=True))


def _measured(model: AcousticModel, batch: Batch) -> dict[str, Tensor]:
    """Return the losses, and the `distance` of the spectra, by which checkpoints are compared.

    The loss would choose an early one. It rises as the model learns to vary its prosody, and as the
    discriminator trades a little error for less blur, though the voice gets better.
    """
    if not isinstance(model, SourceFilterFastSpeech):
        losses = named(model.losses(batch))
        return losses | {"distance": losses["mel_loss"]}
    of_frames, predicted, true = model.losses_and_envelopes(batch)
    keep = batch.frames.packing.mask.cpu()
    unlike = _blur(*(rows.float().cpu()[keep].numpy() for rows in (predicted, true)))
    return named(of_frames) | {"distance": of_frames.envelope + _BLUR_WEIGHT * unlike}


def _blur(predicted: np.ndarray, true: np.ndarray) -> float:
    """Return how unlike two `[frames, points]` envelopes are in how much their cepstra move."""
    points = np.arange(true.shape[1])
    cosines = np.cos(np.pi * (points[:, None] + 0.5) / len(points) * points)
    ours, theirs = ((np.diff(rows, axis=0) @ cosines).std(axis=0) for rows in (predicted, true))
    return float(np.abs(np.log((ours + 1e-4) / (theirs + 1e-4))).mean())


class Validator:
    def __init__(self, data: Dataset, voice: VoiceFile, batch_frames: int) -> None:
        self._data, self._settings = data, voice.mel
        self._batches = fill_batches(data.lengths, range(len(data.lengths)), batch_frames)
        self._vocoder = GriffinLim(voice.mel, voice.filterbank, _PREVIEW_ITERATIONS)
        self._recording_shown = False

    def __call__(self, model: AcousticModel) -> Validation:
        data, device = self._data, model.device
        losses: dict[str, float] = defaultdict(float)
        for batch in map(data.batch, self._batches):
            for name, loss in _measured(model, batch.to(device)).items():
                losses[name] += float(loss) * batch.real_frames / sum(data.lengths)

        clip = data.batch([int(np.argmin(data.lengths))])
        true = clip.mel[: clip.real_frames].float()
        predicted = model(clip.to(device)).mel[: clip.real_frames].cpu()
        [(spoken, _)] = model.infer_frames(clip.phones.to(device), clip.durations.clamp(max=1))
        vocoder = model.renderer if isinstance(model, SourceFilterFastSpeech) else self._vocoder
        media = partial(self.preview, true, predicted, spoken.cpu(), vocoder)
        return Validation(losses, media, best_by="distance", handicap=_HANDICAP)

    def preview(self, true: Tensor, predicted: Tensor, spoken: Tensor, vocoder: Vocoder) -> Media:
        """`predicted` is a mel from the true prosody, and `spoken` frames from the phones alone.

        On a CPU this takes its time from training, so it is of the shortest clip, and rough.
        """
        mels = {"predicted": predicted.T.numpy(), "true": true.T.numpy()}
        media: Media = {"spectrograms": side_by_side(mels, self._settings.frame_seconds)}
        heard = {"synthesised": vocoder(spoken)}
        if not self._recording_shown:
            heard["true"] = self._vocoder(true)
        for name, audio in heard.items():
            samples = limit(audio.nan_to_num().numpy())
            media[name] = Audio(samples, self._settings.sample_rate)
        self._recording_shown = True
        return media


def measure_underflow(
    gradients: Mapping[str, Tensor], exact: AcousticModel, data: Dataset, clips: Sequence[int]
) -> dict[str, float]:
    """Each layer's share of `gradients` on these clips that an fp32 model would not have lost."""
    with Precision().arithmetic():
        for clip in clips:  # one at a time, since the batch may fit in memory only as halves
            exact.eval().losses(data.batch([clip]).to(exact.device)).total.backward()
    expected = {name: p.grad for name, p in exact.named_parameters() if p.grad is not None}
    return underflow_shares({k: v for k, v in gradients.items() if k in expected}, expected)


class SpokenScores:
    """The word error rate and the opinion score of each checkpoint's voice, on the CPU."""

    def __init__(self, train: ScheduleConfig, language: str) -> None:
        self._measures: dict[str, tuple[str, list[str], Callable[..., float]]] = {}
        if path := train.wer_sentences:
            measure = partial(word_error_rate, listener=Listener(language))
            sentences = [*read_lines(path, language).values()]
            self._measures["wer"] = "word error rate", sentences, measure
        if path := train.mos_sentences:
            measure = partial(opinion_score, judge=MosPredictor())
            self._measures["mos"] = "opinion score", [*read_lines(path, language).values()], measure
        ops.kernels_in_force(torch.device("cpu"))  # now, so that a failure comes before training

    def __call__(self, artifact: TensorFile, stopping: Event) -> dict[str, float]:
        def until_stopped(sentences: list[str]) -> Iterator[str]:
            for sentence in sentences:
                if stopping.is_set():
                    raise InterruptedError("the run is stopping.")
                yield sentence

        scores = {}
        for key, (name, sentences, measure) in self._measures.items():
            try:
                voice = VoiceFile.from_file(artifact, Path("This checkpoint"))
                scores[key] = measure(voice, until_stopped(sentences))
            except Exception as error:  # whatever it is, it must not end the training
                log.warning(f"This checkpoint has no {name}: {error}")
        return scores
