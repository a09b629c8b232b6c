import subprocess
import sys

import pytest

from fastspeech.common import files


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "voice"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), files.replacing(path) as partial:
        partial.write_text("ne")
        raise OSError("disk full")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("voice", "old")]


def test_only_a_killed_writers_partial_files_are_cleared(tmp_path):
    killed = "with files.replacing(files.as_path(sys.argv[1])): os.kill(os.getpid(), 9)"
    script = f"import os, sys\nfrom fastspeech.common import files\n{killed}"
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "a"]).returncode == -9
    [left] = tmp_path.iterdir()
    with files.replacing(tmp_path / "b") as partial:
        partial.write_text("whole")
        files.remove_abandoned_files(tmp_path)
        assert not left.exists()
    assert (tmp_path / "b").read_text() == "whole"


def test_an_unwritable_cache_moves_with_a_notice(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FASTSPEECH_CACHE", str(tmp_path / "file/cache"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert files.is_writable(files.cache_root.__wrapped__())
    assert "not writable" in caplog.text
