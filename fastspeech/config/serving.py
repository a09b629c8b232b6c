"""The keys of `serve`."""

import re
from dataclasses import dataclass
from pathlib import Path

from fastspeech.config.common import (
    backend_key,
    ckpt_key,
    device_key,
    kernels_key,
    lexicon_key,
    precision_key,
    reference_key,
    vocoder_key,
)
from fastspeech.config.compute import PrecisionConfig
from fastspeech.config.settings import Auto, Settings, setting
from fastspeech.config.synthesis import STARTER, TEXT_FORMATS, seed_key, temperature_key
from fastspeech.errors import ConfigError

KEY_VARIABLE = "FASTSPEECH_API_KEY"
NO_KEY = "none"
_HOST = r"[\w.-]+|\[[\da-f:]+\]"


@dataclass(frozen=True, kw_only=True)
class ServeConfig(Settings):
    """Speak over HTTP: OpenAI's speech API, and a page to try the voice on.
    With wyoming_port, it speaks for Home Assistant too.
    Example: python -m fastspeech serve ckpt=runs/mine port=8000
    """

    ckpt: Path = ckpt_key(STARTER, topic="Voice")
    speaker: str | None = setting(
        None,
        "Speaker for requests that name none of the voice's own. The default is the voice's first.",
    )
    reference: Path | None = reference_key()
    vocoder: str = vocoder_key()
    temperature: float = temperature_key()
    seed: int = seed_key()
    text_format: str = setting(
        "auto",
        "Markup of the text when a request does not say: plain, ssml, markdown or html; auto "
        "detects it.",
        choices=TEXT_FORMATS,
    )
    lexicon: Path | None = lexicon_key()

    host: str = setting(
        "127.0.0.1",
        "Address to listen on. With 0.0.0.0, other machines can connect.",
        synonyms=["bind", "address"],
        topic="Network and access",
    )
    port: int = setting(
        8000, "Port to listen on. With 0, the server takes any free one.", minimum=0, maximum=65535
    )
    api_key: str | None = setting(
        None,
        f"Key that clients must send, in place of {KEY_VARIABLE}. If other machines can connect "
        f"and no key is set, the server makes one; api_key={NO_KEY} serves with no key.",
        synonyms=["key", "token"],
    )
    public_voices: bool = setting(
        False, "List the speakers' names to clients that send no key, as Open WebUI needs."
    )
    allow_origins: str | None = setting(
        None,
        "Origins of the web pages that may call the API, separated by commas, such as "
        "http://localhost:5173.",
        synonyms=["cors", "origins", "allowed_origins"],
    )
    allow_hosts: str | None = setting(
        None,
        "Host names by which a reverse proxy reaches a loopback server, separated by commas.",
        synonyms=["hosts", "allowed_hosts"],
    )

    wyoming_port: int | None = setting(
        None,
        "Port on which to serve Home Assistant's Wyoming protocol too. The usual one is 10200.",
        minimum=0,
        maximum=65535,
        topic="Home Assistant",
    )
    wyoming_host: str | None = setting(
        None,
        "Address for Wyoming, which has no key. It is 127.0.0.1 whatever host is; with 0.0.0.0, "
        "any machine that reaches this one can use the voice.",
    )
    wyoming_language: str | None = setting(
        None, "Language under which Home Assistant lists the voice. The default is the voice's own."
    )

    max_characters: int = setting(
        4096, "Most characters of text in one request.", minimum=1, topic="Limits"
    )
    max_seconds: float = setting(1200.0, "Most seconds of audio for one request.", minimum=1)
    max_requests: int = setting(
        32, "Most requests that may be in progress or waiting at once.", minimum=1
    )

    device: str = device_key(topic="Hardware and speed")
    precision: PrecisionConfig | Auto = precision_key()
    backend: str = backend_key()
    kernels: str = kernels_key()
    # torch's threads wait for each other, so when a client takes a core, two are slower than one.
    threads: int | Auto = setting(
        None,
        "CPU threads for the voice; auto is one for each core, or with backend=torch one in all.",
        minimum=1,
        auto=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for key in ("wyoming_host", "wyoming_language"):
            if getattr(self, key) is not None and self.wyoming_port is None:
                raise ConfigError(f"{key} does nothing without a port. Add wyoming_port=10200.")
        language = self.wyoming_language
        if language is not None and not re.fullmatch(r"[a-z]{2,3}(?:[-_][A-Za-z\d]+)*", language):
            raise ConfigError(f"wyoming_language is {language!r}. Give a code such as gl or pt_BR.")
        for origin in self.origins:
            if not re.fullmatch(rf"\*|[a-z][a-z\d+.-]*://(?:{_HOST})(?::\d+)?", origin, re.ASCII):
                raise ConfigError(
                    f"allow_origins has {origin!r}. Give a page's address with no path, "
                    "such as http://localhost:5173."
                )
        for host in self.hosts:
            if not re.fullmatch(r"[\w.-]+", host, re.ASCII):
                raise ConfigError(f"allow_hosts has {host!r}. Give a name such as tts.example.org.")

    @property
    def origins(self) -> list[str]:
        """The origins in `allow_origins`, as a browser writes them."""
        listed = (origin.rstrip("/") for origin in _listed(self.allow_origins))
        return [re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", each) for each in listed]

    @property
    def hosts(self) -> list[str]:
        """The names in `allow_hosts`, without their ports."""
        return [re.sub(r":\d+$", "", host) for host in _listed(self.allow_hosts)]


def _listed(text: str | None) -> list[str]:
    return (text or "").lower().replace(",", " ").split()
