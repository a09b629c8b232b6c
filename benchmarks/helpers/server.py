"""A server in a process of its own, and the lightest client for it."""

import json
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import psutil

PCM_BYTES_A_SECOND = 2 * 24_000


@contextmanager
def server(voice: str, *keys: str) -> Iterator[tuple[psutil.Process, int]]:
    """Run a server within the block, and yield its process and port."""
    command = [sys.executable, "-m", "fastspeech", "serve", f"ckpt={voice}", "port=0"]
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as file:
        process = psutil.Popen([*command, *keys], stderr=file)
        try:
            while not (found := re.search(r":(\d+)/v1", log.read_text())):
                if process.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.01)
            yield process, int(found[1])
        finally:
            process.terminate()
            process.wait()


def post_speech(port: int, text: str) -> float:
    """Have the server speak a text, and return the seconds of its speech."""
    body = json.dumps({"input": text, "response_format": "pcm"})
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", "/v1/audio/speech", body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        if response.status != 200:
            sys.exit(response.read().decode())
        return len(response.read()) / PCM_BYTES_A_SECOND
