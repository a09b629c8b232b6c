"""The noise of a take, the ending that is held, and the sampler."""

import numpy as np
import pytest
import torch
from scipy import stats

from fastspeech.config.synthesis import MAX_SEED
from fastspeech.model import melody
from fastspeech.model.interface import Sentence, Speaker, SpeakerStats
from fastspeech.model.melody import glide_for, noise_for, with_ending
from fastspeech.model.sampler import ProsodySampler
from fastspeech.ops import Packing
from fastspeech.text.intonation import Label

DEVIATION = 2.0  # semitones
NUCLEUS, LAST = 5, 7  # of the nine phones of `ending`


def noise(symbols, seed):
    tokens = torch.stack([symbols, 0 * symbols, 0 * symbols], dim=1)
    return noise_for(Sentence(tokens, None, None, None, seed=torch.tensor([seed]))).numpy()


@pytest.mark.parametrize("over", ["seeds", "high seeds", "texts"])
def test_the_noise_is_normal_and_independent(over):
    texts = torch.randint(60, (1000, 40))
    takes = np.stack(
        [
            noise(texts[n if over == "texts" else 0], seed)
            for n in range(len(texts))
            for seed in [{"seeds": n, "high seeds": MAX_SEED - n, "texts": 0}[over]]
        ]
    ).reshape(len(texts), -1)
    assert stats.kstest(takes.ravel(), "norm").statistic < 0.01
    assert np.abs(takes.mean(axis=0)).max() < 0.15 and np.abs(takes.std(axis=0) - 1).max() < 0.12
    between_values = np.corrcoef(takes.T) - np.eye(takes.shape[1])
    assert np.abs(between_values).max() < 0.16
    assert abs(np.corrcoef(takes[:-1].ravel(), takes[1:].ravel())[0, 1]) < 0.02


def test_the_noise_follows_from_the_symbols_and_the_seed_alone():
    symbols = torch.arange(30)
    first = noise(symbols, 7)
    torch.manual_seed(5)
    assert (noise(symbols, 7) == first).all()
    assert (noise(symbols, 8) != first).mean() > 0.9
    assert (noise(symbols.flip(0), 7) != first).mean() > 0.9


def sentence_with(label, nucleus):
    tokens, labels = torch.zeros(9, 3, dtype=torch.long), torch.zeros(9, dtype=torch.long)
    tokens[[2, nucleus], 1], labels[-1] = 1, label
    speaker = Speaker(None, SpeakerStats(None, torch.tensor([[90.0]]), torch.tensor([[DEVIATION]])))
    return Sentence(tokens, torch.tensor([0, *[1] * 7, 0]), speaker, None, labels=labels)


def ending(semitones, label, nucleus=NUCLEUS):
    """Return the semitones of seven sounds between pauses, held to an ending."""
    sentence = sentence_with(label, nucleus)
    return DEVIATION * with_ending(semitones / DEVIATION, torch.full((9,), 5.0), sentence)


def test_a_level_sentence_is_held_to_its_ending_from_the_last_stressed_vowel():
    level = torch.ones(9)
    rise, fall = (ending(level, label) - level for label in (Label.RISE, Label.FALL))
    assert not rise[:NUCLEUS].any() and not fall[: NUCLEUS + 1].any()
    assert rise[-1].item() == pytest.approx(melody._RISE_SEMITONES)
    assert fall[-1].item() == pytest.approx(-melody._FALL_SEMITONES)
    assert (rise[NUCLEUS : LAST + 1].diff() > 0).all()
    assert (fall[NUCLEUS : LAST + 1].diff() < 0).all()
    assert ending(level, Label.NONE).equal(level)


def test_an_ending_is_clear_of_a_median_that_lies_far_from_the_mean():
    skewed = torch.tensor([0.0, -20, 9, 9, 9, 0, 0, 0, 0])
    assert ending(skewed, Label.RISE)[LAST] > 9 + 2 and ending(-skewed, Label.FALL)[LAST] < -9


@pytest.mark.parametrize("label", [Label.RISE, Label.FALL])
def test_only_a_rise_glides_and_from_its_last_stressed_vowel(label):
    glide = glide_for(torch.full((9,), 5.0), sentence_with(label, NUCLEUS))
    assert not glide[:NUCLEUS].any()
    assert (glide[NUCLEUS - 1 : LAST + 1].diff() > 0).all() == glide.any() == (label == Label.RISE)


def test_a_stressed_vowel_that_ends_the_sentence_carries_its_ending():
    level = torch.ones(9)
    rise, fall = (ending(level, label, LAST) - level for label in (Label.RISE, Label.FALL))
    assert not rise[:LAST].any() and not fall[:LAST].any()
    assert rise[LAST] > 2 and fall[LAST] < -0.5


@pytest.mark.parametrize(("label", "sign"), [(Label.RISE, 1), (Label.FALL, -1)])
def test_pitch_that_goes_far_enough_is_left(label, sign):
    pitch = sign * 30.0 * (torch.arange(9) >= NUCLEUS)
    assert ending(pitch, label).equal(pitch)


@pytest.mark.slow
def test_the_sampler_learns_a_known_distribution(tiny_model):
    """In one context a pitch is narrow and high. In the other it is wide, and energy follows it."""
    sampler, phones = ProsodySampler(tiny_model), Packing.of([4] * 100)
    is_wide, real = (phones.clip % 2 == 1)[:, None], phones.mask.flatten() > 0
    encoded = (2.0 * is_wide - 1).expand(-1, tiny_model.width).contiguous()
    rows, steps = len(encoded), 400
    optimizer = torch.optim.Adam(sampler.parameters(), 0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in range(steps):
        duration, pitch, energy = torch.randn(3, rows, 1)
        pitch = torch.where(is_wide, 1.3 * pitch, 1 + 0.5 * pitch)
        energy = torch.where(is_wide, 0.8 * pitch / 1.3 + 0.6 * energy, energy)
        departures = torch.cat([duration, pitch, energy], dim=1) * sampler.spreads
        time = torch.rand(len(phones.starts) + 1, 1)[phones.clip]
        errors = sampler.errors(encoded, phones, departures, torch.randn(rows, 3), time)
        optimizer.zero_grad()
        errors[real].mean().backward()
        optimizer.step()
        schedule.step()

    with torch.no_grad():
        drawn = torch.stack([sampler(encoded, phones, torch.randn(rows, 3)) for _ in range(10)])
    drawn = drawn / sampler.spreads / sampler.shares
    wide, narrow = (drawn[:, real & own[:, 0]].flatten(0, 1).numpy() for own in (is_wide, ~is_wide))
    np.testing.assert_allclose([wide[:, 1].mean(), narrow[:, 1].mean()], [0, 1], atol=0.15)
    np.testing.assert_allclose([wide[:, 1].std(), narrow[:, 1].std()], [1.3, 0.5], rtol=0.15)
    np.testing.assert_allclose(
        [np.corrcoef(each[:, 1:].T)[0, 1] for each in (wide, narrow)], [0.8, 0], atol=0.12
    )
