import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import openai
import pytest
import requests

from fastspeech import Voice
from fastspeech.config import ServeConfig
from fastspeech.server.app import create_app
from fastspeech.server.process import Server, listen
from fastspeech.server.scheduler import Scheduler
from fastspeech.voice import VoiceFile


@pytest.fixture(scope="session")
def three_speakers(tmp_path_factory):
    """The starter voice, under other names."""
    stored, names = VoiceFile.load("starter"), ("ann", "bob", "<i>cy</i>")
    speakers = tuple(
        replace(old, name=new) for old, new in zip(stored.speakers, names, strict=True)
    )
    path = tmp_path_factory.mktemp("voice") / "voice.safetensors"
    replace(stored, speakers=speakers).save(path)
    return path


@pytest.fixture(scope="session")
def voice(three_speakers):
    return Voice.load(three_speakers)


@pytest.fixture(scope="session")
def cannot_clone():
    """The path of a small voice that has no profiles."""
    return Path(__file__).parents[1] / "stored/version-4/voice.safetensors"


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def running(ckpt, port=0, **keys):
    scheduler = Scheduler(ServeConfig(ckpt=ckpt, **keys))
    with scheduler, listen("127.0.0.1", port) as listener, requests.Session() as http:
        server = Server(create_app(scheduler), scheduler.stopping.set)
        port = listener.getsockname()[1]
        url = f"http://127.0.0.1:{port}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        http.trust_env = False  # no proxy
        transport = openai.DefaultHttpxClient(trust_env=False)
        client = openai.OpenAI(
            base_url=f"{url}/v1", api_key="any", max_retries=0, timeout=60, http_client=transport
        )

        def wait_for_requests(count):
            wait_until(lambda: http.get(f"{url}/health").json()["requests"] == count)

        def post(text="Hello.", stream=False, **fields):
            body = {"input": text, **fields}
            return http.post(f"{url}/v1/audio/speech", json=body, stream=stream, timeout=60)

        def stop():
            server.should_exit = True
            thread.join()

        with client:
            yield SimpleNamespace(
                url=url,
                port=port,
                http=http,
                client=client,
                scheduler=scheduler,
                post=post,
                wait_for_requests=wait_for_requests,
                stop=stop,
            )
        stop()


@pytest.fixture(scope="module")
def server(three_speakers):
    """With the default settings."""
    with running(three_speakers) as started:
        yield started


@pytest.fixture
def serve(three_speakers):
    """Starts a server with other settings."""
    with ExitStack() as stack:
        yield lambda ckpt=three_speakers, **keys: stack.enter_context(running(ckpt, **keys))
