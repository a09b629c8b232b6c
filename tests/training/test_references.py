"""Learning to clone, from profiles of a speaker's other clips."""

from dataclasses import replace

import numpy as np
import pytest

from fastspeech.model import initialisation
from fastspeech.model.batch import Example
from fastspeech.preparation import prepare
from fastspeech.training import references, train
from fastspeech.training.references import MIN_SPEAKERS, References, learns_to_clone
from fastspeech.voice import VoiceFile

from ..helpers import assert_same_voice

BLANK = Example(np.zeros((1, 3)), 0, np.ones(1), np.zeros((1, 2)), {})


@pytest.fixture
def drawn(data, monkeypatch):
    """Draw references for one of some clips, and give each as the number of uses of every clip."""
    corpus = prepare(data)
    monkeypatch.setattr(references, "profile_of", lambda totals: totals)

    def draw(speakers, index, seconds=5.0):
        clips = [
            replace(corpus.clips[0], id=str(number), speaker=speaker, seconds=seconds)
            for number, speaker in enumerate(speakers)
        ]
        monkeypatch.setattr(
            initialisation, "totals_of", lambda _, clip: np.eye(len(clips))[int(clip.id)]
        )
        source, random = References(corpus, clips), np.random.default_rng(0)
        found = [source.give(index, BLANK, random).reference for _ in range(300)]
        return np.array([each for each in found if each.any()])

    return draw


def test_a_reference_is_of_the_speakers_other_clips_alone(drawn):
    uses = drawn("abababab", 2)
    assert np.flatnonzero(uses.any(axis=0)).tolist() == [0, 4, 6] and uses.max() == 1


def test_references_last_from_one_clip_to_about_a_minute(drawn):
    seconds = 5 * drawn("a" * 40, 0).sum(axis=1)
    assert seconds.min() == 5 and 50 <= seconds.max() <= 60


def test_a_speakers_only_clip_and_a_replayed_example_have_no_reference(drawn):
    assert not len(drawn("aab", 2)) and not len(drawn("aaa", 3))


def test_a_speaker_with_more_speech_is_a_clone_less_often(drawn):
    assert len(drawn("aa", 0)) > 290
    assert len(drawn("aa", 0, seconds=900.0)) == pytest.approx(150, abs=30)


def test_cloning_needs_profiles_an_envelope_and_many_speakers(make_random_voice, tiny_model):
    voice = make_random_voice(tiny_model)

    def learns(speakers, **settings):
        model = replace(tiny_model, **settings)
        return learns_to_clone(replace(voice, model=model, speakers=voice.speakers[:1] * speakers))

    assert learns(MIN_SPEAKERS, profiles=True)
    assert not learns(MIN_SPEAKERS - 1, profiles=True)
    assert not learns(MIN_SPEAKERS, profiles=False)
    assert not learns(MIN_SPEAKERS, profiles=True, output="mel")


@pytest.mark.slow
def test_a_run_on_many_speakers_learns_from_references_and_resumes_exactly(
    configure, many_speakers, tiny_model, tmp_path, before_each_step
):
    model, given = replace(tiny_model, profiles=True), []
    config = configure(tmp_path / "whole", {"max_steps": 4}, data=many_speakers, model=model)
    before_each_step(lambda _, batches: given.append(batches[0].references))
    train(config)
    assert len(given) == 4 and all(each.any() for each in given)
    broken = replace(config, run_dir=tmp_path / "broken")
    assert not train(replace(broken, train=replace(config.train, max_minutes=0))).finished
    assert train(broken).finished
    assert_same_voice(config.run_dir, broken.run_dir)
    assert VoiceFile.load(broken.run_dir).can_clone
