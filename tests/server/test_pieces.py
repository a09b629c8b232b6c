"""The pieces in which the page gets a long text's speech."""

import json
from base64 import b64decode
from itertools import pairwise

import pytest

from fastspeech.server.page import pieces
from fastspeech.synthesis.synthesiser import Synthesiser

TEXTS = {
    "plain": "Dr. Lee lives on Elm St. near the U.S. Army base.\n\nShe paid $4.50. Was it fair?",
    "markdown": "# News\n\nSee [the guide][g]. It is *very* short.\n\n```\nskip. this.\n```\n\n"
    "1. One.\n2. Two.\n\n[g]: https://example.org/guide",
    "ssml": '<speak><prosody rate="70%" pitch="+2st">First. <voice name="bob">Second. Third.'
    '</voice> Fourth.</prosody><break time="1s"/> Fifth.</speak>',
    "run-on": "and so it went on " * 30,
}


def post(server, text, start=(0, 0), **fields):
    body = {"input": text, "start": start, **fields}
    return server.http.post(f"{server.url}/preview", json=body)


def parts_and_next(response):
    _, *parts, end = map(json.loads, response.text.splitlines())
    return parts, end["next"]


def all_pieces(server, text):
    found, start = [], (0, 0)
    while start:
        parts, start = parts_and_next(post(server, text, start))
        found.append(parts)
    return found


def audio_of(parts):
    return b"".join(b64decode(part["audio"]) for part in parts)


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_the_pieces_add_up_to_the_speech_of_the_whole_text(server, voice, monkeypatch, text):
    monkeypatch.setattr(pieces, "PIECE_SECONDS", 0.1)
    found, whole = all_pieces(server, text), voice.speak(text)
    parts = [part for piece in found for part in piece]
    assert len(found) > 2 and audio_of(parts) == whole.to_bytes("pcm")
    assert [w["text"] for part in parts for w in part["words"]] == [w.text for w in whole.written]


def test_a_piece_can_start_after_any_part(server):
    text = "This opening sentence goes on, " * 5 + 'and ends. Wait <break time="12s"/> for it.'
    parts = [part for piece in all_pieces(server, text) for part in piece]
    assert {(0, 2), (1, 3)} <= {tuple(part["next"]) for part in parts}
    for earlier, later in pairwise(parts):
        assert parts_and_next(post(server, text, earlier["next"]))[0][0] == later


def test_each_piece_keeps_the_apis_limits(serve, voice):
    server = serve(max_characters=40, max_seconds=6)
    text = "One two three four. " * 5 + 'Wait <break time="20s"/> for it.'
    found = all_pieces(server, text)
    for parts in found:
        assert len(audio_of(parts)) / 2 / voice.sample_rate <= 6
        assert sum(len(word["text"]) for part in parts for word in part["words"]) <= 40
    assert b"".join(map(audio_of, found)) == voice.speak(text).to_bytes("pcm")
    assert server.post(text).status_code == 400


def test_hours_of_breaks_come_a_bounded_piece_at_a_time(server, voice):
    parts, following = parts_and_next(post(server, "Hi" + '<break time="300s"/>' * 24 + "there."))
    assert following and len(audio_of(parts)) / 2 / voice.sample_rate <= 90


def test_the_sentences_before_a_piece_are_not_synthesised(server, monkeypatch):
    said, predict = [], Synthesiser.predict
    monkeypatch.setattr(
        Synthesiser, "predict", lambda self, each: said.append(each) or predict(self, each)
    )
    text = "Not this one. " * 7000 + "The end."
    [part], following = parts_and_next(post(server, text, (7000, 0)))
    assert (len(said), following, part["words"][-1]["text"]) == (1, None, "end.")
    assert parts_and_next(post(server, "Hello.", (5, 0))) == ([], None)


def test_a_wordless_text_is_a_silence_with_a_notice(server):
    [part], following = parts_and_next(post(server, "🎉"))
    assert following is None and not any(audio_of([part])) and "silence" in part["notices"][0]


@pytest.mark.parametrize(
    ("text", "fields", "status", "remedy"),
    [
        ("a " * 50_001, {}, 400, "Speak it in parts"),
        ("a " * 700_000, {}, 413, "Speak it in parts"),
        ("Hi.", {"start": (-1, 0)}, 400, "greater than or equal to 0"),
        ("Hi.", {"speed": 0.01}, 400, "0.25 to 4"),
        ("Hi.", {"voice": "zed"}, 400, "ann, bob"),
        ('<prosody rate="20%">Hi.</prosody>', {"speed": 0.5}, 400, "Raise one"),
        ("Hi. " * 2000 + "<s>Late.", {}, 400, "<s> is not closed"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_mistake_is_refused_before_any_sound(server, text, fields, status, remedy):
    response = post(server, text, **fields)
    assert response.status_code == status and remedy in response.json()["error"]["message"]
