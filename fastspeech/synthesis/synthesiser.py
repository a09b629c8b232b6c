"""The model and the vocoder: from utterances to speech."""

import hashlib
import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from fastspeech import ops
from fastspeech.common.notices import collecting, notify
from fastspeech.errors import VoiceError
from fastspeech.model import Controls, Phones
from fastspeech.model.source_filter import SourceFilterFastSpeech
from fastspeech.synthesis.plan import Measures
from fastspeech.synthesis.rendering import render
from fastspeech.synthesis.silences import Rendered
from fastspeech.synthesis.utterance import Utterance
from fastspeech.utils import Precision
from fastspeech.vocoders import GriffinLim, Vocoder, load_vocoder
from fastspeech.vocoders.loading import AUTO
from fastspeech.vocoders.source_filter import Features
from fastspeech.voice import VoiceFile

log = logging.getLogger(__name__)

BATCH_PHONES = 1500  # about two minutes of speech
# In a hurry, Griffin-Lim does no more work than for 450 frames at its usual 48 iterations.
_HURRIED_FRAMES, _ITERATIONS, _FEWEST_ITERATIONS = 450, 48, 12
_LIMITED_PEAK = 0.9899
_LIMITED = "A sentence would have clipped, and was turned down. Lower energy."


class Synthesiser:
    def __init__(
        self, stored: VoiceFile, device: torch.device, precision: Precision, vocoder: str | Path
    ) -> None:
        self.settings, self._device, self._precision = stored.mel, device, precision
        self._speakers, self._filterbank = stored.speakers, stored.filterbank.to(device)
        self._model = model = stored.load_model(precision).to(device).freeze()
        self._renderer = model.renderer if isinstance(model, SourceFilterFastSpeech) else None
        self._vocoder: Vocoder | None = None  # none is needed after a renderer
        if not self._renderer or str(vocoder) != AUTO:
            self._vocoder = load_vocoder(vocoder, stored.mel, self._filterbank)
        self._logged: set[str] = set()
        embeddings = stored.weights["symbol.weight"].cpu().numpy()  # no two voices share them
        self.fingerprint = hashlib.sha256(embeddings.tobytes()).hexdigest()
        ops.kernels_in_force(device)

    def usual_pitch(self, speakers: Sequence[int]) -> float:
        """In hertz."""
        return 2 ** (fmean(self._speakers[index].pitch_mean for index in speakers) / 12)

    def say(self, utterance: Utterance, hurry: bool = False) -> Rendered:
        [predicted] = self._predict([utterance])
        hurry &= isinstance(self._vocoder, GriffinLim)
        return self._render(utterance, *predicted, self._hurried if hurry else self._vocoder)

    def say_in_batches(self, utterances: Sequence[Utterance]) -> Iterator[Rendered]:
        """They must share one pace."""
        start = phones = 0
        for end, utterance in enumerate(utterances, start=1):
            phones += len(utterance.phones)
            if phones >= BATCH_PHONES or end == len(utterances):
                batch, start, phones = utterances[start:end], end, 0
                for member, predicted in zip(batch, self._predict(batch), strict=True):
                    yield self._render(member, *predicted, self._vocoder)

    def measure(self, utterance: Utterance) -> Measures:
        [(frames, durations)] = self._predict([utterance])
        speech, lengths, left_out = self._render(utterance, frames, durations, self._vocoder)
        sounds = np.split(speech.audio, np.cumsum(lengths[:-1]) * self.settings.hop)
        powers = [np.square(sound).sum() / max(len(sound), 1) for sound in sounds]
        return Measures(
            [length + left_out.get(index, 0) for index, length in enumerate(lengths)],
            (2 ** (self._semitones(utterance, frames, durations) / 12)).tolist(),
            (10 * np.log10(np.add(powers, 1e-20))).tolist(),
        )

    @torch.inference_mode()
    def _semitones(self, utterance: Utterance, frames: Tensor, durations: Tensor) -> Tensor:
        """`[phones]`. A renderer's frames hold their pitch, and a mel has only the predictor's."""
        if self._renderer:
            pieces = Features.of(frames).pitch.split(durations.tolist())
            return torch.stack([piece.mean() for piece in pieces])
        phones, controls, speakers = self._inputs([utterance])
        with self._precision.inference(self._device):
            prosody = controls.apply(self._model.infer_prosody(phones, speakers).float())
        centre = 12 * math.log2(self.usual_pitch(utterance.speakers))
        return centre + self._deviation(utterance) * phones.packing.unpack(prosody)[0][:, 0]

    def _deviation(self, utterance: Utterance) -> float:
        return fmean(self._speakers[index].pitch_deviation for index in utterance.speakers)

    def _inputs(self, utterances: Sequence[Utterance]) -> tuple[Phones, Controls, Tensor]:
        phones = Phones.of([u.codes for u in utterances], [u.speakers[0] for u in utterances])
        controls = phones.packing.pack([u.controls(self._deviation(u)) for u in utterances])
        speakers = torch.stack([self._model.blend(u.speakers) for u in utterances])
        return phones.to(self._device), Controls(*controls.unbind(1)), speakers

    @torch.inference_mode()
    def _predict(self, utterances: Sequence[Utterance]) -> list[tuple[Tensor, Tensor]]:
        """The frames and the `[phones]` durations of each."""
        phones, controls, speakers = self._inputs(utterances)
        with self._precision.inference(self._device):
            predicted = self._model.infer_frames(
                phones,
                phones.packing.pack([u.least for u in utterances]),
                float(utterances[0].delivery.pace),
                controls,
                speakers,
                phones.packing.pack([u.fixed for u in utterances]),
            )
        if not all(frames.isfinite().all() for frames, _ in predicted):
            raise VoiceError("This voice gives NaN. Try precision=fp32, or an earlier checkpoint.")
        return predicted

    @torch.inference_mode()
    def _render(
        self, utterance: Utterance, frames: Tensor, durations: Tensor, vocoder: Vocoder | None
    ) -> Rendered:
        rendered = render(utterance, frames, durations, vocoder, self.settings, self._renderer)
        speech = rendered.speech
        if not np.isfinite(speech.audio).all():
            raise VoiceError("The audio is not finite. Lower pitch, pitch_range or energy.")
        if np.abs(speech.audio).max() >= _LIMITED_PEAK:
            with collecting(speech.notices):
                notify(log, "too loud", _LIMITED, self._logged)
        return rendered

    def _hurried(self, mel: Tensor) -> Tensor:
        iterations = _ITERATIONS * _HURRIED_FRAMES // max(len(mel), _HURRIED_FRAMES)
        iterations = max(iterations, _FEWEST_ITERATIONS)
        return GriffinLim(self.settings, self._filterbank, iterations)(mel)
