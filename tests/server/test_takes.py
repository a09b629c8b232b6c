"""`temperature`, `seed` and `reference` on a server."""

import pytest

from fastspeech.config.synthesis import MAX_SEED

from .test_api import TEXT, assert_sounds_like


def said(server, **fields):
    response = server.post(TEXT, response_format="wav", **fields)
    assert response.status_code == 200, response.text
    return response.content


def test_a_request_chooses_its_take_and_otherwise_has_the_servers(serve, voice):
    server = serve(temperature=1.3, seed=4)
    for fields in ({}, {"seed": 0}, {"temperature": 0}, {"temperature": 0.4, "seed": MAX_SEED}):
        expected = voice.speak(TEXT, **{"temperature": 1.3, "seed": 4} | fields)
        assert_sounds_like(said(server, **fields), "wav", expected)
    assert said(server) == said(server, seed=None) != said(server, seed=5)


@pytest.mark.parametrize(
    ("name", "value"),
    [("temperature", value) for value in (-1, 2.5, "hot")]
    + [("seed", value) for value in (-1, 2**64, 1.5)],
)
def test_a_bad_take_is_the_clients_mistake(server, name, value):
    response = server.post(**{name: value})
    assert response.status_code == 400 and name in response.json()["error"]["message"]


def test_a_server_speaks_as_its_reference_and_does_not_name_it(serve, voice, reference):
    server, expected = serve(reference=reference), voice.clone(reference).speak(TEXT)
    for name in ("alloy", "me"):
        assert_sounds_like(said(server, voice=name), "wav", expected)
    for page in ("", "health", "v1/models"):
        assert reference.stem not in server.http.get(f"{server.url}/{page}").text
