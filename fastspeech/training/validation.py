"""What is measured at a checkpoint: held-out losses, a sample, underflow and spoken scores."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np
import torch
from torch import Tensor

from fastspeech import ops
from fastspeech.audio.io import limit
from fastspeech.audio.plot import side_by_side
from fastspeech.common.tensor_file import TensorFile
from fastspeech.config import ScheduleConfig
from fastspeech.config.synthesis import SynthesisOptions
from fastspeech.corpus import PreparedClip, PreparedCorpus
from fastspeech.engine.task import Audio, Media, Validation
from fastspeech.evaluation import Listener, read_lines, word_error_rate
from fastspeech.evaluation.background import opinion_score
from fastspeech.evaluation.mos import MosPredictor
from fastspeech.model.batch import Batch, Example
from fastspeech.model.fastspeech import AcousticModel
from fastspeech.model.inference import neutral_controls, predict, render, teacher_forced_mels
from fastspeech.model.interface import Rendering, Sentence, map_arrays
from fastspeech.training.batches import fill_batches
from fastspeech.training.dataset import Dataset
from fastspeech.training.losses import acoustic_losses, by_metric_name
from fastspeech.utils import Precision, underflow_shares
from fastspeech.vocoders import GriffinLim
from fastspeech.voice import VoiceFile

log = logging.getLogger(__name__)

_PREVIEW_ITERATIONS = 12  # of Griffin-Lim: as good as librosa's usual 32
_HANDICAP = 0.1  # a few held-out clips are a noisy measure, and a later voice is usually better


class Validator:
    """Measures a model on held-out clips, and makes a picture and a sample for the logs."""

    def __init__(
        self,
        corpus: PreparedCorpus,
        clips: Sequence[PreparedClip],
        voice: VoiceFile,
        train: ScheduleConfig,
    ) -> None:
        self._data = data = Dataset(corpus, clips, voice)
        self._settings, self._detail_weight = voice.mel, train.detail_weight
        self._batches = fill_batches(data.lengths, range(len(clips)), train.batch_frames)
        # On a CPU a preview takes its time from training, so it is of the shortest clip, and rough.
        self._shortest = int(np.argmin(data.lengths))
        self._true_mel = torch.tensor(corpus.mel(clips[self._shortest]), dtype=torch.float32)
        filterbank = torch.from_numpy(voice.filterbank)
        self._vocoder = GriffinLim(voice.mel, filterbank, _PREVIEW_ITERATIONS)
        self._recording_shown = False

    def __call__(self, model: AcousticModel) -> Validation:
        """Return the held-out losses, and the head's `distance`, which ranks the checkpoints.

        The loss would choose an early one: it rises as the model learns to vary its prosody, and as
        the discriminator trades a little error for less blur, though the voice gets better.
        """
        data, device = self._data, model.device
        means: dict[str, float] = defaultdict(float)
        for batch in map(data.batch, self._batches):
            losses, spectra = acoustic_losses(model, batch.to(device), self._detail_weight)
            distance = model.head.distance(losses.terms, spectra, batch.frames.packing.mask)
            for name, loss in (by_metric_name(losses) | {"distance": distance}).items():
                means[name] += float(loss) * batch.real_frames / sum(data.lengths)

        [predicted] = teacher_forced_mels(model, data.batch([self._shortest]).to(device))
        spoken = map_arrays(Tensor.cpu, synthesise(model, data.example(self._shortest)))
        media = partial(self.preview, predicted.float().cpu(), spoken)
        return Validation(means, media, best_by="distance", handicap=_HANDICAP)

    def preview(self, predicted: Tensor, spoken: Rendering) -> Media:
        """Draw the `predicted` mel, from the true prosody, and play what was `spoken` from text."""
        mels = {"predicted": predicted.T.numpy(), "true": self._true_mel.T.numpy()}
        media: Media = {"spectrograms": side_by_side(mels, self._settings.frame_seconds)}
        heard = {"synthesised": self._vocoder(spoken.mel) if spoken.audio is None else spoken.audio}
        if not self._recording_shown:
            heard["true"] = self._vocoder(self._true_mel)
        for name, audio in heard.items():
            media[name] = Audio(limit(audio.nan_to_num().numpy()), self._settings.sample_rate)
        self._recording_shown = True
        return media


def synthesise(model: AcousticModel, example: Example) -> Rendering:
    """Speak an example's phones as its speaker, with predicted durations and prosody."""
    speaker = map_arrays(
        Tensor.cpu, model.speakers(torch.tensor([example.speaker]).to(model.device))
    )
    tokens, durations = torch.from_numpy(example.tokens), torch.from_numpy(example.durations)
    sentence = Sentence(
        tokens,
        durations.clamp(max=1),
        speaker,
        pace=torch.ones(1),
        temperature=torch.tensor([SynthesisOptions.temperature]),
        seed=torch.tensor([SynthesisOptions.seed]),
    )
    [prediction] = predict(model, [sentence])
    return render(model, [prediction], [neutral_controls(prediction)])[0]


def measure_underflow(
    gradients: Mapping[str, Tensor],
    exact: AcousticModel,
    clips: Sequence[Batch],
    detail_weight: float,
) -> dict[str, float]:
    """Return each layer's share of `gradients` that the fp32 model `exact` would not have lost.

    The `clips` go through it one at a time, since together they may fit in memory only as halves.
    """
    with Precision().arithmetic():
        for clip in clips:
            acoustic_losses(exact.eval(), clip.to(exact.device), detail_weight)[0].total.backward()
    expected = {name: p.grad for name, p in exact.named_parameters() if p.grad is not None}
    return underflow_shares({k: v for k, v in gradients.items() if k in expected}, expected)


class SpokenScores:
    """Measures the word error rate and opinion score of each checkpoint's voice, on the CPU."""

    def __init__(self, train: ScheduleConfig, language: str) -> None:
        self._measures: dict[str, tuple[str, list[str], Callable[..., float]]] = {}
        if path := train.wer_sentences:
            measure = partial(word_error_rate, listener=Listener(language))
            sentences = [*read_lines(path, language).values()]
            self._measures["wer"] = "word error rate", sentences, measure
        if path := train.mos_sentences:
            measure = partial(opinion_score, predictor=MosPredictor())
            self._measures["mos"] = "opinion score", [*read_lines(path, language).values()], measure
        ops.active_kernels(torch.device("cpu"))  # now, so that a failure comes before training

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
