"""The ONNX file's inputs and outputs, round the model's own pass over one sentence."""

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from fastspeech.audio.features.mel import MEL_PER_DECIBEL, SILENT_MEL
from fastspeech.export.graph import Port, trace
from fastspeech.model import Controls
from fastspeech.model.source_filter import SourceFilterFastSpeech
from fastspeech.text import PAUSES
from fastspeech.vocoders.source_filter import FEATURES, louder
from fastspeech.voice import VoiceFile
from fastspeech.voice.architectures import SOURCE_FILTER

CONTROLS = {
    "pace": "A factor from 0.25 to 4: 1 changes nothing, and 2 is twice as fast.",
    "pitch": "Semitones to add: 0 changes nothing.",
    "pitch_range": "A factor on the pitch's movement: 1 changes nothing, 0 is flat.",
    "energy": "Decibels to add: 0 changes nothing.",
}


def least_frames(voice: VoiceFile) -> np.ndarray:
    """`[symbols]`: a pause may vanish, and a sound may not."""
    return np.array([symbol not in PAUSES for symbol in voice.symbols], np.int64)


class _Network(nn.Module):
    """A voice's model, with its controls in the user's units."""

    def __init__(self, voice: VoiceFile) -> None:
        super().__init__()
        self.model = voice.load_model()
        self.least = torch.from_numpy(least_frames(voice))
        self.semitones = torch.tensor([float(own.pitch_deviation) for own in voice.speakers])

    def forward(
        self,
        phones: Tensor,
        speaker: Tensor,
        pace: Tensor,
        pitch: Tensor,
        pitch_range: Tensor,
        energy: Tensor,
    ) -> tuple[Tensor, ...]:
        # The model reads pitch as a standard score for its speaker.
        pitch = pitch / self.semitones[speaker]
        controls = Controls(torch.ones(1), pitch, pitch_range, energy=torch.zeros(1))
        said = self.model.sentence(phones, speaker, self.least[phones[:, 0]], pace, controls)
        cuts = said.encoded, said.frame_phones
        if isinstance(self.model, SourceFilterFastSpeech):
            audio = self.model.renderer(louder(said.frames, energy))
            return said.durations, self.model.renderer.mel(audio).T, audio, *cuts
        # As `rendering.amplified`, whose `if` a trace would settle once and for all.
        amplified = (said.frames + energy * MEL_PER_DECIBEL).clamp(min=SILENT_MEL)
        return said.durations, torch.where(energy == 0, said.frames, amplified).T, *cuts


def build_graph(voice: VoiceFile) -> onnx.ModelProto:
    about = "Each phone's symbol, stress and place: indices into the metadata's lists of them."
    sound = int(least_frames(voice).argmax())  # so that the example has frames
    inputs = {
        Port("phones", ("phones", 3), about): torch.tensor([[sound, 0, 0]] * 7),
        Port("speaker", (1,), "An index into the metadata's speakers."): torch.tensor([0]),
        **{Port(name, (1,), text): torch.ones(1) for name, text in CONTROLS.items()},
    }
    outputs = [
        Port("durations", ("phones",), "The frames that each phone lasts."),
        Port("mel", (voice.mel.bands, "frames"), "The log-mel."),
    ]
    channels = voice.model.width
    if voice.architecture == SOURCE_FILTER:
        outputs.append(Port("audio", ("samples",), "The waveform, at the mel's sample rate."))
        channels += FEATURES + 1
    cuts = [Port("encoded", ("phones", channels)), Port("frame_phones", ("frames",))]
    return trace(_Network(voice), inputs, outputs, cuts)
