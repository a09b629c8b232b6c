"""A head that the package has never seen needs only its class and its two names."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from fastspeech import Voice
from fastspeech.common.arrays import Array
from fastspeech.config import DataConfig
from fastspeech.errors import ConfigError
from fastspeech.export.onnx_file import write_onnx
from fastspeech.export.piper import write_piper
from fastspeech.model.heads import HEADS, Head
from fastspeech.model.losses import Losses, Spectra, masked_mean
from fastspeech.preparation import extraction
from fastspeech.training import train
from fastspeech.vocoders.source_filter import Renderer
from fastspeech.voice import VoiceFile
from fastspeech.voice.architectures import ARCHITECTURES


class HumHead(Head):
    """A frame is one number, its log level, and sounds as a hum."""

    targets = ("level",)
    stats_channels = 1

    def __init__(self, width, settings, filterbank):
        super().__init__(width, settings, filterbank)
        self.projection = torch.nn.Linear(width, 1)
        self._mel = Renderer(settings, filterbank).mel

    def renderer(self, frames):
        return (frames.exp() * (torch.arange(self.settings.hop) % 64 / 32 - 1)).flatten()

    def forward(self, decoded):
        return self.projection(decoded)

    def losses(self, raw, stats, batch, count):
        spectra = Spectra(self.frames(raw, stats), batch.targets["level"])
        errors = (spectra.predicted - spectra.true).abs()[:, 0]
        loss = masked_mean(errors, batch.frames.packing.mask, count)
        return Losses(loss, {"level": loss}), spectra

    def as_targets(self, raw, stats):
        return {"level": self.frames(raw, stats)}

    def amplify(self, frames, decibels):
        return frames + decibels * np.log(10) / 20

    def silence(self, frames, mask):
        return frames.masked_fill(mask[:, None], -12)

    def mel(self, frames, audio):
        return self._mel(audio)


def test_every_head_has_an_architecture():
    assert HEADS.keys() == ARCHITECTURES.keys()


def test_an_unknown_head_is_refused_before_any_work(configure, tiny_model, tmp_path):
    with pytest.raises(
        ConfigError, match=r"hum is not known\. Choose from: auto, source_filter, mel"
    ):
        train(configure(tmp_path / "run", model=replace(tiny_model, output="hum")))
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_it_trains_resumes_is_fine_tuned_speaks_and_exports(
    configure, corpus, tiny_model, tmp_path, monkeypatch
):
    def with_level(*given, measure=extraction.measure_clip):
        features = measure(*given)
        level = features.arrays["mel"].values.mean(axis=1, keepdims=True)
        features.arrays["level"] = Array("frame", level)
        return features

    monkeypatch.setattr(extraction, "measure_clip", with_level)
    monkeypatch.setitem(HEADS, "hum", HumHead)
    monkeypatch.setitem(ARCHITECTURES, "hum", "fastspeech-hum")
    keys = {"data": DataConfig(path=corpus, cache_dir=tmp_path / "cache")}
    schedule, lines = {"detail_weight": 0, "log_every": 1}, []
    for stop in ({"max_minutes": 0}, {}):
        model = replace(tiny_model, output="hum")
        train(
            configure(tmp_path / "run", schedule | stop, model=model, **keys),
            on_metrics=lines.append,
        )
    assert lines[-1]["level_loss"] < lines[0]["level_loss"]

    rows = [row.split("|") for row in (corpus / "metadata.csv").read_text().splitlines()]
    (corpus / "metadata.csv").write_text("".join(f"{row[0]}|ann|{row[1]}\n" for row in rows))
    train(configure(tmp_path / "tuned", schedule, model=None, init_from=tmp_path / "run", **keys))
    stored = VoiceFile.load(tmp_path / "tuned")
    voice, text = Voice(stored), 'We go, <break time="1s"/> home.'
    assert (stored.architecture, voice.speakers) == ("fastspeech-hum", ["ann", "default"])
    speech = voice.speak(text)
    np.testing.assert_allclose(voice.speak(text, energy=-20).audio, speech.audio / 10, atol=1e-5)
    np.testing.assert_array_equal(voice.render(voice.plan(text)).audio, speech.audio)
    write_onnx(stored, tmp_path / "a.onnx")  # each export compares its graph with the voice
    write_piper(stored, tmp_path / "b.onnx")
