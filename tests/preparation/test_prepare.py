import json
import logging
import os
import shutil

import numpy as np
import pytest
import soundfile
from praatio import textgrid

from fastspeech import audio
from fastspeech.common import files
from fastspeech.common.cpus import all_cores
from fastspeech.config import DataConfig
from fastspeech.corpus.cache import fingerprints
from fastspeech.corpus.formats.textgrid import write_textgrids
from fastspeech.errors import CorpusError
from fastspeech.preparation import clip_audio, prepare

from ..helpers import read_metadata, write_metadata


def test_the_cache_holds_each_clips_features(corpus):
    before = sorted(corpus.rglob("*"))
    prepared = prepare(DataConfig(path=corpus))
    assert sorted(corpus.rglob("*")) == before
    assert len(prepared.clips) == 12
    for clip in prepared.clips:
        samples = clip_audio(prepared, clip)
        mel = audio.log_mel(audio.magnitudes(samples, prepared.settings), prepared.filterbank)
        np.testing.assert_allclose(prepared.mel(clip), mel, atol=0.005)
        phones = prepared.measurements(clip)
        sounds = phones[phones["word"] >= 0]
        assert phones["duration"].sum() == len(samples) // 256
        assert sounds["duration"].min() >= 2
        assert 150 < 2 ** (np.median(sounds["pitch"]) / 12) < 300


@pytest.mark.slow
def test_the_cache_follows_content_and_not_place(corpus, tmp_path):
    first = prepare(DataConfig(path=corpus)).folder
    written = (first / "mel.f16").stat().st_mtime_ns
    assert prepare(DataConfig(path=shutil.copytree(corpus, tmp_path / "moved"))).folder == first
    assert (first / "mel.f16").stat().st_mtime_ns == written

    folders = {first, prepare(DataConfig(path=corpus, language="en")).folder}
    shutil.copy(corpus / "wavs/demo-002.ogg", corpus / "wavs/demo-001.ogg")
    folders.add(prepare(DataConfig(path=corpus)).folder)
    write_metadata(corpus, [("demo-001", "Pass me the salt."), *read_metadata(corpus)[1:]])
    folders.add(prepare(DataConfig(path=corpus)).folder)
    assert len(folders) == 4


def test_unusable_clips_are_skipped_counted_and_explained_every_time(corpus, caplog):
    (corpus / "wavs/demo-002.ogg").unlink()
    (corpus / "wavs/demo-003.ogg").write_bytes(b"not audio")
    rows = read_metadata(corpus)
    rows[3:5] = ("demo-004", "far too many words " * 50), ("demo-005", "Привет")
    write_metadata(corpus, rows)
    for _ in ("measured", "cached"):
        caplog.clear()
        with caplog.at_level(logging.INFO):
            prepared = prepare(DataConfig(path=corpus))
        assert sorted((skip.line, skip.reason) for skip in prepared.skips) == [
            (2, "no audio"),
            (3, "unreadable audio"),
            (4, "text too long for its audio"),
            (5, "unpronounceable text"),
        ]
        assert "8 clips" in caplog.text and "4 skipped" in caplog.text
        assert 'metadata.csv, line 2, "demo-002": not found' in caplog.text


def test_a_mostly_unusable_corpus_is_refused(corpus):
    for path in sorted((corpus / "wavs").iterdir())[:7]:
        path.unlink()
    with pytest.raises(CorpusError, match=r"(?s)7 of the 12 rows.*no audio: 7"):
        prepare(DataConfig(path=corpus))


@pytest.mark.slow
def test_the_demo_corpus_is_small_and_whole():
    demo = files.bundled("data/demo")
    assert sum(path.stat().st_size for path in demo.rglob("*")) <= 5_000_000
    prepared = prepare(DataConfig())
    assert not prepared.skips
    assert 18 < prepared.seconds / 60 < 22


def test_a_second_run_reads_only_the_audio_that_changed(corpus, monkeypatch):
    monkeypatch.setattr(fingerprints, "_SETTLED_SECONDS", 0)
    before, read, reader = prepare(DataConfig(path=corpus)).content, [], fingerprints._read
    monkeypatch.setattr(fingerprints, "_read", lambda clip: read.append(clip.id) or reader(clip))
    assert prepare(DataConfig(path=corpus)).content == before and not read

    path = corpus / "wavs/demo-001.ogg"
    stat, data = path.stat(), path.read_bytes()
    path.write_bytes(data[:20] + b"x" + data[21:])  # the same size and, below, the same mtime
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert prepare(DataConfig(path=corpus)).content != before and read == ["demo-001"]


def test_silence_and_level_are_evened_out_but_timings_follow_the_file(corpus, tmp_path):
    original = audio.read_recording(corpus / "wavs/demo-001.ogg", 22_050).samples
    for name, samples in [("plain", original), ("padded", np.pad(original, 256 * 100) / 8)]:
        soundfile.write(corpus / f"wavs/{name}.wav", samples, 22_050, "FLOAT")
    shutil.copy(corpus / "wavs/plain.wav", corpus / "wavs/copy.wav")
    names, rows = ("plain", "padded", "copy"), read_metadata(corpus)
    write_metadata(corpus, rows + [(name, *rows[0][1:]) for name in names])
    prepared = prepare(DataConfig(path=corpus))
    plain, padded, copy = prepared.clips[-3:]
    lead = 100 * prepared.settings.frame_seconds
    assert plain.frames <= padded.frames < plain.frames + 20
    assert padded.source_seconds == pytest.approx(plain.source_seconds + 2 * lead)
    assert padded.gain - plain.gain == pytest.approx(18, abs=0.2)
    assert padded.loudness + padded.gain == pytest.approx(-20)
    assert copy.digest == plain.digest != padded.digest
    assert 150 < plain.pitch < 300 and padded.longest_silence < 0.5
    assert prepared.sources["padded"].line == 14

    write_textgrids(prepared, tmp_path)
    grids = [textgrid.openTextgrid(str(tmp_path / f"{n}.TextGrid"), False) for n in names[:2]]
    early, late = (np.array([w.start for w in grid.getTier("words").entries]) for grid in grids)
    assert np.median(late - early) == pytest.approx(lead, abs=0.012)
    assert grids[1].maxTimestamp == padded.source_seconds

    raw = prepare(DataConfig(path=corpus, trim=False, level=False))
    assert raw.content == prepared.content and raw.folder != prepared.folder
    samples = audio.read_recording(corpus / "wavs/padded.wav", 22_050).samples
    with all_cores():  # a product's last bit depends on how many threads make it
        mel = audio.log_mel(audio.magnitudes(samples, raw.settings), raw.filterbank)
    assert np.array_equal(raw.mel(raw.clips[-2]), mel.astype(np.float16))


def test_every_row_is_accounted_for_even_when_none_is_usable(corpus):
    for path in (corpus / "wavs").iterdir():
        path.unlink()
    soundfile.write(corpus / "wavs/demo-001.wav", np.zeros(8000), 8000)
    prepared = prepare(DataConfig(path=corpus), strict=False)
    assert not prepared.clips and len(prepared.skips) == 12
    assert {skip.reason for skip in prepared.skips} == {"no audio", "silent audio"}
    assert all(skip.text and skip.speaker == "default" for skip in prepared.skips)
    with pytest.raises(CorpusError, match="unusable"):
        prepare(DataConfig(path=corpus))


def test_the_index_keeps_its_key_for_the_alignment_cost(corpus):
    prepared = prepare(DataConfig(path=corpus))
    stored = json.loads((prepared.folder / "index.json").read_text())["clips"][0]
    assert stored["misfit"] == prepared.clips[0].alignment_cost and "alignment_cost" not in stored


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("mel.f16", lambda data: data[:999] + bytes(99) + data[1098:]),
        ("phones.bin", lambda data: bytes(len(data))),
        ("phones.bin", lambda data: data[:100]),
        ("filterbank.npy", lambda data: data[:-4] + b"1234"),
        ("index.json", lambda data: b"{}"),
        ("index.json", lambda data: data.replace(b'"first_frame": 0', b'"first_frame": 1')),
        ("checksums.json", lambda data: b"{}"),
        ("checksums.json", lambda data: b"[1]"),
    ],
)
def test_any_change_to_the_cache_is_noticed_and_it_is_prepared_again(
    corpus, tmp_path, caplog, name, damage
):
    write_metadata(corpus, read_metadata(corpus)[:1])
    config = DataConfig(path=corpus, cache_dir=tmp_path / "cache")
    path = prepare(config).folder / name
    path.write_bytes(damage(whole := path.read_bytes()))
    assert prepare(config).clips and path.read_bytes() == whole and "damaged" in caplog.text


def test_a_clip_that_may_not_be_read_stops_training_and_is_named_by_an_audit(corpus, forbid):
    forbid(corpus / "wavs/demo-003.ogg")
    with pytest.raises(CorpusError, match=r"(?s)permissions.*line 3.*demo-003.ogg may not be read"):
        prepare(DataConfig(path=corpus))
    [skip] = prepare(DataConfig(path=corpus), strict=False).skips
    assert (skip.id, skip.reason) == ("demo-003", "no permission to read")


def test_a_transcript_or_a_folder_that_may_not_be_read_is_named(corpus, forbid, caplog):
    for name, text, _ in read_metadata(corpus):
        (corpus / "wavs" / f"{name}.txt").write_text(text)
    (corpus / "wavs/more").mkdir()
    forbid(corpus / "wavs/more")
    forbid(corpus / "wavs/demo-003.txt")
    with pytest.raises(CorpusError, match=r"(?s)permissions.*demo-003.txt"):
        prepare(DataConfig(path=corpus / "wavs"))
    assert "more may not be read" in caplog.text


def test_recordings_that_will_give_a_poor_voice_are_named_with_the_causes(corpus, caplog):
    prepare(DataConfig(path=corpus))
    assert "poor voice" not in caplog.text
    for path in corpus.glob("wavs/*.ogg"):
        samples = (8 * audio.read_recording(path, 8000).samples).clip(-1, 1)
        soundfile.write(path.with_suffix(".wav"), samples, 8000)
        path.unlink()
    prepare(DataConfig(path=corpus))
    assert "poor voice" in caplog.text and "muffled" in caplog.text and "is clipped" in caplog.text
