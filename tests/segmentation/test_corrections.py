"""No later command undoes what a user has changed in a split."""

import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
import soundfile

from fastspeech.common import ownership
from fastspeech.config import DataConfig
from fastspeech.errors import ConfigError, CorpusError
from fastspeech.preparation import prepare
from fastspeech.preparation.loading import read_clips
from fastspeech.segmentation import run
from fastspeech.segmentation.cuts import read_cuts
from fastspeech.segmentation.run import split
from fastspeech.segmentation.sources import find_sources

from ..helpers import read_metadata

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("known_cuts", "own_data")]


@pytest.fixture
def config(reading, tmp_path):
    script = shutil.copy(reading.script, tmp_path)
    return DataConfig(path=reading.audio, cache_dir=tmp_path / "cache", script=script)


@pytest.fixture
def out(split_folder, tmp_path):
    """The record knows none of its files, as if an earlier release had written it."""
    return shutil.copytree(split_folder, tmp_path / "out")


def correct(folder):
    """Changes two rows and removes one. Returns the texts that are then right."""
    rows = read_metadata(folder)
    rows[0][1], rows[1][2] = rows[0][1] + " Oh.", rows[1][2] + " Ah."
    del rows[2]
    (folder / "metadata.csv").write_text("\r\n".join(map("|".join, rows)))
    return [rows[0][1], *(row[2] for row in rows[1:])]


def quieten(clip):
    samples, rate = soundfile.read(clip)
    soundfile.write(clip, samples / 2, rate)
    return clip.read_bytes()


def texts_of(config):
    return [clip.text for clip in read_clips(config.path, config)[0]]


def test_a_later_split_keeps_corrections_to_the_rows(reading, out, tmp_path):
    removed = read_cuts(out / "segments.jsonl")[2].text
    texts = correct(out)
    (out / "metadata.csv").write_text("mine|Added.|Added.\n" + (out / "metadata.csv").read_text())
    assert [clip.text for clip in prepare(DataConfig(path=out)).sources.values()] == texts
    for _ in range(2):
        assert [clip.text for clip in split(DataConfig(path=reading.audio), out)] == texts
    assert (out / "metadata.csv").read_text().endswith("mine|Added.|Added.\n")
    assert len(list(out.glob("wavs/*"))) == len(texts)
    gone = [p.text for p in read_cuts(out / "left_out.jsonl") if p.reason == "removed by you"]
    assert gone == [removed]

    soundfile.write(tmp_path / "other.wav", reading.tune(1), 16_000)
    with pytest.raises(CorpusError, match="holds your corrections"):
        split(DataConfig(path=tmp_path / "other.wav", script=reading.script), out)


def test_a_row_for_a_part_that_was_left_out_brings_that_part_back(config, out):
    part = next(p for p in read_cuts(out / "left_out.jsonl") if p.reason == "read again later")
    correct(out)  # which gives the parts that are left out other numbers
    with (out / "metadata.csv").open("a") as file:
        file.write(f"\n{part.id}|Back again.|Back again.")
    for _ in range(2):
        [clip] = [clip for clip in split(config, out) if clip.text == "Back again."]
        assert (clip.start, clip.end) == (part.start, part.end) and (out / clip.file).exists()


def test_edited_audio_stays_with_its_text_and_is_named(config, out, caplog):
    caplog.set_level("INFO", "fastspeech")
    clip = read_cuts(out / "segments.jsonl")[5]
    edited, texts = quieten(out / clip.file), correct(out)
    for _ in range(2):
        clips = split(config, out)
        assert [own.text for own in clips] == texts and len({own.id for own in clips}) == len(texts)
        assert [own.text for own in clips if (out / own.file).read_bytes() == edited] == [clip.text]
    assert caplog.text.count(f"Keeping the audio that you edited: {clip.file}\n") == 2


def test_the_edited_audio_of_a_removed_row_is_not_lost(config, out):
    clip = read_cuts(out / "segments.jsonl")[2]
    edited, texts = quieten(out / clip.file), correct(out)
    for _ in range(2):
        assert [own.text for own in split(config, out)] == texts
        assert (out / clip.file).read_bytes() == edited


def test_an_edited_report_is_not_replaced(config, tmp_path):
    split(config, tmp_path / "new")
    (tmp_path / "new/report.html").write_text("With my notes.")
    with pytest.raises(ConfigError, match=r"report\.html, which fastspeech has no record"):
        split(config, tmp_path / "new")


def test_corrections_with_no_out_outlive_the_cache_and_a_change_of_script(
    config, own_data, tmp_path
):
    folder = read_clips(config.path, config)[2].parent
    assert folder.is_relative_to(own_data)
    texts, edited = correct(folder), quieten(sorted(folder.glob("wavs/*"))[5])
    shutil.rmtree(config.cache_dir)
    config.script.write_text(config.script.read_text() + "\n")
    assert texts_of(config) == texts

    clips = split(config, tmp_path / "new")
    assert [clip.text for clip in clips] == texts
    assert (tmp_path / "new" / clips[4].file).read_bytes() == edited


def test_corrections_follow_a_recording_into_another_set_and_back(config, reading, tmp_path):
    (both := tmp_path / "both").mkdir()
    shutil.copy(reading.audio, both / "a.m4a")
    soundfile.write(both / "b.wav", reading.tune(1), 16_000)
    together = replace(config, path=both, layout="long")
    texts = correct(read_clips(config.path, config)[2].parent)
    assert texts_of(together) == texts
    texts = correct(read_clips(both, together)[2].parent)
    assert texts_of(config) == texts_of(together) == texts


@pytest.mark.parametrize("script_changes", [False, True])
def test_corrections_that_an_earlier_release_left_in_the_cache_are_used(
    config, out, known_cuts, script_changes
):
    texts = correct(out)
    [source] = find_sources(config.path, config)
    old = config.cache_dir / "splits" / run._key({source: ownership.digest(source.audio)}, config)
    old.parent.mkdir(parents=True)
    out.rename(old)
    config.script.write_text(config.script.read_text() + "\n" * script_changes)
    assert texts_of(config) == texts and len(known_cuts) == script_changes
    shutil.rmtree(config.cache_dir)
    assert texts_of(config) == texts


def test_what_a_killed_split_left_is_removed(config, tmp_path):
    folders = [tmp_path / "new", config.cache_dir]
    killed = (
        "import os, pathlib, sys; from fastspeech.common import files\n"
        "with files.scratch(pathlib.Path(sys.argv[1])) as own: (own / 'a.wav').touch(); os._exit(9)"
    )
    for folder in folders:
        folder.mkdir()
        subprocess.run([sys.executable, "-c", killed, folder], check=False)
        assert list(folder.glob(".*.partial/a.wav"))
    split(config, folders[0])
    assert not [path for folder in folders for path in folder.glob(".*.partial")]
