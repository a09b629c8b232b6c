import asyncio
import logging
import re
import signal
import socket
import subprocess
import sys
from contextlib import asynccontextmanager
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from wyoming.client import AsyncTcpClient
from wyoming.event import Event, async_read_event
from wyoming.info import Describe, Info
from wyoming.ping import Ping
from wyoming.tts import (
    Synthesize,
    SynthesizeChunk,
    SynthesizeStart,
    SynthesizeStop,
    SynthesizeVoice,
)

from fastspeech.cli import main
from fastspeech.common import extras
from fastspeech.common.languages import locale_code
from fastspeech.config import ServeConfig
from fastspeech.errors import ConfigError
from fastspeech.server import process, streaming
from fastspeech.server.scheduler import Scheduler
from fastspeech.server.wyoming import WyomingServer, transport
from fastspeech.server.wyoming.info import describe

from ..helpers import ROOT

LONG = "This goes on for a long time. " * 130


@pytest.fixture(scope="module")
def scheduler(three_speakers):
    with Scheduler(ServeConfig(ckpt=three_speakers)) as loaded:
        yield loaded


@pytest.fixture
def talk(scheduler, monkeypatch, caplog):
    """Runs a conversation, given a client and the port, with a server that has these keys."""
    caplog.set_level(logging.DEBUG, "fastspeech")

    def run(conversation, **keys):
        monkeypatch.setattr(scheduler, "config", replace(scheduler.config, **keys))
        monkeypatch.setattr(scheduler, "stopping", asyncio.Event())

        async def served():
            with process.listen("127.0.0.1", 0) as listener:
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**14)
                server, port = WyomingServer(scheduler, listener), listener.getsockname()[1]
                await server.start()
                try:
                    async with asyncio.timeout(60), AsyncTcpClient("127.0.0.1", port) as client:
                        return await conversation(client, port)
                finally:
                    scheduler.stopping.set()
                    await server.stop()

        return asyncio.run(served())

    yield run
    assert scheduler.requests == 0


async def send(client, *messages):
    for message in messages:
        await client.write_event(message if isinstance(message, Event) else message.event())


async def until(client, last):
    events = []
    while event := await client.read_event():
        events.append(event)
        if event.type == last:
            break
    return events


def asking(*messages, last=None):
    async def conversation(client, port):
        await send(client, *messages)
        return await until(client, last)

    return conversation


def streamed(text, voice=None, size=3):
    """The events that Home Assistant sends."""
    chunks = [SynthesizeChunk(text[i : i + size]) for i in range(0, len(text), size)]
    return [SynthesizeStart(voice), *chunks, Synthesize(text, voice), SynthesizeStop()]


def assert_says(events, speech):
    pcm = b"".join(event.payload for event in events if event.type == "audio-chunk")
    np.testing.assert_allclose(np.frombuffer(pcm, "<i2") / 32768, speech.audio, atol=1e-3)


async def wait_for(condition):
    while not condition():
        await asyncio.sleep(0.01)


@asynccontextmanager
async def raw(port, data):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(data)
    yield SimpleNamespace(read_event=lambda: async_read_event(reader))
    writer.close()


def test_describe_lists_each_speaker_with_the_language_and_the_terms(talk):
    [event] = talk(asking(Describe(), last="info"))
    [program] = Info.from_event(event).tts
    assert program.installed and program.supports_synthesize_streaming
    assert [each.name for each in program.voices] == ["ann", "bob", "<i>cy</i>"]
    bob = program.voices[1]
    assert (bob.installed, bob.languages, bob.description) == (True, ["en_US"], "bob (starter)")
    assert "CC-BY-4.0" in bob.attribution.name and "LibriSpeech" in bob.attribution.name


def test_languages_have_home_assistants_codes(scheduler, monkeypatch):
    codes = {"en-gb-x-rp": "en_GB", "es-419": "es", "de": "de", "cmn": "zh_CN", "yue": "zh_HK"}
    assert {ours: locale_code(ours) for ours in codes} == codes
    monkeypatch.setattr(scheduler.voice, "language", "characters")
    with pytest.raises(ConfigError, match="Set wyoming_language"):
        describe(scheduler)
    monkeypatch.setattr(scheduler, "config", ServeConfig(wyoming_port=0, wyoming_language="gl"))
    assert describe(scheduler).tts[0].voices[0].languages == ["gl"]


@pytest.mark.parametrize("asked", [SynthesizeVoice("bob"), SynthesizeVoice("ann", speaker="bob")])
def test_synthesize_gives_the_speakers_samples(talk, voice, asked):
    events = talk(asking(Synthesize("It costs $4.07. Pay.", asked), last="audio-stop"))
    assert (events[0].type, events[0].data["rate"]) == ("audio-start", voice.sample_rate)
    assert_says(events, voice.speak("It costs $4.07. Pay.", speaker="bob"))


def test_streamed_text_is_spoken_before_its_end_once_and_as_the_whole_is(talk, voice, caplog):
    text = "Dr. Smith paid $4.07. That is *very* cheap! 🎉 ... Is it not?"

    async def conversation(client, port):
        *opening, whole, stop = streamed(text, SynthesizeVoice("bob"))
        await send(client, *opening)
        early = await until(client, "audio-chunk")
        await send(client, whole, stop, Ping("still here"))
        return early + await until(client, "pong")

    events = talk(conversation)
    others = [event.type for event in events if event.type != "audio-chunk"]
    assert others == ["audio-start", "audio-stop", "synthesize-stopped", "pong"]
    assert f"Spoke {len(text)} characters" in caplog.text
    assert "Smith" not in caplog.text and "🎉" not in caplog.text
    assert_says(events, voice.speak(text, speaker="bob"))


def test_a_stream_with_no_chunks_speaks_its_whole_text(talk, voice):
    messages = SynthesizeStart(), Synthesize("Hello."), SynthesizeStop()
    assert_says(talk(asking(*messages, last="synthesize-stopped")), voice.speak("Hello."))


def test_streamed_ssml_keeps_its_breaks(talk, voice):
    text = '<speak>One. Two more. <break time="2s"/> Three.</speak>'
    assert_says(talk(asking(*streamed(text), last="synthesize-stopped")), voice.speak(text))


@pytest.mark.parametrize("text", ["", "🎉", "..."])
def test_a_stream_with_no_words_ends_as_usual(talk, text):
    events = talk(asking(Event("unknown"), *streamed(text), last="synthesize-stopped"))
    assert [event.type for event in events[-2:]] == ["audio-stop", "synthesize-stopped"]


@pytest.mark.parametrize(
    ("messages", "code", "remedy"),
    [
        ([Synthesize("Hi.", SynthesizeVoice("secret"))], "invalid_value", "Choose from: ann"),
        (streamed("Hi.", SynthesizeVoice("secret")), "invalid_value", "Choose from: ann"),
        ([Synthesize("<speak>secret</p>")], "invalid_value", "SSML"),
        ([Synthesize("secret", text_format="html")], "invalid_value", "text or ssml"),
        ([Event("synthesize", {"text": ["secret"]})], "invalid_value", "a string"),
        ([Event("synthesize")], "invalid_value", "no text"),
        ([SynthesizeChunk("secret")], "invalid_event", "synthesize-start"),
        ([SynthesizeStart(), SynthesizeStart()], "invalid_event", "synthesize-start"),
        ([Synthesize("secret " * 15)], "string_above_max_length", "max_characters"),
        (streamed("secret " * 150), "string_above_max_length", "max_characters"),
        (streamed("A secret. " * 10), "audio_too_long", "max_seconds"),
    ],
)
def test_a_mistake_gets_an_error_event_and_stays_out_of_the_log(
    talk, caplog, messages, code, remedy
):
    error = talk(asking(*messages), max_characters=100, max_seconds=3)[-1]
    assert (error.type, error.data["code"]) == ("error", code) and remedy in error.data["text"]
    assert code in caplog.text and "secret" not in caplog.text


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b'POST / HTTP/1.1\r\nHost: localhost\r\n\r\n{"type": "describe"}\n', "invalid_event"),
        (b'{"kind": 1}\n', "invalid_event"),
        (b'{"type": "describe", "data_length": "9"}\n', "invalid_event"),
        (b'{"type": ' + b"[" * 50_000 + b"\n", "invalid_event"),
        (b'{"type": "describe", "data_length": 1000000000}\n', "request_too_large"),
        (b'{"type": "describe", "payload_length": 1000000000}\n', "request_too_large"),
        (b"{" + b" " * 200_000, "request_too_large"),
        (b'{"type": "desc', "request_timeout"),
        (b'{"type": "describe", "data_length": 9}\n{', "request_timeout"),
        (b"", "request_timeout"),
    ],
    ids=lambda value: str(value[:40]),
)
def test_what_is_not_a_whole_event_ends_the_connection(talk, monkeypatch, data, code):
    if code == "request_timeout":
        monkeypatch.setattr(transport, "EVENT_SECONDS" if data else "IDLE_SECONDS", 0.2)

    async def conversation(client, port):
        async with raw(port, data) as other:
            return await until(other, None)

    assert [event.data.get("code") for event in talk(conversation)] == [code]


def test_a_stream_holds_one_place_until_its_client_leaves(talk, scheduler):
    async def conversation(client, port):
        async with AsyncTcpClient("127.0.0.1", port) as first:
            await send(first, SynthesizeStart())
            await until(first, "audio-start")
            refusal = await asking(Synthesize("Hello."))(client, port)
        await wait_for(lambda: scheduler.requests == 0)
        return refusal

    [error] = talk(conversation, max_requests=1)
    assert error.data["code"] == "rate_limit_exceeded"


@pytest.mark.parametrize("messages", [[Synthesize(LONG)], streamed(LONG, size=1000)])
def test_work_stops_when_the_client_leaves(talk, scheduler, caplog, messages):
    async def conversation(client, port):
        await asking(*messages, last="audio-chunk")(client, port)
        await client.disconnect()
        await wait_for(lambda: scheduler.requests == 0)

    talk(conversation)
    assert float(re.search(r"([\d.]+) s of audio. The client left", caplog.text)[1]) < 60


def test_a_client_that_stops_reading_is_dropped(talk, monkeypatch, caplog):
    async def conversation(client, port):
        await asking(Synthesize(LONG), last="audio-chunk")(client, port)
        # The limit includes the audio's length, which is far more than a test should wait.
        monkeypatch.setattr(streaming, "STALL_SECONDS", -1000)
        await wait_for(lambda: "The client stopped reading" in caplog.text)

    talk(conversation)


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["wyoming_host=0.0.0.0"], "Add wyoming_port=10200"),
        (["wyoming_port=0", "wyoming_host="], "wyoming_host is empty"),
        (["wyoming_port=0", "wyoming_language=English"], "such as gl"),
        (["wyoming_port={taken}", "ckpt=nowhere"], "set another wyoming_port="),
    ],
)
def test_a_mistake_is_named_before_serving(arguments, remedy, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        filled = [each.format(taken=taken.getsockname()[1]) for each in arguments]
        assert main(["serve", "port=0", *filled]) == 2
    assert remedy in capsys.readouterr().err


def test_without_the_package_the_error_names_it(monkeypatch, capsys):
    monkeypatch.setattr(extras, "find_spec", lambda name: name != "wyoming")
    assert main(["serve", "port=0", "wyoming_port=0"]) == 2
    assert "pip install wyoming" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("keys", "host", "warns"),
    [([], "127.0.0.1", False), (["wyoming_host=0.0.0.0"], "0.0.0.0", True)],
)
def test_only_wyoming_host_opens_it_to_others(monkeypatch, capsys, keys, host, warns):
    class Unbound(socket.socket):
        def getsockname(self):
            return self.address

    def listen(host, port, *_):
        listener = Unbound()
        listener.address = host, port
        return listener

    monkeypatch.setattr(process, "listen", listen)
    monkeypatch.setattr(process.Server, "run", lambda *_: None)
    assert main(["serve", "host=0.0.0.0", "wyoming_port=10200", *keys]) == 0
    said = capsys.readouterr().err
    assert f"Wyoming on {host}, port 10200" in said and ("It has no key" in said) == warns


@pytest.mark.slow
def test_sigterm_lets_a_stream_finish_ends_the_rest_and_exits_with_0():
    async def conversation(port):
        idle, short, endless = clients = [AsyncTcpClient("127.0.0.1", port) for _ in range(3)]
        for client in clients:
            await client.connect()
        for client in (short, endless):
            await asking(SynthesizeStart(), last="audio-start")(client, port)
        server.send_signal(signal.SIGTERM)
        ends = [(await until(idle, None))[-1]]
        await send(short, SynthesizeChunk("Goodbye."), SynthesizeStop())
        ends += [(await until(short, "synthesize-stopped"))[-1], (await until(endless, None))[-1]]
        for client in clients:
            await client.disconnect()
        return [event.data.get("code", event.type) for event in ends]

    command = [sys.executable, "-m", "fastspeech", "serve", "port=0", "wyoming_port=0"]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = next(line for line in server.stderr if line.startswith("Serving Wyoming"))
            port = int(re.search(r"port (\d+)", said)[1])
            ends = asyncio.run(asyncio.wait_for(conversation(port), 60))
            assert ends == ["shutting_down", "synthesize-stopped", "shutting_down"]
            assert "Traceback" not in server.stderr.read() and server.wait(60) == 0
        finally:
            server.kill()
