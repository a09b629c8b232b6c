from fastspeech.corpus import MISMATCH_LIMIT, PreparedClip
from fastspeech.corpus.mismatch import mismatch_scores


def clip(speaker, misfit, frames=400):
    return PreparedClip("", speaker, [], 1, misfit, 0, frames, 0, 0)


def test_a_clip_is_judged_against_its_own_speaker_and_by_its_length():
    usual = [clip("clear", 1)] * 20 + [clip("muffled", 4)] * 8
    odd = [clip("clear", 4), clip("clear", 4, frames=30), clip("alone", 4)]
    flagged = [score > MISMATCH_LIMIT for score in mismatch_scores(usual + odd)]
    assert flagged == [False] * 28 + [True, False, True]
