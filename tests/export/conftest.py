import pytest
import torch

from fastspeech.audio import MelSettings
from fastspeech.text import PAUSES
from fastspeech.voice import Speaker, VoiceFile


@pytest.fixture(scope="package")
def random_voice(tiny_model):
    """Three unlike speakers. No weight is zero or one, so none can be left out unnoticed."""
    speakers = tuple(Speaker(name, 90, 2 + i, 20, 9 - i) for i, name in enumerate("abc"))
    symbols, filters, weights = (*PAUSES, *"aeiptks"), torch.ones(80, 513), {}
    voice = VoiceFile(tiny_model, MelSettings(), "en-us", symbols, speakers, filters, weights)
    torch.manual_seed(0)
    for name, weight in voice.new_model().state_dict().items():
        weights[name] = weight + 0.1 * torch.randn_like(weight)
    # Durations from under a frame to about ten, so that some are held at their least.
    weights["duration.out.weight"] *= 2
    weights["duration.out.bias"].fill_(1.0)
    return voice
