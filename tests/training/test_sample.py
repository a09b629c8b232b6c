import logging
import sys
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from fastspeech import Voice
from fastspeech.audio.encoding import SYNTHETIC_COMMENT
from fastspeech.corpus.holding_out import held_out
from fastspeech.preparation import prepare
from fastspeech.training import sample, train
from fastspeech.voice import VoiceFile


def test_the_sample_is_the_voice_saying_a_held_out_text(run, data):
    corpus = prepare(data)
    [clip] = held_out(corpus)
    speech = Voice.load(run, device="cpu").speak(corpus.sources[clip.id].text)
    with soundfile.SoundFile(run / "sample.wav") as file:
        assert (file.samplerate, file.comment) == (speech.sample_rate, SYNTHETIC_COMMENT)
        audio = file.read()
    assert len(audio) == pytest.approx(len(speech.audio), rel=0.1)
    assert audio.std() == pytest.approx(speech.audio.std(), rel=0.2)


@pytest.mark.parametrize("trained", ["run", "mel_run"])
def test_it_needs_no_text_or_audio_library(trained, request, data, tmp_path, monkeypatch, caplog):
    VoiceFile.load(request.getfixturevalue(trained)).save(tmp_path / "voice.safetensors")
    corpus = prepare(data)
    for name in ("av", "soundfile", "soxr", "espeakng_loader", "num2words"):
        monkeypatch.setitem(sys.modules, name, None)
    with caplog.at_level(logging.INFO, "fastspeech"):
        sample.write_sample(tmp_path, corpus)
    words = " ".join(held_out(corpus)[0].words)
    assert caplog.messages[-1] == f'Listen to {tmp_path / "sample.wav"}, which says: "{words}"'
    assert np.abs(soundfile.read(tmp_path / "sample.wav")[0]).max() > 0.01


def test_a_long_clip_ends_at_a_pause(run, data, monkeypatch):
    corpus, voice = prepare(data), VoiceFile.load(run)
    corpus.clips = [next(clip for clip in corpus.clips if "," in corpus.sources[clip.id].text)]
    whole, _ = sample._choose_text(corpus, voice)
    monkeypatch.setattr(sample, "_SECONDS", 0.3)
    cut, words = sample._choose_text(corpus, voice)
    assert words == corpus.sources[corpus.clips[0].id].text.partition(",")[0]
    assert len(cut.tokens) < len(whole.tokens) and voice.symbols[cut.tokens[-1, 0]] == ","


@pytest.mark.slow
def test_a_finished_run_replaces_its_own_sample_and_never_the_users(configure, tmp_path, caplog):
    path = tmp_path / "sample.wav"
    assert not train(configure(tmp_path, {"max_steps": 2, "max_minutes": 0})).finished
    assert not path.exists()
    train(configure(tmp_path, {"max_steps": 2}))
    first = path.read_bytes()
    train(configure(tmp_path, {"max_steps": 4}))
    assert path.read_bytes() != first
    path.write_bytes(b"mine")
    assert train(configure(tmp_path, {"max_steps": 5})).finished
    assert path.read_bytes() == b"mine" and "No sample was written: This would" in caplog.text


def test_a_voice_that_cannot_speak_gets_a_warning(run, data, tmp_path, caplog):
    voice = VoiceFile.load(run)
    weights = {name: np.nan * weight for name, weight in voice.weights.items()}
    replace(voice, weights=weights).save(tmp_path / "voice.safetensors")
    sample.write_sample(tmp_path, prepare(data))
    assert "No sample was written" in caplog.text and not (tmp_path / "sample.wav").exists()


@pytest.mark.slow
def test_only_the_first_process_writes_it(runs, tmp_path):
    before = (
        "import os, fastspeech.training.run as run\n"
        "if rank: run.write_sample = lambda *_: os._exit(9)"
    )
    keys = "train.max_steps=2", "voice.name=Ann"
    job = runs.start(tmp_path / "run", *keys, processes=2, before=before).finish()
    assert job.log.count("Listen to") == 1 and (job.run_dir / "sample.wav").exists()
    assert VoiceFile.load(job.run_dir).unnamed_speaker == "Ann"
