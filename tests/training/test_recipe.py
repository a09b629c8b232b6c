"""The recipe for small corpora: Muon, shuffled words, the detail loss and averaging."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from fastspeech.common.arrays import Array
from fastspeech.engine.optim.muon import MuonAdamW, orthogonalised
from fastspeech.errors import TrainingError
from fastspeech.training import train, validation
from fastspeech.training.augmentation import shuffle_words
from fastspeech.training.losses import acoustic_losses
from fastspeech.voice import VoiceFile

from ..helpers import read_metrics


@pytest.mark.parametrize("rank", [2, 32])
def test_orthogonalising_matches_newton_schulz_on_the_singular_values(rank):
    x = torch.randn(3, 32, rank) @ torch.randn(3, rank, 96)
    left, values, right = torch.linalg.svd(x.double(), full_matrices=False)
    values = values / values.norm(dim=1, keepdim=True)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    expected = left * values[:, None] @ right
    assert (orthogonalised(x) - expected).norm() < 0.01 * expected.norm()


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="needs torch 2.9")
@pytest.mark.parametrize("shape", [(16, 40), (40, 16)])
def test_muon_follows_torchs(shape):
    start = torch.randn(shape)
    ours, theirs = (start.clone().requires_grad_() for _ in range(2))
    settings = {"lr": 0.01, "weight_decay": 0.1}
    mine = MuonAdamW([{"params": [ours], "muon": True}], **settings)
    peer = torch.optim.Muon([theirs], adjust_lr_fn="match_rms_adamw", **settings)
    for _ in range(4):
        ours.grad = torch.randn(shape)
        theirs.grad = ours.grad.clone()
        mine.step()
        peer.step()
    assert (ours - theirs).norm() < 0.05 * (theirs - start).norm()  # torch's works in bf16


def test_a_run_keeps_its_optimizer(configure, tmp_path):
    train(configure(tmp_path, {"max_minutes": 0, "optimizer": "adamw"}))
    with pytest.raises(TrainingError, match=r"train\.optimizer=adamw, not muon"):
        train(configure(tmp_path, {"optimizer": "muon"}))
    assert train(configure(tmp_path, {"max_steps": 2})).finished


def test_shuffled_words_keep_their_phones_and_frames(make_setting):
    data, moved = make_setting().task().data, 0
    for seed in range(24):
        clip = data.example(seed % 11)
        numbers = np.arange(len(clip.tokens))
        targets = {"phone": Array("frame", numbers.repeat(clip.durations))}
        result = shuffle_words(
            replace(clip, prosody=numbers, targets=targets), np.random.default_rng(seed)
        )
        order = result.prosody
        assert sorted(order) == list(numbers) and (order[0], order[-1]) == (0, numbers[-1])
        assert np.array_equal(result.tokens, clip.tokens[order])
        assert np.array_equal(result.targets["phone"].values, order.repeat(result.durations))
        assert (result.tokens[1:, 2][np.diff(order) != 1] % 2 == 1).all()  # only where a word opens
        moved += not np.array_equal(order, numbers)
    assert moved >= 6


def test_the_detail_loss_minds_ripples_but_not_levels_or_neighbours(make_setting, mel_model):
    task = make_setting(mel_model).task()
    model, batch = task.acoustic.eval().requires_grad_(False), task.data.batch([0, 1])
    predicted = model.losses(batch)[1].predicted

    def detail(residuals):
        changed = replace(batch, targets={"mel": predicted + residuals})
        return float(acoustic_losses(model, changed, 2.0)[0].total - model.losses(changed)[0].total)

    assert detail(5.0 * batch.frames.packing.clip[:, None]) == pytest.approx(0, abs=1e-4)
    assert detail(0.25 * (torch.arange(80) % 2)) == pytest.approx(2 * 0.25, rel=0.01)
    assert detail(0.1 * batch.frames.packing.position[:, None]) == pytest.approx(2 * 0.2, rel=0.02)


def test_the_voice_is_an_average_of_recent_weights(configure, tmp_path, after_each_step):
    seen, name = [], "head.projection.weight"
    after_each_step(lambda trainer: seen.append(trainer.weights.state_dict()[name].clone()))
    train(configure(tmp_path, {"max_steps": 4, "averaging": 0.5}))
    expected = (seen[0] + seen[1]) / 8 + seen[2] / 4 + seen[3] / 2
    torch.testing.assert_close(VoiceFile.load(tmp_path).weights[name], expected.numpy())


@pytest.mark.slow
def test_a_run_can_log_its_word_error_rate_and_opinion_score(configure, tmp_path, monkeypatch):
    class HearsHalf:
        def __init__(self, language):
            assert language == "en-us"

        def hear(self, audio, sample_rate):
            return "the kettle"

    monkeypatch.setattr(validation, "Listener", HearsHalf)
    monkeypatch.setattr(validation, "MosPredictor", lambda: SimpleNamespace(score=lambda *_: 3.5))
    (tmp_path / "lines.txt").write_text("The kettle was boiling.\n")
    schedule = {"max_steps": 4, "checkpoint_every": 2, "wer_sentences": tmp_path / "lines.txt"}
    schedule["mos_sentences"] = schedule["wer_sentences"]
    train(configure(tmp_path / "run", schedule))
    assert [line.get("wer") for line in read_metrics(tmp_path / "run")] == [None, 0.5, None, 0.5]
    assert [line.get("mos") for line in read_metrics(tmp_path / "run")] == [None, 3.5, None, 3.5]
    (tmp_path / "lines.txt").write_text("...\n")
    assert train(configure(tmp_path / "wordless", schedule)).finished


@pytest.mark.parametrize("deviation", [0, 0.3])
def test_noise_reaches_the_energy_alone(make_setting, tiny_model, deviation):
    task = make_setting(tiny_model, shuffle_words=0, energy_noise=deviation).task()
    items = [*range(8)]
    noisy, clean = task.batch(items, np.random.default_rng(0), [items]), task.data.batch(items)
    pitch, energy = (noisy.prosody - clean.prosody)[clean.phones.mask].unbind(1)
    assert not pitch.any()
    assert float(energy.std()) == pytest.approx(deviation, rel=0.15)


@pytest.mark.parametrize("freeze", [None, False])
def test_fine_tuning_on_little_speech_leaves_the_sampler_alone(configure, run, tmp_path, freeze):
    train(configure(tmp_path, {"max_steps": 4, "freeze_sampler": freeze}, init_from=run))
    old, new = (VoiceFile.load(path).weights for path in (run, tmp_path))
    moved = {name for name in old if not np.allclose(old[name], new[name], rtol=0, atol=1e-6)}
    assert "head.projection.weight" in moved
    assert any(".sampler." in name for name in moved) == (freeze is False)
