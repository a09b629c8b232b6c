"""infer replaces only what it wrote, and leaves nothing stale."""

import shutil
import signal
import subprocess
import sys
import time

import pytest

from fastspeech.cli import main
from fastspeech.common import files, ownership
from fastspeech.errors import ConfigError

SUFFIXES = [".wav", ".npy", ".json", ".srt", ".vtt", ".png"]


@pytest.fixture
def infer(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *keys: main(["infer", f"ckpt={run}", *keys])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_users_own_file_is_not_replaced(infer, tmp_path, capsys, suffix):
    (tmp_path / f"package{suffix}").write_text('{"version": 1}')
    before = contents(tmp_path)
    assert infer("out=package.wav") == 2
    assert f"would replace package{suffix}" in capsys.readouterr().err
    assert contents(tmp_path) == before
    assert infer("out=package.wav", "overwrite=true") == 0
    assert len(contents(tmp_path)) == 6


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_output_that_the_user_has_edited_is_theirs(infer, tmp_path, suffix):
    assert infer("text=Go.", "out=a.wav") == 0
    edited = bytearray((path := tmp_path / f"a{suffix}").read_bytes())
    edited[len(edited) // 2] ^= 1
    path.write_bytes(edited)
    assert infer("text=We go.", "out=a.wav") == 2
    assert path.read_bytes() == edited


@pytest.mark.parametrize("key", ["text_file=film.srt", "lexicon=film.json"])
def test_an_input_is_never_replaced(infer, tmp_path, capsys, key):
    (tmp_path / key.split("=")[1]).write_text('{"go": "walk"}')
    before = contents(tmp_path)
    assert infer(key, "out=film.wav", "overwrite=true") == 2
    assert "which is an input" in capsys.readouterr().err and contents(tmp_path) == before
    assert infer(key, "out=film.wav", "side_files=false") == 0
    assert contents(tmp_path) == before | {"film.wav": (tmp_path / "film.wav").read_bytes()}


def test_its_own_files_are_replaced_without_the_timings(infer, tmp_path):
    assert infer("text=Go.") == 0
    (tmp_path / "speech.json").unlink()
    assert infer("text=Walk.") == 0
    assert "Walk." in (tmp_path / "speech.srt").read_text()


def test_the_record_that_an_earlier_release_kept_in_the_cache_is_taken_over(
    infer, tmp_path, own_data, monkeypatch
):
    assert infer("text=Go.") == 0
    shutil.rmtree(own_data)
    monkeypatch.setattr(files, "cache_root", lambda: tmp_path / "cache")
    (old := tmp_path / "cache/written").mkdir(parents=True)
    for suffix in set(SUFFIXES) - {".json"}:  # it sealed the timings instead
        digest = ownership.digest(tmp_path / f"speech{suffix}")
        with (old / digest[:2]).open("a") as record:
            record.write(f"{digest}\n")
    assert infer("text=We go.", "kernels=reference") == 0 and not any(old.iterdir())


def test_a_program_may_name_any_audio_file_but_loses_no_side_file(voice, tmp_path):
    speech = voice.speak("Go.")
    (tmp_path / "a.wav").write_text("earlier")
    speech.save(tmp_path / "a.wav")
    (tmp_path / "b.srt").write_text("mine")
    with pytest.raises(ConfigError, match=r"b\.srt"):
        speech.save(tmp_path / "b.wav")


def test_side_files_go_with_the_audio_that_they_describe(infer, tmp_path):
    assert infer("text=Go.") == infer("text=We go.", "out=speech.mp3", "side_files=false") == 0
    assert len(contents(tmp_path)) == 7
    assert infer("text=Walk.", "side_files=false") == 0
    assert sorted(contents(tmp_path)) == ["speech.mp3", "speech.wav"]


def test_lines_that_are_gone_lose_their_files(infer, tmp_path, capsys):
    (text := tmp_path / "in.txt").write_text("Go.\nWe go.\nWalk.\nWe walk.\n")
    assert infer("text_file=in.txt", "lines=true", "out=o") == 0
    (tmp_path / "o/0004.srt").write_text("corrected")
    (tmp_path / "o/2024.wav").write_text("mine")
    text.write_text("Go.\n<s>Bad\n")
    assert infer("text_file=in.txt", "lines=true", "out=o", "audio_format=mp3") == 1
    ours = {f"0001{suffix}" for suffix in (".mp3", *SUFFIXES[1:])}
    assert set(contents(tmp_path / "o")) == ours | {"0004.srt", "2024.wav"}
    assert "kept as yours: 0004.srt, 2024.wav" in capsys.readouterr().err


@pytest.mark.slow
def test_sigterm_leaves_nothing_behind(run, tmp_path):
    command = [sys.executable, "-m", "fastspeech", "infer", f"ckpt={run}", f"out={tmp_path}/a.mp3"]
    with subprocess.Popen([*command, "text=" + "We walk the dog. " * 5000]) as process:
        while process.poll() is None and not any(tmp_path.glob(".*/a.mp3")):
            time.sleep(0.05)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM and not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("command", "name"), [("audit", "clips.jsonl"), ("evaluate", "scores.json")]
)
def test_a_report_does_not_replace_another_programs_list(run, tmp_path, capsys, command, name):
    (tmp_path / name).write_text('{"version": 1, "text": "mine"}')
    assert main([command, f"out={tmp_path}", *[f"ckpt={run}"] * (command == "evaluate")]) == 2
    assert f"{name}, which fastspeech has no record" in capsys.readouterr().err


def test_an_edited_report_is_the_users(corpus, tmp_path):
    command = ["audit", f"data.path={corpus}", f"out={tmp_path / 'audit'}"]
    assert main(command) == main(command) == 0
    (tmp_path / "audit/report.html").write_text("With my notes.")
    assert main(command) == 2
