import logging

import numpy as np
import pytest
import soundfile
from praatio import textgrid

from fastspeech import audio
from fastspeech.config import DataConfig
from fastspeech.corpus import Clip
from fastspeech.corpus.formats.textgrid import write_textgrids
from fastspeech.errors import ConfigError, CorpusError
from fastspeech.preparation import prepare
from fastspeech.preparation.word_boundaries import UnusableGrid, find_grids, match_words, word_spans
from fastspeech.text import Timing

from ..helpers import read_metadata, write_metadata

HALF_A_FRAME = 128 / 22_050 + 1e-6


def save(path, entries, tier="words", form="long_textgrid", encoding="utf-8"):
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier(tier, entries, 0, entries[-1][1]))
    path.parent.mkdir(parents=True, exist_ok=True)
    grid.save(str(path), form, includeBlankSpaces=True)
    path.write_text(path.read_text("utf-8"), encoding, newline="\r\n")
    return path


def spans_in(path):
    tier = textgrid.openTextgrid(str(path), False, reportingMode="silence").getTier("words")
    return np.array([entry[:2] for entry in tier.entries])


def clip(folder, speaker="anna", segment=None):
    return Clip(f"{speaker}/1", folder / speaker / "1.wav", "", speaker, 1, segment)


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("gap", ["", "sil", "sp", "spn", "<eps>"])
def test_every_way_of_saving_a_textgrid_reads_alike(tmp_path, form, encoding, gap):
    entries = [(0, 1, gap), (1, 2, "good"), (2, 3, gap), (3, 4, "café"), (4, 5, gap)]
    path = save(tmp_path / "1.TextGrid", entries, "anna - words", form, encoding)
    assert word_spans(path, clip(tmp_path), ["Good", "café"], 5).tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("ours", "theirs", "spans"),
    [
        ("the printer's art", "the printer 's art", [(0, 1), (1, 3), (3, 4)]),
        ("a well known man", "a well-known man", [(0, 1), (1, 2), (1, 2), (2, 3)]),
        ("in 1455 then", "in fourteen fifty five then", [(0, 1), (1, 4), (4, 5)]),
        ("by Peter Schoeffer", "by <unk> spn", [(0, 1), (1, 2), (2, 3)]),
        ("so it was said", "it was um said", [(0, 1), (0, 1), (1, 3), (3, 4)]),
    ],
)
def test_words_are_matched_across_another_way_of_splitting(ours, theirs, spans):
    heard = [Timing(word, i, i + 1) for i, word in enumerate(theirs.split())]
    assert list(map(tuple, match_words(ours.split(), heard))) == spans


def test_a_faulty_textgrid_gives_its_reason(tmp_path):
    path, entries = tmp_path / "1.TextGrid", [(0, 1, "good"), (1, 2, "day")]

    def reason(words="good day", seconds=2):
        with pytest.raises(UnusableGrid) as caught:
            word_spans(path, clip(tmp_path), words.split(), seconds)
        return str(caught.value)

    save(path, entries)
    assert reason(words="something else") == "TextGrid of other words"
    assert reason(seconds=1) == "TextGrid longer than its audio"
    whole = path.read_bytes()
    for end in range(0, whole.index(b"good"), 7):
        path.write_bytes(whole[:end])
        assert reason()
    save(path, entries, tier="phones")
    assert reason() == "no words tier"


def test_a_segment_takes_its_words_from_the_whole_recordings_textgrid(tmp_path):
    path = save(tmp_path / "1.TextGrid", [(0, 1, "one"), (5, 6, "two"), (8, 9, "three")])
    part = clip(tmp_path, segment=audio.Segment(4.5, 2))
    assert word_spans(path, part, ["two"], 2).tolist() == [[0.5, 1.5]]


def test_a_speaker_gets_only_their_own_textgrid(tmp_path):
    clips = [clip(tmp_path, speaker) for speaker in ("anna", "bo", "cy")]
    grids = {}
    for speaker in ("anna", "bo"):
        grids[f"{speaker}/1"] = save(tmp_path / f"grids/{speaker}/1.TextGrid", [(0, 1, "hi")])
        assert find_grids(tmp_path / "grids", clips) == grids


def test_a_wrong_folder_is_an_error(corpus, tmp_path):
    for folder in (tmp_path / "nowhere", corpus):
        with pytest.raises(ConfigError, match=r"data\.alignments"):
            prepare(DataConfig(path=corpus, alignments=folder))
    (corpus / "demo-001.TextGrid").write_text("Not one")
    write_metadata(corpus, read_metadata(corpus)[:1])
    with pytest.raises(CorpusError, match="unreadable TextGrid: 1"):
        prepare(DataConfig(path=corpus, alignments=corpus))


def test_given_boundaries_are_kept_through_trimming(corpus, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    with_no_grid = (corpus / "metadata.csv").read_text().splitlines()[2]
    rows = ["demo-001|a big day", "demo-002|strengths of it", with_no_grid]
    (corpus / "metadata.csv").write_text("\n".join(rows))
    samples = audio.read_recording(corpus / "wavs/demo-001.ogg", 22_050).samples
    soundfile.write(corpus / "wavs/demo-001.wav", np.pad(samples, 22_050), 22_050)
    (corpus / "wavs/demo-001.ogg").unlink()
    given = tmp_path / "given"
    save(given / "demo-002.TextGrid", [(0, 0.03, "strengths"), (0.03, 1, "of"), (1, 1.2, "it")])
    config = DataConfig(path=corpus, alignments=given)
    for start in (0.7, 1.1):  # the cache must notice the change
        entries = [(start, 1.5, "a"), (1.52, 1.7, "big"), (1.7, 2.4, "day")]
        path = save(given / "demo-001.TextGrid", entries)
        prepared = prepare(config)
        write_textgrids(prepared, tmp_path / "ours")
        found = spans_in(tmp_path / "ours/demo-001.TextGrid")
        np.testing.assert_allclose(found, spans_in(path), atol=HALF_A_FRAME)
    assert prepared.clips[0].offset > 0.5
    for item in prepared.clips:
        phones = prepared.measurements(item)
        assert phones["duration"].sum() == item.frames
        assert phones["duration"][phones["word"] >= 0].min() >= 2
    assert "2 clips keep" in caplog.text and "no TextGrid: 1 (demo-003)" in caplog.text


def test_mfas_own_textgrids_are_followed(shared, tmp_path):
    write_metadata(tmp_path, read_metadata(shared / "ljspeech")[1::10])
    (tmp_path / "wavs").symlink_to(shared / "ljspeech/wavs")
    prepared = prepare(DataConfig(path=tmp_path, alignments=shared / "ljspeech-alignments"))
    write_textgrids(prepared, tmp_path)
    misses = []
    for item in prepared.clips:
        name = f"{item.id}.TextGrid"
        ours, theirs = spans_in(tmp_path / name), spans_in(shared / "ljspeech-alignments" / name)
        misses += list(np.abs(theirs.reshape(-1, 1) - ours.ravel()).min(axis=1))
    assert np.mean(np.array(misses) <= HALF_A_FRAME) > 0.98
