"""Checks that raise `ConfigError`, with the key's name, for a value that is out of range."""

import math
from collections.abc import Collection

from fastspeech.errors import ConfigError


def at_least(minimum: float, key: str, value: float) -> None:
    if not minimum <= value < math.inf:
        raise ConfigError(f"{key} must be at least {minimum}, not {value}.")


def below(limit: float, key: str, value: float) -> None:
    if not 0 <= value < limit:
        raise ConfigError(f"{key} must be from 0 to less than {limit}, not {value}.")


def one_of(choices: Collection[str], key: str, value: str) -> None:
    if value not in choices:
        raise ConfigError(f"{key}={value} is not known. Choose from: {', '.join(choices)}.")
