"""The keys of `serve`."""

import re
from dataclasses import dataclass
from pathlib import Path

from fastspeech.config.common import ckpt_key, device_key, kernels_key, precision_key, vocoder_key
from fastspeech.config.compute import PrecisionConfig
from fastspeech.config.settings import Auto, Settings, setting
from fastspeech.config.synthesis import STARTER, TEXT_FORMATS
from fastspeech.errors import ConfigError

KEY_VARIABLE = "FASTSPEECH_API_KEY"
NO_KEY = "none"
_HOST = r"[\w.-]+|\[[\da-f:]+\]"


@dataclass(frozen=True, kw_only=True)
class ServeConfig(Settings):
    """Speak over HTTP: OpenAI's speech API, and a page to try the voice on.
    Example: python -m fastspeech serve ckpt=runs/mine port=8000
    """

    ckpt: Path = ckpt_key(STARTER, "; starter is the bundled voice")
    host: str = setting(
        "127.0.0.1", "0.0.0.0 lets other machines connect", synonyms=["bind", "address"]
    )
    port: int = setting(8000, "0 takes any free one", least=0, most=65535)
    api_key: str | None = setting(
        None,
        f"a key that clients must send; or set {KEY_VARIABLE}. One is made if other machines can "
        f"connect, unless this is {NO_KEY}",
        synonyms=["key", "token"],
    )
    max_characters: int = setting(4096, "the longest text of a request", least=1)
    max_seconds: float = setting(1200.0, "the longest audio of a request", least=1)
    max_requests: int = setting(32, "how many may be in progress or waiting", least=1)
    speaker: str | None = setting(None, "who speaks when a request names none of the speakers")
    text_format: str = setting(
        "auto", "plain, ssml or markdown, when a request does not say", choices=TEXT_FORMATS
    )
    lexicon: Path | None = setting(None, "a file of lines such as: nginx = engine x")
    vocoder: str = vocoder_key()
    precision: PrecisionConfig | Auto = precision_key()
    kernels: str = kernels_key()
    device: str = device_key()
    # Threads wait for each other, so when encoders or clients take a core, two are slower than one.
    threads: int = setting(1, "for the voice on a CPU; more pay only on idle cores", least=1)
    allow_origins: str | None = setting(
        None,
        "web pages that may call the API, with commas between: http://localhost:5173",
        synonyms=["cors", "origins", "allowed_origins"],
    )
    allow_hosts: str | None = setting(
        None,
        "names by which a reverse proxy reaches a loopback server, with commas between",
        synonyms=["hosts", "allowed_hosts"],
    )

    def __post_init__(self) -> None:
        super().__post_init__()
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
        """Those of `allow_origins`, as a browser writes them."""
        listed = (origin.rstrip("/") for origin in _listed(self.allow_origins))
        return [re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", each) for each in listed]

    @property
    def hosts(self) -> list[str]:
        """Those of `allow_hosts`, without their ports."""
        return [re.sub(r":\d+$", "", host) for host in _listed(self.allow_hosts)]


def _listed(text: str | None) -> list[str]:
    return (text or "").lower().replace(",", " ").split()
