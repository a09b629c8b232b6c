"""The ONNX export's inputs and outputs, round the model's own `predict` and `render`."""

import json

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from fastspeech.config.synthesis import SynthesisOptions
from fastspeech.export.endings import Endings
from fastspeech.graphs.tracing import Port, set_defaults, trace
from fastspeech.model.inference import decode, predict, vocode
from fastspeech.model.interface import Controls, Prediction, Sentence
from fastspeech.model.loading import load_model
from fastspeech.text import PAUSES
from fastspeech.text.intonation import Label
from fastspeech.voice import VoiceFile

CONTROLS = {
    "pace": "A factor from 0.25 to 4: 1 changes nothing, and 2 is twice as fast.",
    "pitch": "Semitones to add: 0 changes nothing.",
    "pitch_range": "A factor on the pitch's movement: 1 changes nothing, 0 is flat.",
    "energy": "Decibels to add: 0 changes nothing.",
}
DERIVED = -1  # in `labels`: the label that the front end would give
_MELODY_PORTS = (
    Port("temperature", (1,), "Optional. From 0 to 2: 0 gives the mean prosody, with no sampling."),
    Port("seed", (1,), "Optional. Which take, from 0 to 4294967295."),
    Port(
        "labels",
        ("labels",),
        "Optional. An index into the metadata's labels for each phone, or one for all of them. "
        f"{DERIVED} derives the label from the phones.",
    ),
)


def optional_inputs(voice: VoiceFile) -> dict[str, np.ndarray]:
    """Return the default of each optional input, in order. Only a voice with melody has any."""
    if not voice.model.melody:
        return {}
    options = SynthesisOptions()
    return {
        "temperature": np.array([options.temperature], np.float32),
        "seed": np.array([options.seed], np.int64),
        "labels": np.array([DERIVED], np.int64),
    }


def melody_metadata(voice: VoiceFile) -> dict[str, object]:
    """Return the metadata that describes the optional inputs, if the voice has them."""
    if not voice.model.melody:
        return {}
    # Through its shortest text, so that a float32 0.8 is not written as 0.800000011920929.
    defaults = {name: [json.loads(str(value[0]))] for name, value in optional_inputs(voice).items()}
    return {
        "defaults": defaults,
        "labels": [label.name.lower() for label in Label],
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
        self.endings = Endings(voice.symbols, voice.language) if voice.model.melody else None
        # The encoding, the prosody, the speaker's number, the two pitch controls, and any glide.
        self.widths = [voice.model.width, 2, 1, 1, 1] + [1] * bool(voice.model.melody)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Return the graph's outputs and then its cuts, for all of its inputs in their order."""
        phones, speaker, pace, pitch, pitch_range, energy, *melody = inputs
        encoded, durations = self.first_half(phones, speaker, pace, pitch, pitch_range, *melody)
        audio, mel, frame_phones = self.second_half(encoded, durations, energy)
        return durations, mel.T, *([] if audio is None else [audio]), encoded, frame_phones

    def first_half(
        self,
        phones: Tensor,
        speaker: Tensor,
        pace: Tensor,
        pitch: Tensor,
        pitch_range: Tensor,
        *melody: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Return `encoded` and `durations`. `melody` has a value for each optional input."""
        shortest, chosen = self.min_durations[phones[:, 0]], self.model.speakers(speaker)
        sentence = Sentence(phones, shortest, chosen, pace)
        if self.endings is not None:
            temperature, seed, labels = melody
            labels = torch.where(labels == DERIVED, self.endings(phones), labels)
            sentence = sentence._replace(labels=labels, temperature=temperature, seed=seed)
        [predicted] = predict(self.model, [sentence])
        shared = torch.stack([speaker.float(), pitch, pitch_range], dim=1)
        parts = predicted.encoded, predicted.prosody, shared.expand(phones.shape[0], -1)
        glide = () if predicted.glide is None else (predicted.glide[:, None],)
        return torch.cat([*parts, *glide], dim=1), predicted.durations

    def second_half(
        self, encoded: Tensor, durations: Tensor, energy: Tensor
    ) -> tuple[Tensor | None, Tensor, Tensor]:
        """Return the audio, the mel and each frame's phone. No silence is added."""
        hidden, prosody, speaker, pitch, pitch_range, *glide = encoded.split(self.widths, dim=1)
        _, stats, profile = self.model.speakers(speaker[0].long())
        prediction = Prediction(hidden, stats, prosody, durations, None, profile)
        prediction = prediction._replace(glide=glide[0][:, 0] if glide else None)
        controls = Controls(pitch[:, 0], pitch_range[:, 0], energy.expand_as(durations))
        [decoding] = decode(self.model, [prediction], [controls])
        return *vocode(self.model.head, decoding.frames), decoding.decoded_phones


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
    defaults = optional_inputs(voice)
    if defaults:
        inputs |= {port: torch.from_numpy(defaults[port.name]) for port in _MELODY_PORTS}
    outputs = [
        Port("durations", ("phones",), "The frames that each phone lasts."),
        Port("mel", (voice.mel.bands, "frames"), "The log-mel."),
    ]
    if network.model.head.renderer:
        outputs.append(Port("audio", ("samples",), "The waveform, at the mel's sample rate."))
    cuts = [Port("encoded", ("phones", sum(network.widths))), Port("frame_phones", ("frames",))]
    model = trace(network, inputs, outputs, cuts, with_weights=False)
    # Stored as they are named in the voice file, with none folded, so that they can be read back.
    weights = voice.as_file().tensors
    for value in [each for each in model.graph.input if each.name in weights]:
        weight = weights[value.name].astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, value.name))
        model.graph.input.remove(value)
    set_defaults(model, defaults)
    return model
