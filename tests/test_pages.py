import base64
import io

import numpy as np
import pytest
from PIL import Image

from fastspeech.audio import read_recording
from fastspeech.pages import audio_url, spectrogram_url


@pytest.mark.parametrize("rate", [22_050, 20_000])  # MP3 does not have the second
def test_a_report_can_play_audio_of_any_sample_rate(rate, tmp_path):
    tone = 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)
    kind, _, data = audio_url(tone, rate).partition(";base64,")
    (path := tmp_path / "tone.mp3").write_bytes(base64.b64decode(data))
    heard = read_recording(path, rate).samples
    assert kind == "data:audio/mpeg" and len(heard) == pytest.approx(rate, rel=0.01)
    assert np.abs(np.fft.rfft(heard, rate)).argmax() == 440


def test_a_spectrogram_has_its_low_bands_at_the_bottom_and_is_bright_where_loud():
    mel = np.full((64, 80), -11.5, np.float16)
    mel[:32, :40] = 2
    data = base64.b64decode(spectrogram_url(mel).removeprefix("data:image/jpeg;base64,"))
    bright = np.array(Image.open(io.BytesIO(data)).convert("L")) > 128
    np.testing.assert_array_equal(bright, mel.T[::-1] > 0)
