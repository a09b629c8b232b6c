"""Notices: warnings for a voice's caller, which are logged and kept with their speech."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collected: ContextVar[list[str] | None] = ContextVar("notices", default=None)
_kinds: ContextVar[Counter[str] | None] = ContextVar("kinds", default=None)


def notify(log: logging.Logger, kind: str, message: str, logged: set[str] | None = None) -> None:
    """Log and collect a notice. `kind` is a few words that quote nothing of the text.

    A message that is in `logged` is not logged again, but each caller still gets it.
    """
    if (collected := _collected.get()) is not None and message not in collected:
        collected.append(message)
    if (kinds := _kinds.get()) is not None:
        kinds[kind] += 1
    elif logged is None or message not in logged:
        log.warning(message, stacklevel=2)
        if logged is not None:
            logged.add(message)


@contextmanager
def counting(kinds: Counter[str]) -> Iterator[None]:
    """Count this thread's notices by kind, and log none: the text is someone else's."""
    token = _kinds.set(kinds)
    try:
        yield
    finally:
        _kinds.reset(token)


@contextmanager
def collecting(notices: list[str]) -> Iterator[list[str]]:
    """Add the notices that this thread gives within the block to `notices`."""
    token = _collected.set(notices)
    try:
        yield notices
    finally:
        _collected.reset(token)


@contextmanager
def silenced(package: str) -> Iterator[None]:
    """Let a package log nothing but errors within the block."""
    log = logging.getLogger(package)
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)
