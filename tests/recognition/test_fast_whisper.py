"""Whisper in CTranslate2, against the same model in torch. It downloads the smallest one."""

import logging

import numpy as np
import pytest
import soundfile

from fastspeech.common import files
from fastspeech.errors import ConfigError
from fastspeech.evaluation import Listener, count_errors
from fastspeech.recognition.fast_whisper import FastWhisper, is_whisper
from fastspeech.segmentation import transcription

from ..helpers import read_metadata

pytestmark = pytest.mark.slow
TINY = "openai/whisper-tiny"


@pytest.fixture(scope="module")
def whisper():
    try:
        assert is_whisper(TINY, "key")
    except ConfigError as error:
        pytest.skip(f"needs {TINY}: {error}")
    return FastWhisper("en-us", TINY, "key")


@pytest.fixture(scope="module")
def clips():
    demo = files.bundled("data/demo")
    rows = read_metadata(demo)[:4]
    sounds = [soundfile.read(demo / "wavs" / f"{row[0]}.ogg", dtype="float32") for row in rows]
    return [samples for samples, _ in sounds], sounds[0][1], " ".join(row[-1] for row in rows)


def test_it_has_torchs_features_and_hears_the_words(whisper, clips):
    sounds, rate, text = clips
    expected = Listener("en-us", TINY)._processor(sounds[0], sampling_rate=16_000).input_features
    np.testing.assert_allclose(whisper._features(sounds[0]), expected, atol=1e-3)
    assert count_errors(text, " ".join(whisper.hear_each(sounds, rate)), "en-us").wer < 0.15


def test_a_clip_with_too_many_tokens_is_heard_in_parts(whisper, clips, monkeypatch):
    sounds, rate, text = clips
    monkeypatch.setattr(whisper, "_max_tokens", 24)
    [heard] = whisper.hear_each([np.concatenate(sounds)], rate)
    assert len(text.split()) > 30 and count_errors(text, heard, "en-us").wer < 0.3


def test_it_is_converted_once_and_torch_stands_in_with_a_notice(whisper, monkeypatch, caplog):
    monkeypatch.setattr(transcription, "has_gpu", lambda: False)
    with caplog.at_level(logging.INFO, "fastspeech"):
        assert isinstance(transcription.load_listener("nl", TINY), FastWhisper)
    assert "Converting" not in caplog.text
    monkeypatch.setattr(transcription, "is_installed", lambda name: name != "ctranslate2")
    assert isinstance(transcription.load_listener("nl", TINY), Listener)
    assert "pip install ctranslate2" in caplog.text
