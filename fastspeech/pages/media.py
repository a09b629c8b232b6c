"""Spectrograms and audio as data URLs, so that a page needs no other file."""

import base64
import io

import numpy as np

from fastspeech.audio.encoding import encode


def spectrogram_url(mel: np.ndarray) -> str:
    """Return a data URL of a `[frames, bands]` log-mel's picture, with a pixel for each value."""
    from fastspeech.audio.plot import mel_image  # a page with no picture need not load Pillow

    mel_image(mel.T).convert("RGB").save(file := io.BytesIO(), "JPEG")
    return _data_url("image/jpeg", file.getvalue())


def audio_url(samples: np.ndarray, sample_rate: int) -> str:
    """Return a data URL of the samples as MP3, which plays in every browser."""
    return _data_url("audio/mpeg", encode([samples], "mp3", sample_rate))


def _data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
