from dataclasses import replace

import pytest

from fastspeech.voice import VoiceInfo


@pytest.fixture(scope="package")
def random_voice(make_random_voice, mel_model):
    """A mel head, whose outputs can be compared tightly, with attention."""
    voice = make_random_voice(mel_model)
    # Durations from under a frame to about ten, so that some are held at their minimum.
    voice.weights["variance_adaptor.duration.out.weight"] *= 2
    voice.weights["variance_adaptor.duration.out.bias"].fill(1.0)
    return replace(voice, info=VoiceInfo('Zoë "Z"', None, "CC0-1.0", ("Read by Kim.",)))
