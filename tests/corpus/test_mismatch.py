from fastspeech.common import files
from fastspeech.config import DataConfig
from fastspeech.corpus import MISMATCH_LIMIT, PreparedClip
from fastspeech.corpus.mismatch import mismatch_scores
from fastspeech.preparation import prepare

from ..helpers import read_metadata, write_metadata


def clip(speaker, alignment_cost, frames=400):
    return PreparedClip("", speaker, [], 1, alignment_cost, 0, frames, 0, 0)


def test_a_clip_is_judged_against_its_own_speaker_and_by_its_length():
    usual = [clip("clear", 1)] * 20 + [clip("muffled", 4)] * 8
    odd = [clip("clear", 4), clip("clear", 4, frames=30), clip("alone", 4)]
    flagged = [score > MISMATCH_LIMIT for score in mismatch_scores(usual + odd)]
    assert flagged == [False] * 28 + [True, False, True]


def test_one_wrong_transcript_among_fifteen_clips_is_flagged(tmp_path):
    demo = files.bundled("data/demo")
    texts = {row[0]: row[-1] for row in read_metadata(demo)[:15]}
    own = texts.pop("demo-007")
    texts["demo-007"] = min(texts.values(), key=lambda text: abs(len(text) - len(own)))
    write_metadata(tmp_path, [(f"{demo}/wavs/{name}.ogg", text) for name, text in texts.items()])
    clips = prepare(DataConfig(path=tmp_path), strict=False).clips
    assert [c.id for c in clips if c.mismatch > MISMATCH_LIMIT] == ["wavs/demo-007"]
