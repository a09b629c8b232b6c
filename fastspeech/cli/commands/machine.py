"""`doctor` and `build`."""

import logging
from collections.abc import Sequence

from fastspeech.cli.arguments import parse
from fastspeech.config import BuildConfig
from fastspeech.errors import ConfigError

log = logging.getLogger(__name__)


def doctor(arguments: Sequence[str]) -> int:
    if arguments:
        raise ConfigError(f"doctor takes no keys. Leave out {arguments[0]!r}.")
    from fastspeech.doctor import examine

    return 0 if examine() else 1


def build(arguments: Sequence[str]) -> int:
    config = parse("build", BuildConfig, arguments)
    from fastspeech.ops.native.build import prebuild

    for path in prebuild(config.cuda):
        log.info(f"Wrote {path}.")
    return 0
