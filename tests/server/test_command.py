import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import torch

from fastspeech.cli import main
from fastspeech.common import extras
from fastspeech.config.serving import KEY_VARIABLE
from fastspeech.server import app, process

ROOT = Path(__file__).parents[2]
# `python -m fastspeech`, with a shorter wait for requests that cannot finish.
COMMAND = """
from fastspeech.server import process
process.GRACE_SECONDS = 2
import fastspeech.__main__
"""


@pytest.mark.slow
def test_sigterm_lets_a_request_finish_refuses_the_rest_and_exits_with_0():
    def ask(text, **fields):
        connection = HTTPConnection("127.0.0.1", port, timeout=60)
        headers = {"Content-Type": "application/json", "Authorization": "Bearer open-sesame"}
        connection.request(
            "POST", "/v1/audio/speech", json.dumps(fields | {"input": text}), headers
        )
        return connection

    command = [sys.executable, "-c", COMMAND, "serve", "port=0"]
    command += ["max_characters=100000", "max_seconds=100000"]
    environment = os.environ | {KEY_VARIABLE: "open-sesame"}
    with subprocess.Popen(
        command, cwd=ROOT, env=environment, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            said = next(line for line in server.stderr if line.startswith("Serving"))
            port = int(re.search(r"http://127\.0\.0\.1:(\d+)/v1, with a key", said)[1])
            long = ask("This goes on for hours. " * 4000)
            cut = ask("This goes on for hours. " * 4000, stream_format="sse").getresponse()
            short = ask("One. Two. Three.", stream_format="sse").getresponse()
            server.send_signal(signal.SIGTERM)
            assert b"speech.audio.done" in short.read()
            assert json.loads(cut.read().split(b"data: ")[-1])["error"]["code"] == "shutting_down"
            refusal = long.getresponse()
            assert (refusal.status, json.load(refusal)["error"]["code"]) == (503, "shutting_down")
            said += server.stderr.read()
            assert server.wait(60) == 0
        finally:
            server.kill()
    assert "100,000 characters" in said and "Traceback" not in said and "sesame" not in said


def test_a_port_in_use_is_named(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["serve", f"port={port}"]) == 2
    assert f"Port {port} is in use" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("argument", "remedy"),
    [
        ("host=", "127.0.0.1"),
        ("port=70000", "65535"),
        ("api_key=", "leave both out"),
        ("api_key=open sesame", "a space"),
        ("apikey=sesame", "Did you mean api_key?"),
        ("allow_origins=localhost:5173", "such as http://localhost:5173"),
        ("allow_origins=http://localhost/app", "no path"),
        ("allow_hosts=https://tts.example.org", "such as tts.example.org"),
        ("speaker=zed", "Choose from"),
        ("lexicon=nowhere", "nowhere"),
        ("ckpt=nowhere", "Give a run folder"),
    ],
)
def test_a_mistake_is_named_before_serving(argument, remedy, capsys):
    assert main(["serve", "port=0", argument]) != 0
    said = capsys.readouterr().err
    assert remedy in said.partition("Error: ")[2] and "sesame" not in said


def test_a_typed_key_beats_the_environments_and_is_never_printed(monkeypatch, capsys):
    served = []
    monkeypatch.setattr(process, "run", served.append)
    monkeypatch.setenv(KEY_VARIABLE, "other\n")
    assert main(["serve"]) == main(["serve", "api_key=${sesame},#1"]) == 0
    assert [config.api_key for config in served] == ["other", "${sesame},#1"]
    assert (served[0].host, served[0].port) == ("127.0.0.1", 8000)
    assert main(["serve", "api_key=sesame", "--cfg", "all"]) == 0
    assert "sesame" not in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("address", "keys", "makes_one"),
    [
        ("0.0.0.0", [], True),
        ("::", ["api_key=null"], True),
        ("0.0.0.0", ["api_key=none"], False),
        ("127.0.0.1", [], False),
    ],
)
def test_a_server_that_others_can_reach_makes_a_key(monkeypatch, capsys, address, keys, makes_one):
    served, listener = [], MagicMock()
    listener.__enter__().getsockname.return_value = address, 8000
    monkeypatch.setattr(process, "listen", lambda *_: listener)
    monkeypatch.setattr(process.Server, "run", lambda *_: None)
    monkeypatch.setattr(app, "create_app", lambda scheduler, _: served.append(scheduler.config))
    assert main(["serve", f"host={address}", *keys]) == 0
    [key], said = [config.api_key for config in served], capsys.readouterr().err
    assert (len(key) >= 32 and key in said) if makes_one else key is None


@pytest.mark.parametrize("arguments", ["serve --help", "train --cfg job", "--version"])
def test_a_reader_that_has_left_causes_no_message(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "fastspeech", *arguments.split()]
    done = subprocess.run(command, cwd=ROOT, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize(("keys", "threads"), [([], 3), (["threads=2"], 2)])
def test_onnx_runtime_gets_a_thread_for_each_core(monkeypatch, keys, threads):
    together, seen = threading.Barrier(threads, timeout=60), set()

    def step():
        together.wait()
        return threading.get_ident()

    def create_app(scheduler, _):
        with ThreadPoolExecutor(2 * threads) as clients:
            seen.update(clients.map(scheduler.on_voice_thread, [step] * 2 * threads))

    monkeypatch.setattr(process.Server, "run", lambda *_: None)
    monkeypatch.setattr("fastspeech.server.scheduler.usable_cores", lambda: 3)
    monkeypatch.setattr(app, "create_app", create_app)
    assert main(["serve", "port=0", "device=cpu", *keys]) == 0 and len(seen) == threads


def test_torch_gets_one_thread_unless_more_are_asked_for(monkeypatch):
    counts, outer = [], torch.get_num_threads()
    monkeypatch.setattr(process.Server, "run", lambda *_: None)
    monkeypatch.setattr(
        app,
        "create_app",
        lambda scheduler, _: counts.append(scheduler.on_voice_thread(torch.get_num_threads)),
    )
    command = ["serve", "port=0", "backend=torch"]
    assert main(command) == main([*command, "threads=2"]) == 0
    assert counts == [1, 2] and torch.get_num_threads() == outer


def test_without_the_extra_the_error_names_it(monkeypatch, capsys):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    assert main(["serve"]) == 2
    assert "serve extra" in capsys.readouterr().err
