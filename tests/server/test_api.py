import base64
import io
import json
import wave
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import openai
import pytest
import soxr

from fastspeech.audio.encoding import SYNTHETIC_COMMENT, encode

from ..helpers import comment_tag

TEXT = "Good morning. It is 5 o'clock."
ASK = {"model": "tts-1", "voice": "alloy", "input": TEXT}
CODECS = {
    "mp3": ("audio/mpeg", "mp3"),
    "opus": ("audio/ogg", "opus"),
    "aac": ("audio/aac", "aac"),
    "flac": ("audio/flac", "flac"),
    "wav": ("audio/wav", "pcm_s16le"),
    "pcm": ("audio/pcm", None),
}


def decoded(data, format):
    """At 24 kHz."""
    if format == "pcm":
        return np.frombuffer(data, "<i2") / 32767
    with av.open(io.BytesIO(data)) as file:
        [stream] = file.streams.audio
        assert stream.codec.canonical_name == CODECS[format][1] and stream.channels == 1
        assert stream.rate == (48_000 if format == "opus" else 24_000)  # as Opus always decodes
        convert = av.AudioResampler("flt", "mono", 24_000)
        frames = [new for frame in [*file.decode(stream), None] for new in convert.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])


def assert_sounds_like(data, format, speech):
    heard, meant = decoded(data, format), soxr.resample(speech.audio, speech.sample_rate, 24_000)
    if format in ("flac", "wav", "pcm"):
        np.testing.assert_allclose(heard, meant, atol=1e-4)
        return
    assert 0 <= len(heard) - len(meant) + 100 < 2600  # an encoder's delay, and its last frame
    delay = np.correlate(heard[:14_000], meant[:12_000]).argmax()
    heard = heard[delay:][: len(meant)]
    assert np.corrcoef(heard, meant[: len(heard)])[0, 1] > 0.95


def events_of(lines):
    return [json.loads(line.removeprefix("data: ")) for line in lines if line]


def notices(response):
    return json.loads(response.headers.get("X-Fastspeech-Notices", "[]"))


@pytest.fixture(scope="module")
def speech(voice):
    return voice.speak(TEXT)


@pytest.mark.parametrize("format", CODECS)
def test_the_official_client_gets_a_whole_file(server, speech, format):
    response = server.client.audio.speech.create(**ASK, response_format=format)
    headers = response.response.headers
    assert headers["Content-Type"] == CODECS[format][0]
    assert int(headers["Content-Length"]) == len(response.content)
    assert_sounds_like(response.content, format, speech)
    assert format == "pcm" or comment_tag(response.content) == SYNTHETIC_COMMENT
    if format == "wav":
        with wave.open(io.BytesIO(response.content)) as file:
            assert file.getnframes() == round(speech.seconds * 24_000)
    if format in ("mp3", "opus", "flac"):
        with av.open(io.BytesIO(response.content)) as file:
            assert file.duration / 1e6 == pytest.approx(speech.seconds, abs=0.08)


@pytest.mark.parametrize("format", CODECS)
def test_the_official_client_gets_a_stream_of_audio_or_of_events(server, speech, format):
    create = server.client.audio.speech.with_streaming_response.create
    with create(**ASK, response_format=format) as response:
        assert response.headers["Content-Type"] == CODECS[format][0]
        assert response.headers["Transfer-Encoding"] == "chunked"
        audio = b"".join(response.iter_bytes())
    assert_sounds_like(audio, format, speech)

    with create(**ASK, response_format=format, stream_format="sse") as response:
        assert response.headers["Content-Type"] == "text/event-stream"
        *deltas, done = events_of(response.iter_lines())
    assert len(deltas) > 1 and {delta["type"] for delta in deltas} == {"speech.audio.delta"}
    assert b"".join(base64.b64decode(delta["audio"]) for delta in deltas) == audio
    frames = speech.mel.shape[1]
    usage = {"input_tokens": len(TEXT), "output_tokens": frames, "total_tokens": len(TEXT) + frames}
    assert (done["type"], done["usage"]) == ("speech.audio.done", usage)


def test_the_default_is_a_whole_mp3_and_null_is_absent(server, speech):
    response = server.post(TEXT, speed=None, voice=None, instructions=None, response_format=None)
    assert "Content-Length" in response.headers and not notices(response)
    assert_sounds_like(response.content, "mp3", speech)
    assert "Content-Length" not in server.post(stream_format="audio").headers


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ({"speed": 1.5}, {"pace": 1.5}),
        ({"voice": "bob"}, {"speaker": "bob"}),
        ({"voice": {"id": "ann+bob"}}, {"speaker": ["ann", "bob"]}),
        ({"pitch": 3, "energy": -6}, {"pitch": 3, "energy": -6}),
        ({"pitch_range": 0, "text_format": "plain"}, {"pitch_range": 0, "text_format": "plain"}),
    ],
)
def test_the_fields_reach_the_voice(server, voice, fields, options):
    text = "Say <sub alias='this'>that</sub>."
    response = server.post(text, response_format="pcm", sample_rate=22_050, **fields)
    assert response.content == voice.speak(text, **options).to_bytes("pcm")
    assert response.content != voice.speak(text).to_bytes("pcm")


def test_the_servers_own_speaker_lexicon_and_format_are_the_defaults(serve, voice, tmp_path):
    (tmp_path / "words").write_text("nginx = engine x")
    options = {"speaker": "bob", "lexicon": tmp_path / "words", "text_format": "plain"}
    server, text = serve(**options), "Use <p> in nginx."
    response = server.post(text, voice="nova", response_format="pcm")
    assert response.content == voice.speak(text, **options).to_bytes("pcm", 24_000)
    assert server.http.get(f"{server.url}/v1/audio/voices").json()["voices"][0]["id"] == "bob"


def test_a_request_cannot_name_a_file(server, tmp_path):
    (tmp_path / "words").write_text("hello = goodbye")
    response = server.post(lexicon=str(tmp_path / "words"))
    assert response.content == server.post().content
    assert notices(response) == ["Ignoring unknown fields: 'lexicon'."]


def test_each_fallback_is_told_to_its_own_client(server):
    fields = {"voice": "alloy", "model": "tts-1", "instructions": "Whisper."}
    for _ in range(2):
        said = " ".join(notices(server.post("Hello 中.", **fields)))
        assert all(cause in said for cause in ("'alloy'", "'ann'", "model", "instructions", "中"))
    assert not notices(server.post(voice="ann", model="fastspeech"))
    lines = server.post("One. Two. Three 中.", stream_format="sse").text.splitlines()
    assert "中" in events_of(lines)[-1]["notices"][0]


def test_many_notices_do_not_outgrow_a_header(server):
    response = server.post("".join(f"<t{number}/>" for number in range(100)) + "Hello.")
    assert len(response.headers["X-Fastspeech-Notices"]) < 2100
    assert f"{101 - len(notices(response))} more" in notices(response)[-1]


def test_models_and_voices_are_listed(server):
    assert [model.id for model in server.client.models.list()] == ["fastspeech"]
    assert server.client.models.retrieve("tts-1").id == "fastspeech"
    models, voices = (server.http.get(f"{server.url}/v1/audio/{k}") for k in ("models", "voices"))
    assert models.json()["models"][0]["id"] == "fastspeech"
    assert voices.json()["voices"][1] == {"id": "bob", "name": "bob"}


@pytest.mark.parametrize("stream_format", [None, "audio", "sse"])
@pytest.mark.parametrize(
    ("fields", "param", "remedy"),
    [
        ({"input": ""}, "input", "no words"),
        ({"input": None}, "input", "required"),
        ({"input": ["a"]}, "input", "string"),
        ({"input": "a" * 4097}, "input", "4,096"),
        ({"input": "Use the <p> tag."}, "input", "text_format=plain"),
        ({"input": "Hi." + '<break time="300s"/>' * 5}, "input", "1200 s"),
        ({"input": '<prosody rate="20%">Hi.</prosody>', "speed": 0.25}, "speed", "rate"),
        ({"voice": "zed"}, "voice", "ann, bob"),
        ({"speed": 4.5}, "speed", "4"),
        ({"speed": "nan"}, "speed", "finite"),
        ({"response_format": "m4a"}, "response_format", "'mp3'"),
        ({"sample_rate": 10**6}, "sample_rate", "48000"),
        ({"sample_rate": 22_050, "response_format": "opus"}, None, "24000"),
        ({"pitch": 13}, None, "-12 to 12"),
        ({"text_format": "latex"}, None, "markdown"),
    ],
)
def test_a_mistake_gets_openais_error_with_the_remedy(server, fields, param, remedy, stream_format):
    with pytest.raises(openai.BadRequestError) as caught:
        server.client.audio.speech.create(
            **ASK, extra_body={**fields, "stream_format": stream_format}
        )
    assert (caught.value.type, caught.value.param) == ("invalid_request_error", param)
    assert remedy in caught.value.body["message"] and caught.value.code


@pytest.mark.parametrize(
    ("method", "path", "body", "kind", "status"),
    [
        ("POST", "/v1/audio/speech", b"{", "application/json", 400),
        ("POST", "/v1/audio/speech", b"[]", "application/json", 400),
        ("POST", "/v1/audio/speech", b'{"input": "caf\xe9"}', "application/json", 400),
        ("POST", "/v1/audio/speech", b'{"input": "\\ud800"}', "application/json", 400),
        ("POST", "/v1/audio/speech", b'{"input": "Hi"}', "text/plain", 415),
        ("POST", "/v1/audio/speech", 10**6, "application/json", 413),
        ("GET", "/v1/audio/speech", b"", "", 405),
        ("POST", "/audio/speech", b"{}", "application/json", 404),
    ],
)
def test_every_refusal_has_the_same_shape(server, method, path, body, kind, status):
    headers = {"Content-Type": kind}
    response = server.http.request(method, server.url + path, data=bytes(body), headers=headers)
    assert response.status_code == status
    assert response.json()["error"].keys() == {"message", "type", "param", "code"}


def test_a_body_of_no_stated_length_has_the_same_limit(server):
    chunks, headers = iter([b" " * 10**5] * 3), {"Content-Type": "application/json"}
    response = server.http.post(f"{server.url}/v1/audio/speech", data=chunks, headers=headers)
    assert response.status_code == 413 and "max_characters" in response.json()["error"]["message"]


@pytest.mark.parametrize("stream_format", [None, "audio"])
@pytest.mark.parametrize("text", ["🎉", "...", "---", "<speak></speak>"])
def test_a_wordless_input_is_a_short_silence_with_a_notice(server, text, stream_format):
    response = server.post(text, response_format="pcm", stream_format=stream_format)
    assert response.ok and not any(response.content)
    assert 0.1 < len(response.content) / 48_000 < 0.5
    assert "short silence" in notices(response)[-1]
    assert len(server.post(text, stream_format=stream_format).content) > 500  # as MP3


def test_public_voices_opens_only_the_lists_that_open_webui_asks_for(serve):
    server = serve(api_key="open-sesame", public_voices=True)
    voices, models = (server.http.get(f"{server.url}/v1/audio/{k}") for k in ("voices", "models"))
    assert voices.json()["voices"][0] == {"id": "ann", "name": "ann"} and models.ok
    assert server.post().status_code == 401
    assert server.http.get(f"{server.url}/v1/models").status_code == 401


def test_a_key_guards_all_but_the_page_and_health(serve, caplog):
    caplog.set_level("DEBUG", "fastspeech")
    server = serve(api_key="open-sesame")
    with pytest.raises(openai.AuthenticationError):
        server.client.audio.speech.create(**ASK)
    assert server.client.with_options(api_key="open-sesame").audio.speech.create(**ASK).content
    for path in ("v1/models", "v1/models/a", "v1/audio/models", "v1/audio/voices"):
        assert server.http.get(f"{server.url}/{path}").status_code == 401
    for headers in ({}, {"Authorization": "Bearer é"}, {"Authorization": "Basic open-sesame"}):
        response = server.http.post(f"{server.url}/preview", json=ASK, headers=headers)
        assert response.status_code == 401
    pages = [server.http.get(f"{server.url}/{path}") for path in ("", "health")]
    assert all(page.ok and "sesame" not in page.text for page in pages)
    assert "Spoke" in caplog.text and "sesame" not in caplog.text and "morning" not in caplog.text


def test_sixteen_clients_each_get_the_audio_of_their_own_request(server, voice):
    def ask(number):
        text, speaker = f"I read {number} books. Did you?", voice.speakers[number % 3]
        return text, speaker, 1 + number / 16, list(CODECS)[number % 6]

    def fetch(number):
        text, speaker, speed, format = ask(number)
        return server.client.audio.speech.create(
            model="tts-1", input=text, voice=speaker, speed=speed, response_format=format
        ).content

    with ThreadPoolExecutor(16) as clients:
        responses = list(clients.map(fetch, range(16)))
    for number, response in enumerate(responses):
        text, speaker, pace, format = ask(number)
        blocks = (part.audio for part in voice.stream(text, speaker=speaker, pace=pace))
        assert response == encode(blocks, format, voice.sample_rate, 24_000, synthetic=True)


def test_a_stream_is_tagged_unless_it_is_wav(server):
    def streamed(format):
        create = server.client.audio.speech.create
        return create(**ASK, response_format=format, stream_format="audio").content

    assert comment_tag(streamed("mp3")) == SYNTHETIC_COMMENT
    assert streamed("wav")[44:] == streamed("pcm")
