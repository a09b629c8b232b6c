"""The recordings that the page sends, and the speakers that it gets for them."""

import io
import json
import socket
import tempfile
from base64 import b64decode
from contextlib import ExitStack

import av
import numpy as np
import pytest
import soundfile
import soxr

from fastspeech.audio import decoding, encoding
from fastspeech.errors import AudioError
from fastspeech.server.page import recordings
from fastspeech.synthesis import voice as voice_module


def send(server, content, **headers):
    headers = {"Content-Type": "application/octet-stream"} | headers
    return server.http.post(f"{server.url}/recording", data=content, headers=headers)


def speak_as(server, speaker):
    body = {"input": "Is this me?", "measured_speaker": speaker}
    return server.http.post(f"{server.url}/preview", json=body)


def wav(samples, rate):
    soundfile.write(file := io.BytesIO(), samples, rate, format="WAV")
    return file.getvalue()


def test_a_recording_speaks_as_its_clone_with_no_file_and_no_second_model(
    server, voice, reference, monkeypatch, caplog
):
    cloned, before = voice.clone(reference).speak("Is this me?"), server.post().content
    samples, rate = soundfile.read(reference)
    large = wav(samples, rate) + bytes(2_000_000)  # a form's parser would spool this much
    monkeypatch.delattr(voice_module, "load_backend")
    monkeypatch.setattr(tempfile, "tempdir", "/no such folder")
    caplog.set_level("DEBUG", "fastspeech")
    sealed = send(server, large).json()["measured_speaker"]
    lines = map(json.loads, speak_as(server, sealed).text.splitlines())
    assert b"".join(b64decode(line.get("audio", "")) for line in lines) == cloned.to_bytes("pcm")
    assert len(sealed) < 25_000 and sealed[:20] not in caplog.text
    assert server.post().content == before
    assert len(server.http.get(f"{server.url}/v1/audio/voices").json()["voices"]) == 3


@pytest.mark.filterwarnings("error::UserWarning")
def test_torch_takes_a_measured_speaker_too(serve, reference):
    server = serve(backend="torch", device="cpu")
    sealed = send(server, reference.read_bytes()).json()["measured_speaker"]
    spoken, usual = speak_as(server, sealed), speak_as(server, "")
    assert spoken.ok and spoken.text.endswith('"next": null}\n') and spoken.text != usual.text


def test_only_a_speaker_that_this_server_measured_is_accepted(server, serve, reference):
    sealed = send(server, reference.read_bytes()).json()["measured_speaker"]
    altered = sealed[:5000] + ("B" if sealed[5000] == "A" else "A") + sealed[5001:]
    for other, speaker in [(server, altered), (server, "é"), (server, "."), (serve(), sealed)]:
        refusal = speak_as(other, speaker)
        assert refusal.status_code == 400 and "Add it again" in refusal.text


def test_a_muffled_recording_gets_a_notice(server, reference):
    samples, rate = soundfile.read(reference)
    [notice] = send(server, wav(soxr.resample(samples, rate, 8000), 8000)).json()["notices"]
    assert "muffled" in notice


def test_a_videos_sound_is_used(server, reference):
    samples, rate = soundfile.read(reference, dtype="float32")
    with av.open(file := io.BytesIO(), "w", "mp4") as video:
        pictures, sound = video.add_stream("mpeg4", 1), video.add_stream("aac", rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
        frame.rate = rate
        for stream, content in [(pictures, av.VideoFrame(640, 480, "yuv420p")), (sound, frame)]:
            video.mux(stream.encode(content) + stream.encode(None))
    assert send(server, file.getvalue()).ok


@pytest.mark.parametrize(
    ("make", "status", "remedy"),
    [
        (lambda: b"", 400, "0 bytes"),
        (lambda: b"Dear Sir,\n" * 100, 400, "save it as WAV or FLAC"),
        (lambda: wav(np.zeros(80_000), 8000), 400, "about 15 seconds"),
        (lambda: wav(np.zeros(8000 * 61), 8000), 400, "over 60 seconds; trim it"),
        (lambda: wav(np.zeros(70_000), 1), 400, "over 60 seconds; trim it"),
        (lambda: wav(np.zeros(8000), 700_000), 400, "save it as mono"),
        (lambda: wav(np.zeros((8000, 16)), 8000), 400, "save it as mono"),
        (lambda: bytes(recordings.MAX_BYTES + 1), 413, "over 20 MB"),
        (lambda: (bytes(10**6) for _ in range(21)), 413, "over 20 MB"),  # it states no length
    ],
)
def test_an_unusable_recording_is_refused_with_a_remedy(server, make, status, remedy):
    refusal = send(server, make())
    assert refusal.status_code == status and remedy in refusal.json()["error"]["message"]
    server.wait_for_requests(0)


def test_decoding_stops_at_the_limit_when_no_header_states_the_length():
    content = b"".join(encoding.encode_stream([np.zeros(8000 * 600)], "flac", 8000))
    decoded = []
    with pytest.raises(AudioError, match="over 60 seconds"):
        decoded.extend(map(len, decoding.blocks(decoding.MemoryFile("It", content, 60))))
    assert 50 < sum(decoded) / 8000 <= 60


def test_a_playlist_does_not_open_the_file_that_it_names(server, reference, monkeypatch, tmp_path):
    (tmp_path / "own.wav").write_bytes(reference.read_bytes())
    monkeypatch.chdir(tmp_path)
    refusal = send(server, b"ffconcat version 1.0\nfile own.wav\n")
    assert refusal.status_code == 400 and "not audio or video of a known kind" in refusal.text


def test_a_recording_needs_the_key_its_own_type_and_a_voice_that_can_clone(
    serve, reference, cannot_clone
):
    server, content = serve(api_key="sesame"), reference.read_bytes()
    key = {"Authorization": "Bearer sesame"}
    assert send(server, content).status_code == 401
    assert send(server, content, **key, **{"Content-Type": "text/plain"}).status_code == 415
    assert send(server, content, **key).ok
    assert "Serve the starter voice" in send(serve(cannot_clone), content).text


def test_only_a_few_recordings_are_held_at_once(server, reference):
    head = (
        "POST /recording HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\n"
        "Content-Type: application/octet-stream\r\n\r\n"
    )
    with ExitStack() as slow:
        for _ in range(recordings.MAX_AT_ONCE):
            client = slow.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            client.sendall(head.encode())
        server.wait_for_requests(recordings.MAX_AT_ONCE)
        assert send(server, b"more").status_code == 429 and server.post().ok
    server.wait_for_requests(0)
    assert send(server, reference.read_bytes()).ok
