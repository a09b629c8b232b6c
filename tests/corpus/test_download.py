"""Every address here is a server of the test's own, on this machine."""

import errno
import hashlib
import io
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from fastspeech.corpus.download import download
from fastspeech.errors import CorpusError
from fastspeech.preparation import prepare

from ..helpers import read_metadata, write_metadata


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests += 1
        self.send_response(200)
        self.send_header("Content-Length", str(len(server.data)))
        self.end_headers()
        self.wfile.write(server.data[: server.cuts.pop(0) if server.cuts else None])

    def log_message(self, *_):
        pass


def archive(*members):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:bz2") as tar:
        for name, kind in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, ".."
            member.size = 5 if kind == tarfile.REGTYPE else 0
            tar.addfile(member, io.BytesIO(b"Hello"))
    return data.getvalue()


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.data = archive(("LJ/a.txt", tarfile.REGTYPE))
        server.cuts, server.requests = [], 0
        server.url = f"http://127.0.0.1:{server.server_port}/corpus.tar.bz2"
        server.sha256 = lambda: hashlib.sha256(server.data).hexdigest()
        server.fetch = lambda: download(server.url, server.sha256(), tmp_path / "cache")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_jobs_that_start_together_download_once(server):
    with ThreadPoolExecutor(3) as pool:
        (folder,) = set(pool.map(lambda _: server.fetch(), range(3)))
    assert (folder / "LJ/a.txt").read_text() == "Hello" and server.requests == 1
    assert not list(folder.parent.glob("*.archive"))


def test_a_broken_download_is_not_taken_for_whole(server):
    server.cuts = [40]
    with pytest.raises(CorpusError, match="run the command again"):
        server.fetch()
    assert (server.fetch() / "LJ/a.txt").read_text() == "Hello" and server.requests == 2


def test_a_wrong_checksum_keeps_nothing(server, tmp_path):
    with pytest.raises(CorpusError, match="checksum"):
        download(server.url, "0" * 64, tmp_path)
    assert {path.suffix for path in tmp_path.rglob("*") if path.is_file()} <= {".lock"}


@pytest.mark.parametrize(
    "member",
    [
        ("../../out.txt", tarfile.REGTYPE),
        ("TMP/out.txt", tarfile.REGTYPE),
        ("link", tarfile.SYMTYPE),
        ("link", tarfile.LNKTYPE),
    ],
)
def test_an_archive_cannot_write_outside_its_folder(server, tmp_path, member):
    server.data = archive((member[0].replace("TMP", str(tmp_path)), member[1]))
    with pytest.raises(CorpusError, match="not a plain file"):
        server.fetch()
    assert {path.suffix for path in tmp_path.glob("*/*")} <= {".lock", ".archive"}
    assert not (tmp_path / "out.txt").exists()


def test_a_full_disk_names_a_remedy_and_the_archive_is_not_fetched_again(server, monkeypatch):
    def fill_the_disk(_, member, path):
        Path(path).write_text("He")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(tarfile.TarFile, "makefile", fill_the_disk)
        with pytest.raises(CorpusError, match=r"Make room.*data\.cache_dir"):
            server.fetch()
    assert (server.fetch() / "LJ/a.txt").read_text() == "Hello" and server.requests == 1


def test_no_network_names_a_remedy(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(CorpusError, match=r"Cannot download.*data\.path"):
        server.fetch()


def test_the_experiment_downloads_unless_given_a_path(parse, server, corpus, tmp_path):
    write_metadata(corpus, read_metadata(corpus)[:1])
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as tar:
        tar.add(corpus, "LJSpeech-1.1")
    server.data = data.getvalue()
    keys = ["experiment=ljspeech", f"data.url={server.url}", f"data.sha256={server.sha256()}"]
    keys.append(f"data.cache_dir={tmp_path / 'cache'}")
    given = prepare(parse("prepare", *keys, f"data.path={corpus}").data)
    assert not server.requests
    assert prepare(parse("prepare", *keys).data).content == given.content
    assert server.requests == 1


def test_the_experiment_sets_a_recipe_that_keys_still_override(parse):
    config = parse("train", "experiment=ljspeech")
    assert (config.model.name, config.train.max_steps) == ("base", 185_000)
    assert config.data.url.endswith("LJSpeech-1.1.tar.bz2")
    config = parse("train", "experiment=ljspeech", "model=small")
    assert config.model.name == "small"
