"""The ONNX export's inputs and outputs, round the model's own `predict` and `render`."""

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from fastspeech.export.graph import Port, trace
from fastspeech.model.inference import predict, render
from fastspeech.model.interface import Controls, Prediction, Rendering, Sentence, SpeakerStats
from fastspeech.model.loading import load_model
from fastspeech.text import PAUSES
from fastspeech.voice import VoiceFile

CONTROLS = {
    "pace": "A factor from 0.25 to 4: 1 changes nothing, and 2 is twice as fast.",
    "pitch": "Semitones to add: 0 changes nothing.",
    "pitch_range": "A factor on the pitch's movement: 1 changes nothing, 0 is flat.",
    "energy": "Decibels to add: 0 changes nothing.",
}


def min_durations(voice: VoiceFile) -> np.ndarray:
    """Return the fewest frames for each symbol: 0 for a pause, and 1 for a sound."""
    return np.array([symbol not in PAUSES for symbol in voice.symbols], np.int64)


class Network(nn.Module):
    """A voice's model, with the inputs and outputs of the exported graph.

    The graph can be cut in two at `encoded`, so all that passes from the first half to the second
    is joined into that one tensor.
    """

    def __init__(self, voice: VoiceFile) -> None:
        super().__init__()
        self.model = load_model(voice).eval()
        self.min_durations = torch.from_numpy(min_durations(voice))
        # The encoding, the prosody, the speaker's three statistics, and the two pitch controls.
        self.widths = [voice.model.width, 2, self.model.head.stats_channels, 1, 1, 1, 1]

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Return the graph's outputs and then its cuts. The last input is `energy`."""
        encoded, durations = self.first_half(*inputs[:-1])
        audio, mel, _, frame_phones, _ = self.second_half(encoded, durations, inputs[-1])
        return durations, mel.T, *([] if audio is None else [audio]), encoded, frame_phones

    def first_half(
        self, phones: Tensor, speaker: Tensor, pace: Tensor, pitch: Tensor, pitch_range: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return `encoded` and `durations`."""
        shortest, chosen = self.min_durations[phones[:, 0]], self.model.speakers(speaker)
        [predicted] = predict(self.model, [Sentence(phones, shortest, chosen, pace)])
        shared = torch.cat([*predicted.stats, pitch[None], pitch_range[None]], dim=1)
        parts = predicted.encoded, predicted.prosody, shared.expand(phones.shape[0], -1)
        return torch.cat(parts, dim=1), predicted.durations

    def second_half(self, encoded: Tensor, durations: Tensor, energy: Tensor) -> Rendering:
        """Render the first half's outputs, with no silence added."""
        hidden, prosody, *stats, pitch, pitch_range = encoded.split(self.widths, dim=1)
        speaker = SpeakerStats(*(rows[:1] for rows in stats))
        prediction = Prediction(hidden, speaker, prosody, durations, silence=None)
        controls = Controls(pitch[:, 0], pitch_range[:, 0], energy.expand_as(durations), breaks={})
        return render(self.model, [prediction], [controls])[0]


def build_graph(voice: VoiceFile) -> onnx.ModelProto:
    """Trace a voice into the graph that docs/export.md describes."""
    network = Network(voice)
    about = "Each phone's symbol, stress and place: indices into the metadata's lists of them."
    sound = int(network.min_durations.argmax())  # so that the example has frames
    inputs = {
        Port("phones", ("phones", 3), about): torch.tensor([[sound, 0, 0]] * 7),
        Port("speaker", (1,), "An index into the metadata's speakers."): torch.tensor([0]),
        **{Port(name, (1,), text): torch.ones(1) for name, text in CONTROLS.items()},
    }
    outputs = [
        Port("durations", ("phones",), "The frames that each phone lasts."),
        Port("mel", (voice.mel.bands, "frames"), "The log-mel."),
    ]
    if network.model.head.renderer:
        outputs.append(Port("audio", ("samples",), "The waveform, at the mel's sample rate."))
    cuts = [Port("encoded", ("phones", sum(network.widths))), Port("frame_phones", ("frames",))]
    return trace(network, inputs, outputs, cuts)
