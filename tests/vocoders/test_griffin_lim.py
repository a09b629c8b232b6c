import numpy as np
import torch

from fastspeech import audio
from fastspeech.common import files
from fastspeech.vocoders import GriffinLim

SETTINGS = audio.MelSettings()


def test_the_audio_has_the_mel_that_it_was_made_from():
    filters = audio.mel_filterbank(SETTINGS)
    recording = audio.read_recording(
        files.bundled("data/demo") / "wavs/demo-001.ogg", 22_050
    ).samples
    mel = audio.log_mel(audio.magnitudes(recording, SETTINGS), filters)
    vocoder = GriffinLim(SETTINGS, torch.from_numpy(filters))

    result = vocoder(torch.from_numpy(mel))
    assert len(result) == 256 * len(mel)
    assert (
        np.abs(audio.log_mel(audio.magnitudes(result.numpy(), SETTINGS), filters) - mel).mean()
        < 0.15
    )
    assert torch.equal(result, vocoder(torch.from_numpy(mel)))
    assert vocoder(torch.from_numpy(mel[:1])).shape == (256,)
