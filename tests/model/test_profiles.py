from dataclasses import replace

import numpy as np
import pytest
import torch

from fastspeech.alignment import network
from fastspeech.audio.features.envelope import ENVELOPE_POINTS
from fastspeech.corpus.cache.prepared import FEATURES
from fastspeech.model.batch import Batch
from fastspeech.model.loading import load_model
from fastspeech.model.profiles import (
    COLUMNS,
    PROFILE_POINTS,
    ROWS,
    profile_of,
    sound_totals,
    speech_mean,
)
from fastspeech.preparation import prepare

from .test_fastspeech import example


@pytest.fixture(scope="module")
def clips(data):
    """The mel and the features of each clip."""
    corpus = prepare(data)
    return [
        (corpus.mel(clip), corpus.array(FEATURES, clip).values.astype(np.float32))
        for clip in corpus.clips
    ]


def test_each_frame_is_counted_once(clips):
    mel, features = clips[0]
    totals = sound_totals(mel, features).sum(axis=0)
    np.testing.assert_allclose(totals, [len(mel), *features.sum(axis=0)], rtol=1e-4, atol=0.01)


def test_totals_hold_no_order_of_frames_and_add_up(clips, monkeypatch):
    """The network hears each frame in its context, so here its scores stay with their frames."""
    mel, features = clips[0]
    whole, mel = sound_totals(mel, features), mel.astype(np.float32)
    scores = network.state_scores(network.inputs(mel, network.timbre(mel)))

    def totals(frames):
        monkeypatch.setattr(network, "state_scores", lambda _: scores[frames])
        return sound_totals(mel[frames], features[frames])

    order = np.random.default_rng(0).permutation(len(mel))
    np.testing.assert_allclose(profile_of(totals(order)), profile_of(whole), atol=1e-3)
    np.testing.assert_allclose(totals(order[:99]) + totals(order[99:]), whole, rtol=1e-3, atol=0.01)


def test_clips_give_one_profile_whether_added_or_joined_in_any_order(clips):
    added = profile_of(sum(sound_totals(*clip) for clip in clips))
    joined = profile_of(sound_totals(*map(np.concatenate, zip(*clips[::-1], strict=True))))
    assert added.shape == (ROWS, COLUMNS) and added[0, 0] == 1
    assert np.corrcoef(added[1:, 1:].ravel(), joined[1:, 1:].ravel())[0, 1] > 0.98


def test_a_filter_moves_only_the_average_and_the_top_band_moves_nothing(clips):
    mel, features = clips[0]
    profile, change = profile_of(sound_totals(mel, features)), np.zeros(features.shape[1])
    change[PROFILE_POINTS:ENVELOPE_POINTS] = -5
    np.testing.assert_allclose(profile_of(sound_totals(mel, features + change)), profile, atol=1e-3)
    change[:PROFILE_POINTS] = np.linspace(-1, 1, PROFILE_POINTS)
    moved = profile_of(sound_totals(mel, features + change)) - profile
    np.testing.assert_allclose(moved[0, 1:][:PROFILE_POINTS], change[:PROFILE_POINTS], atol=1e-3)
    np.testing.assert_allclose(moved[1:], 0, atol=1e-3)


def test_a_sound_that_is_unheard_is_the_average_and_a_whisper_counts_for_nothing(clips):
    mel, features = clips[0]
    totals = sound_totals(mel, features)
    totals[7] = 0
    assert not profile_of(totals)[8].any()
    nothing = sound_totals(mel, np.column_stack([features[:, :-1], np.full(len(mel), np.nan)]))
    assert not nothing.any() and not speech_mean(nothing).any()


def test_a_clip_reads_its_own_reference_and_with_zeros_its_speakers_row(
    make_random_voice, tiny_model
):
    model = load_model(make_random_voice(replace(tiny_model, profiles=True))).eval()
    first, second = example(5), example(8)
    reference = np.random.default_rng(0).uniform(0.1, 1, (ROWS, COLUMNS)).astype(np.float32)

    def outputs(*references):
        examples = zip((first, second), references, strict=True)
        batch = Batch.of([replace(each, reference=own) for each, own in examples])
        return batch.frames.packing.unpack(model(batch)[1])

    plain, mixed = outputs(None, None), outputs(0 * reference, reference)
    torch.testing.assert_close(mixed[0], plain[0])
    assert not torch.allclose(mixed[1], plain[1], atol=0.01)
    model.speakers.embedding.weight.data[second.speaker] += 1
    model.speakers.profile[second.speaker] += 1
    torch.testing.assert_close(outputs(0 * reference, reference)[1], mixed[1])
