import numpy as np
import pytest

from fastspeech.corpus.cache.prepared import PHONE_TYPE
from fastspeech.model import labels
from fastspeech.model.labels import measure_labels
from fastspeech.text.intonation import Label
from fastspeech.text.phones import NO_WORD

pytestmark = pytest.mark.filterwarnings("error")


def clip(*pitches, stress=0):
    """Return the records of sounds at these pitches, between pauses. None is a further pause."""
    pause = (0, 0, NO_WORD, 0, np.nan, np.nan)
    rows = [pause if pitch is None else (5, stress, 0, 6, pitch, 20) for pitch in pitches]
    return np.array([pause, *rows, pause], PHONE_TYPE)


def measured(*clips):
    records, starts = np.concatenate(clips), np.cumsum([0, *map(len, clips[:-1])])
    pitch = np.nan_to_num(records["pitch"] - 90) / 3
    return np.split(
        measure_labels(records, np.column_stack([pitch, 0 * pitch]), starts), starts[1:]
    )


@pytest.fixture
def all_kept(monkeypatch):
    monkeypatch.setattr(labels, "_KEPT_SHARE", 1.0)


@pytest.mark.parametrize(
    ("last", "label"),
    [(94, Label.RISE), (86, Label.FALL), (90.5, Label.NONE), (102, Label.NONE)],
    ids=["rise", "fall", "level", "an octave's error"],
)
def test_a_pause_is_labelled_by_the_sound_before_it(all_kept, last, label):
    assert measured(clip(90, 90, 90, last))[0].tolist() == [0] * 5 + [label]


def test_each_phrase_is_measured_against_its_own_clip(all_kept):
    low, high = measured(clip(80, 80, 84, None, 80, 80, 76), clip(100, 100, 100, 96))
    assert low.tolist() == [0, 0, 0, 0, Label.RISE, 0, 0, 0, Label.FALL]
    assert high.tolist() == [0, 0, 0, 0, 0, Label.FALL]


def test_the_stressed_vowel_that_stands_out_is_prominent(all_kept):
    stressed, weak = clip(90, 90, 90, 97, 90, 90, 90, 90, stress=1), clip(90, 99, 90, 90)
    stressed["duration"][4] = 12
    first, second = measured(stressed, weak)
    assert np.flatnonzero(first).tolist() == [4] and first[4] == Label.PROMINENT
    assert not second.any()


@pytest.mark.parametrize("stress", [0, 1])
def test_a_whisper_and_a_single_sound_have_no_labels(all_kept, stress):
    assert not measured(clip(np.nan, np.nan, stress=stress))[0].any()
    assert not measured(clip(90, stress=stress))[0].any()


def test_some_labels_are_left_out_and_always_the_same_ones():
    clips = [clip(90, 90, 90, 94)] * 500
    first, second = (np.stack(measured(*clips))[:, -1] for _ in range(2))
    assert (first == second).all() and set(first) == {Label.NONE, Label.RISE}
    assert (first == Label.RISE).mean() == pytest.approx(labels._KEPT_SHARE, abs=0.06)
