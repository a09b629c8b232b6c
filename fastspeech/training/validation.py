"""What is measured at a checkpoint: held-out losses, a sample, underflow and word errors."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np
import torch
from torch import Tensor

from fastspeech import ops
from fastspeech.audio.io import limit
from fastspeech.audio.plot import side_by_side
from fastspeech.engine.task import Audio, Media, Validation
from fastspeech.evaluation import Listener, read_lines, word_error_rate
from fastspeech.model import FastSpeech, Losses
from fastspeech.tensor_file import TensorFile
from fastspeech.training.batches import fill_batches
from fastspeech.training.dataset import Dataset
from fastspeech.utils import Precision, underflow_shares
from fastspeech.vocoders import GriffinLim
from fastspeech.voice import VoiceFile

log = logging.getLogger(__name__)

_PREVIEW_ITERATIONS = 12  # of Griffin-Lim: as good as librosa's usual 32


def named(losses: Losses) -> dict[str, Tensor]:
    """By their keys in `metrics.jsonl`."""
    names = ["loss", *(f"{name}_loss" for name in Losses._fields[1:])]
    return dict(zip(names, losses, strict=True))


class Validator:
    def __init__(self, data: Dataset, voice: VoiceFile, batch_frames: int) -> None:
        self._data, self._settings = data, voice.mel
        self._batches = fill_batches(data.lengths, range(len(data.lengths)), batch_frames)
        self._vocoder = GriffinLim(voice.mel, voice.filterbank, _PREVIEW_ITERATIONS)
        self._recording_shown = False

    def __call__(self, model: FastSpeech) -> Validation:
        data, device = self._data, model.mel_mean.device
        total = torch.zeros(len(Losses._fields), device=device)
        for batch in map(data.batch, self._batches):
            total += batch.real_frames * torch.stack(model.losses(batch.to(device)))
        losses = named(Losses(*(total / sum(data.lengths)).cpu()))

        clip = data.batch([int(np.argmin(data.lengths))])
        true = clip.mel[: clip.real_frames].float()
        predicted = model(clip.to(device)).mel[: clip.real_frames].cpu()
        [(spoken, _)] = model.infer(clip.phones.to(device), clip.durations.clamp(max=1))
        media = partial(self.preview, true, predicted, spoken.cpu())
        return Validation({name: float(loss) for name, loss in losses.items()}, media)

    def preview(self, true: Tensor, predicted: Tensor, spoken: Tensor) -> Media:
        """Of `[frames, bands]` mels: `predicted` has the true prosody, `spoken` only the phones.

        On a CPU this takes its time from training, so it is of the shortest clip, and rough.
        """
        mels = {"predicted": predicted.T.numpy(), "true": true.T.numpy()}
        media: Media = {"spectrograms": side_by_side(mels, self._settings.frame_seconds)}
        heard = {"synthesised": spoken} | ({} if self._recording_shown else {"true": true})
        for name, mel in heard.items():
            samples = limit(self._vocoder(mel).nan_to_num().numpy())
            media[name] = Audio(samples, self._settings.sample_rate)
        self._recording_shown = True
        return media


def measure_underflow(
    gradients: Mapping[str, Tensor], exact: FastSpeech, data: Dataset, clips: Sequence[int]
) -> dict[str, float]:
    """Each layer's share of `gradients` on these clips that an fp32 model would not have lost."""
    with Precision().arithmetic():
        for clip in clips:  # one at a time, since the batch may fit in memory only as halves
            exact.eval().losses(data.batch([clip]).to(exact.mel_mean.device)).total.backward()
    expected = {name: p.grad for name, p in exact.named_parameters() if p.grad is not None}
    return underflow_shares(gradients, expected)


class WordErrorRate:
    """Of each checkpoint's voice, on the CPU."""

    def __init__(self, sentences: Path, language: str) -> None:
        self._sentences, self._listener = list(read_lines(sentences).values()), Listener(language)
        ops.kernels_in_force(torch.device("cpu"))  # now, so that a failure comes before training

    def __call__(self, artifact: TensorFile, stopping: Event) -> dict[str, float]:
        def sentences() -> Iterator[str]:
            for sentence in self._sentences:
                if stopping.is_set():
                    raise InterruptedError("the run is stopping.")
                yield sentence

        try:
            voice = VoiceFile.from_file(artifact, Path("This checkpoint"))
            return {"wer": word_error_rate(voice, sentences(), self._listener)}
        except Exception as error:  # whatever it is, it must not end the training
            log.warning(f"This checkpoint has no word error rate: {error}")
            return {}
