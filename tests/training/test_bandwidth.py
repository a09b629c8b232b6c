"""Speakers recorded at a lower sample rate teach nothing about the band that they lack."""

import copy
from dataclasses import replace

import numpy as np
import pytest

from fastspeech.audio.features.envelope import (
    APERIODICITY_POINTS,
    ENVELOPE_POINTS,
    point_frequencies,
)
from fastspeech.common.arrays import Array
from fastspeech.corpus.cache.prepared import FEATURES
from fastspeech.model.batch import Batch
from fastspeech.model.initialisation import new_voice
from fastspeech.model.loading import load_model
from fastspeech.preparation import prepare
from fastspeech.training.dataset import Dataset


@pytest.mark.parametrize(
    ("hertz", "expected"),
    [
        ({"a": [11_000, 9000], "b": [8000, 7000]}, [1, 1, 0.69, 0.69]),
        ({"a": [None], "b": [10_000], "c": [4000]}, [1, 1, 0.345]),
        ({"a": [8000], "b": [7900]}, [1, 1]),
    ],
    ids=["by each speaker's widest", "not measured", "all narrow"],
)
def test_only_speakers_narrower_than_the_rest_are_masked(data, tiny_model, hertz, expected):
    corpus = copy.copy(prepare(data))
    pairs = [(speaker, each) for speaker, own in hertz.items() for each in own]
    corpus.clips = [
        replace(clip, speaker=speaker, bandwidth=each)
        for clip, (speaker, each) in zip(corpus.clips, pairs, strict=False)
    ]
    batch = Dataset(corpus, corpus.clips, new_voice(corpus, tiny_model)).batch(range(len(pairs)))
    np.testing.assert_allclose(batch.bandwidths[: len(pairs)], expected, atol=0.005)


def test_the_losses_ignore_what_lies_above_a_clips_own_bandwidth(data, tiny_model):
    corpus = prepare(data)
    voice = new_voice(corpus, tiny_model)
    model, dataset = load_model(voice).eval(), Dataset(corpus, corpus.clips, voice)
    examples = [replace(dataset.example(0), bandwidth=0.5), dataset.example(1)]
    shares = [point_frequencies(n, voice.mel) for n in (ENVELOPE_POINTS, APERIODICITY_POINTS)]
    above, below = (np.flatnonzero(f(np.concatenate(shares), 0.5)) for f in (np.greater, np.less))

    def losses(clip, channels):
        values, changed = np.array(examples[clip].targets[FEATURES].values), [*examples]
        values[:, channels] += 3
        changed[clip] = replace(changed[clip], targets={FEATURES: Array("frame", values)})
        terms = model.losses(Batch.of(changed))[0].terms
        return np.array([terms[name].item() for name in ("envelope", "aperiodicity")])

    plain = losses(0, [])
    np.testing.assert_allclose(losses(0, above), plain, rtol=1e-6)
    assert (abs(losses(0, below) - plain) > 0.01).all()
    assert (abs(losses(1, above) - plain) > 0.01).all()
