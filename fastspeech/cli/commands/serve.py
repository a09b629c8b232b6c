"""The `serve` command, which speaks over HTTP and Wyoming."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from fastspeech.cli.application import Job, launch
from fastspeech.common.extras import require_extra
from fastspeech.config.serving import KEY_VARIABLE, ServeConfig
from fastspeech.errors import ConfigError


def main(arguments: Sequence[str]) -> int:
    # Hydra prints its arguments for --cfg, in a sweep and in errors, so it never sees the key.
    key, others = None, []
    for argument in arguments:
        name, equals, value = argument.partition("=")
        if equals and name.lstrip("+") == "api_key":
            key = None if value == "null" else value
        else:
            others.append(argument)
    return launch("serve", partial(_run, key), others)


def _run(typed_key: str | None, job: Job[ServeConfig]) -> int:
    key = _first_key(typed_key, job.config.api_key, os.environ.get(KEY_VARIABLE))
    require_extra("Serving", "serve", "pydantic", "starlette", "uvicorn")
    if job.config.wyoming_port is not None:
        require_extra("wyoming_port", "serve", "wyoming")
    from fastspeech.server.process import run

    run(replace(job.config, api_key=key))
    return 0


def _first_key(*keys: str | None) -> str | None:
    """Return the first key given. An empty one is an error, as from `api_key=$UNSET`."""
    key = next((key.strip() for key in keys if key is not None), None)
    if key is not None and not re.fullmatch("[!-~]+", key):
        raise ConfigError(
            "The key is empty, or has a space or a character that is not ASCII. "
            f"Correct api_key or {KEY_VARIABLE}, or leave both out."
        )
    return key
