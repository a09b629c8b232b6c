from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
from praatio import textgrid

from fastspeech import Voice
from fastspeech.alignment.aligner import Aligner, TranscribedMel
from fastspeech.alignment.durations import refine_boundaries
from fastspeech.alignment.hmm import min_frames
from fastspeech.cli import main
from fastspeech.config import DataConfig
from fastspeech.corpus.formats.textgrid import write_textgrids
from fastspeech.corpus.layouts import read_corpus
from fastspeech.preparation import prepare
from fastspeech.text import split_words, transcribe

from ..helpers import ROOT, read_metadata, write_metadata

pytestmark = pytest.mark.slow

TEXT = "The old fisherman carried his heavy basket down to the harbour before the sun rose."


@pytest.fixture(scope="module")
def speech():
    """The times of its words are known, and so is a pause that its text does not show."""
    marked = TEXT.replace("basket", 'basket<break time="400ms"/>')
    return Voice.load().speak(marked, speaker="kathleen")


@pytest.mark.parametrize("language", ["en-us", "en-gb", "characters"])
def test_one_clip_alone_gets_its_boundaries_and_its_unwritten_pause(speech, tmp_path, language):
    soundfile.write(tmp_path / "a.wav", speech.audio, speech.sample_rate)
    (tmp_path / "metadata.csv").write_text(f"a|{TEXT}")
    corpus = prepare(DataConfig(path=tmp_path, language=language, trim=False))
    words = corpus.timings(corpus.clips[0])[0]
    errors = [abs(ours.start - true.start) for ours, true in zip(words, speech.words, strict=True)]
    assert np.mean(np.array(errors) <= 0.06) >= (0.7 if language == "characters" else 0.9)
    assert words[7].start - words[6].end > 0.3


def test_a_clip_that_barely_holds_its_phones_gives_each_two_frames(speech):
    phones = transcribe(split_words(TEXT, "en-us")[0], "en-us").phones
    utterance = TranscribedMel(speech.mel.T[: min_frames(phones)], phones)
    with ThreadPoolExecutor(1) as pool:
        found = Aligner({p.symbol for p in phones}, "en-us", [utterance], pool).align(utterance)
    assert found.durations.tolist() == [0, *[2] * (len(phones) - 2), 0]


def test_sounds_that_are_alike_share_their_frames_and_those_that_differ_do_not():
    first_models, usual, scores = np.array([1, 4]), np.full(7, np.log(8)), np.zeros((16, 7))
    assert refine_boundaries(
        np.array([2, 14]), first_models, np.array([0]), scores, usual
    ).tolist() == [8, 8]
    scores[:4, 4:], scores[4:, 1:4] = -30, -30
    assert refine_boundaries(
        np.array([2, 14]), first_models, np.array([0]), scores, usual
    ).tolist() == [4, 12]


@pytest.mark.parametrize("clips", [1, 12])
def test_transcripts_of_other_recordings_stop_the_training(corpus, tmp_path, capsys, clips):
    rows = read_metadata(corpus)
    write_metadata(corpus, [(rows[n][0], rows[n - 1][1]) for n in range(clips)])
    assert main(["train", f"data.path={corpus}", f"run_dir={tmp_path / 'run'}"]) == 1
    assert f"transcript does not match: {clips}" in capsys.readouterr().err


def test_a_wrong_transcript_is_not_trained_on_and_the_audit_keeps_it(corpus):
    rows = [row[:2] for row in read_metadata(corpus)[:3]]
    rows[0][1] = TEXT[:50]
    write_metadata(corpus, rows)
    skips = prepare(DataConfig(path=corpus)).skips
    assert [(skip.id, skip.reason) for skip in skips] == [(rows[0][0], "transcript does not match")]
    scores = [clip.mismatch for clip in prepare(DataConfig(path=corpus), strict=False).clips]
    assert scores[0] > 3 > max(scores[1:])


def test_textgrids_cover_each_recording(corpus, tmp_path):
    prepared = prepare(DataConfig(path=corpus))
    write_textgrids(prepared, tmp_path / "grids")
    for clip in prepared.clips:
        grid = textgrid.openTextgrid(str(tmp_path / f"grids/{clip.id}.TextGrid"), True)
        assert grid.tierNames == ("words", "phones")
        words, phones = (grid.getTier(name).entries for name in grid.tierNames)
        assert [word.label for word in words if word.label] == clip.words
        assert {word.end for word in words} <= {phone.end for phone in phones}
        assert (words[0].start, words[-1].end) == (0, clip.source_seconds)


def test_a_corrected_textgrid_is_kept_and_an_uncorrected_one_is_renewed(corpus, tmp_path, caplog):
    prepared = prepare(DataConfig(path=corpus))
    write_textgrids(prepared, tmp_path)
    corrected, other = sorted(tmp_path.glob("*.TextGrid"))[:2]
    correction, right = corrected.read_text().replace('text = ""', 'text = "uh"'), other.read_text()
    other.write_bytes(corrected.read_bytes())  # as if an earlier alignment had differed
    corrected.write_text(correction)
    assert write_textgrids(prepared, tmp_path) == [corrected]
    assert (corrected.read_text(), other.read_text()) == (correction, right)
    assert "Kept 1 TextGrids" in caplog.text and corrected.name in caplog.text


@pytest.mark.parametrize(("alone", "least"), [(False, 0.94), (True, 0.9)])
def test_word_boundaries_are_within_50_ms_of_mfas(shared, monkeypatch, alone, least):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks.quality.alignment import boundary_errors

    clips = read_corpus(shared / "ljspeech")[0]
    groups = [[clip] for clip in clips[1::4]] if alone else [clips]
    errors = [boundary_errors(own, shared / "ljspeech-alignments") for own in groups]
    assert np.mean(np.concatenate(errors) <= 0.05) >= least


def test_another_clips_transcript_is_flagged(shared, tmp_path, caplog):
    rows = read_metadata(shared / "ljspeech")
    rows[0][1:], rows[2][1:] = rows[2][1:], rows[0][1:]
    write_metadata(tmp_path, rows)
    (tmp_path / "wavs").symlink_to(shared / "ljspeech/wavs")
    prepare(DataConfig(path=tmp_path))
    assert "LJ001-0001" in caplog.text and "LJ001-0003" in caplog.text
    assert caplog.text.count("LJ001-") <= 4
