"""Clients that wait, leave or stall. The voice is a stand-in whose sentences can be counted."""

import json
import socket
import threading
from contextlib import closing
from http.client import HTTPConnection
from types import SimpleNamespace

import openai
import pytest
import requests

from fastspeech.server import process, streaming


@pytest.fixture
def endless(voice, monkeypatch):
    """Makes a server say "Endless." for ever, each time that `turns` allows, and counts that."""
    hello = voice.speak("Hello.")

    def patch(server, turns=10**6, part=hello):
        state = SimpleNamespace(said=0, turns=threading.Semaphore(turns), hello=hello)
        real = server.scheduler.voice.stream

        def sentences():
            while True:
                assert state.turns.acquire(timeout=60)
                state.said += 1
                yield part

        def stream(text, **options):
            return sentences() if text == "Endless." else real(text, **options)

        monkeypatch.setattr(server.scheduler.voice, "stream", stream)
        return state

    return patch


def ask(server, **fields):
    """Sends a request, and reads nothing yet."""
    connection = HTTPConnection("127.0.0.1", server.port, timeout=60)
    body = json.dumps({"input": "Endless.", "response_format": "pcm", **fields})
    connection.request("POST", "/v1/audio/speech", body, {"Content-Type": "application/json"})
    return closing(connection)


def test_a_stream_starts_before_its_second_sentence_is_made(serve, endless):
    state = endless(server := serve(), turns=1)
    with ask(server, stream_format="audio") as connection:
        assert len(connection.getresponse().read(10_000)) == 10_000 and state.said == 1
    server.wait_for_requests(0)
    state.turns.release()


@pytest.mark.parametrize("stream_format", [None, "audio", "sse"])
def test_work_stops_for_a_client_that_has_left(serve, endless, stream_format):
    state = endless(server := serve(), turns=3)
    with ask(server, stream_format=stream_format):
        server.wait_for_requests(1)
    server.wait_for_requests(0)
    state.turns.release(1000)
    assert server.post("One. Two. Three. Four. Five.").ok
    assert state.said <= 4  # the one that was being made is finished


def test_a_full_server_refuses_without_waiting_for_the_voice(serve, endless):
    state = endless(server := serve(max_requests=2), turns=0)
    with ask(server), ask(server):
        server.wait_for_requests(2)
        with pytest.raises(openai.RateLimitError, match="2 requests") as caught:
            server.client.audio.speech.create(model="tts-1", voice="alloy", input="Hello.")
        assert caught.value.response.headers["Retry-After"] == "1" and state.said == 0
    server.wait_for_requests(0)
    state.turns.release(2)
    assert server.post().ok


def test_a_short_request_does_not_wait_for_a_long_one(serve, endless):
    state = endless(server := serve(max_seconds=10**6))
    with ask(server, response_format="opus"):
        server.wait_for_requests(1)
        assert server.post().ok and state.said
        server.wait_for_requests(1)


def test_a_stalled_reader_holds_up_only_itself_and_is_dropped(serve, endless, monkeypatch, caplog):
    caplog.set_level("INFO", "fastspeech")
    state = endless(server := serve(max_seconds=10**6))
    with ask(server, stream_format="audio") as connection:
        reading = connection.getresponse()
        counts = [-1]
        while counts[-1] != state.said:  # until the socket's buffers are full
            counts.append(state.said)
            assert server.post("One. Two. Three.").ok and state.said < 2000
        assert len(reading.read(state.said * 60_000)) and state.said > counts[-1]
    server.wait_for_requests(0)

    monkeypatch.setattr(streaming, "STALL_SECONDS", 0.3)
    monkeypatch.setattr(type(state.hello), "seconds", 0.0)  # so that it has nothing to play
    with ask(server, stream_format="audio") as connection:
        reading = connection.getresponse()
        server.wait_for_requests(0)
    assert "stopped reading" in caplog.text


def test_a_request_that_never_arrives_whole_takes_no_place(serve, monkeypatch):
    monkeypatch.setattr(streaming, "STALL_SECONDS", 0.5)
    server = serve(max_requests=1)
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        headers = {"Content-Type": "application/json", "Content-Length": "100"}
        connection.request("POST", "/v1/audio/speech", "{", headers)
        assert server.post().ok
        assert connection.getresponse().status == 408


@pytest.mark.parametrize("sent", [b"", b"POST /v1/audio/speech HTTP/1.1\r\nHost: loc"])
@pytest.mark.parametrize("earlier", [b"", b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"])
def test_headers_that_never_end_time_out(server, monkeypatch, earlier, sent):
    monkeypatch.setattr(process, "HEADER_SECONDS", 0.2)
    with socket.create_connection(("127.0.0.1", server.port), timeout=20) as connection:
        connection.sendall(earlier + sent)
        assert connection.makefile("rb").read().count(b"200 OK") == bool(earlier)


def test_a_slow_response_outlasts_the_time_for_its_headers(serve, endless, monkeypatch):
    monkeypatch.setattr(process, "HEADER_SECONDS", 0.2)
    state = endless(server := serve(), turns=0)
    with ask(server, stream_format="audio") as connection:
        threading.Timer(0.6, state.turns.release).start()
        assert connection.getresponse().status == 200
    state.turns.release()


@pytest.mark.parametrize(
    "text",
    [f'<phoneme ph="{"ɑːmə" * 245}">a</phoneme>', "Extraordinarily " * 31],
    ids=["phoneme", "words"],
)
def test_slow_speech_is_made_in_bounded_pieces(voice, text):
    parts = list(voice.stream(text, pace=0.25))
    assert len(parts) > 2 and max(part.seconds for part in parts) < 75
    sounds = [phone.text for part in parts for phone in part.phones if phone.text[0] not in "<.,"]
    usual = [phone.text for phone in voice.speak(text).phones if phone.text[0] not in "<.,"]
    assert sounds == usual and len(sounds) > 400


def test_audio_past_the_limit_never_passes_as_whole(serve, endless):
    endless(server := serve(max_seconds=3))
    refusal = server.post("Endless.")
    assert (refusal.status_code, refusal.json()["error"]["code"]) == (400, "audio_too_long")
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        server.post("Endless.", stream_format="audio")
    events = server.post("Endless.", stream_format="sse").text
    assert "speech.audio.delta" in events and "speech.audio.done" not in events
    assert json.loads(events.split("data: ")[-1])["error"]["code"] == "audio_too_long"
    server.wait_for_requests(0)


def test_a_fault_of_ours_is_logged_and_not_shown(serve, monkeypatch, caplog):
    server = serve()
    with monkeypatch.context() as patch:
        patch.setattr(server.scheduler.voice, "stream", lambda text, **_: {}[text])
        failed = server.post("Open sesame.")
    assert (failed.status_code, failed.json()["error"]["type"]) == (500, "server_error")
    assert "sesame" not in failed.text and "KeyError at:" in caplog.text
    assert "in _open_stream" in caplog.text and "sesame" not in caplog.text
    assert server.post().ok
