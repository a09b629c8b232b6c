"""`evaluate`."""

from collections.abc import Sequence

from fastspeech.cli.arguments import parse
from fastspeech.config import EvaluateConfig
from fastspeech.errors import ConfigError


def evaluate(arguments: Sequence[str]) -> int:
    parse("evaluate", EvaluateConfig, arguments)
    raise ConfigError("evaluate cannot score yet. Use benchmarks/intelligibility.py.")
