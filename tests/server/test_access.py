"""Other sites' pages, other names for the server, and what its log may hold."""

import pytest

PAGE = "http://localhost:5173"


def speak(server, **headers):
    return server.http.post(f"{server.url}/v1/audio/speech", json={"input": "Hi."}, headers=headers)


@pytest.mark.parametrize(
    ("headers", "key"),
    [
        ({"Host": "site.example"}, "allow_hosts"),
        ({"Host": "site.example:8000", "Origin": "http://site.example:8000"}, "allow_hosts"),
        ({"Host": "localhost.site.example"}, "allow_hosts"),
        ({"Host": "127.0.0.1.site.example"}, "allow_hosts"),
        ({"Host": "[broken"}, "allow_hosts"),
        ({"Origin": "https://site.example"}, "allow_origins"),
        ({"Origin": "null"}, "allow_origins"),
        ({"Origin": PAGE, "Sec-Fetch-Site": "same-site"}, "allow_origins"),
    ],
)
def test_another_site_is_refused_with_the_key_that_allows_it(server, headers, key):
    for refusal in (speak(server, **headers), server.http.get(server.url, headers=headers)):
        assert refusal.status_code == 403 and key in refusal.json()["error"]["message"]


@pytest.mark.parametrize(
    "host", ["LocalHost:80", "[::1]:80", "a.localhost", "host.docker.internal"]
)
def test_this_machines_own_names_and_page_are_answered(server, host):
    assert speak(server, Host=host, Origin=f"http://{host.lower()}").ok


def test_a_proxy_may_keep_or_replace_the_host(serve):
    server = serve(allow_hosts="Tts.example.org:8443, b.example")
    assert speak(server, Host="tts.example.org", Origin="https://tts.example.org").ok
    assert speak(server, Origin="https://b.example").ok
    assert speak(server, Origin="https://c.example", **{"Sec-Fetch-Site": "same-origin"}).ok
    assert speak(server, Host="c.example").status_code == 403


def test_an_allowed_page_gets_its_preflight_with_no_key_and_can_read_errors(serve):
    server = serve(allow_origins=f"https://A.example:443,{PAGE}/", api_key="sesame")

    def preflight(origin):
        asked = {"Method": "POST", "Headers": "authorization, content-type, x-stainless-os"}
        headers = {f"Access-Control-Request-{name}": value for name, value in asked.items()}
        url = f"{server.url}/v1/audio/speech"
        return server.http.options(url, headers=headers | {"Origin": origin})

    for origin in (PAGE, "https://a.example"):
        responses = [preflight(origin), speak(server, Origin=origin)]
        responses.append(speak(server, Origin=origin, Authorization="Bearer sesame"))
        assert [response.status_code for response in responses] == [200, 401, 200]
        assert {response.headers["Access-Control-Allow-Origin"] for response in responses} == {
            origin
        }
    assert "Notices" in responses[-1].headers["Access-Control-Expose-Headers"]
    assert preflight("http://localhost:5174").status_code == 403


@pytest.mark.parametrize(
    ("text", "fields", "kind"),
    [
        ("Keep ~~zebra~~ this.", {}, "struck-out text (1)"),
        ("Hello 秘密.", {}, "characters left out (1)"),
        ('<zebra>Hi</zebra><break time="1s"/>', {}, "unsupported SSML (1)"),
        ('<say-as interpret-as="zebra">zebra</say-as>', {}, "unsupported SSML (1)"),
        ("Hello.", {"zebra": 1}, "unknown fields (1)"),
        ('<phoneme ph="1">zebra</phoneme>', {}, "400 invalid_value"),
        ("Hello.", {"voice": "zebra"}, "400 invalid_value"),
    ],
)
def test_the_log_has_kinds_and_no_text(server, caplog, text, fields, kind):
    caplog.set_level("DEBUG", "fastspeech")
    server.post(text, **fields)
    server.wait_for_requests(0)
    assert kind in caplog.text and "zebra" not in caplog.text and "秘" not in caplog.text
