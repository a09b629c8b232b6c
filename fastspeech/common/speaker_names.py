"""Telling which of a voice's speakers is the one of recordings that name none."""

from collections.abc import Iterable


class OwnName(str):
    """The name that `voice.name` gave to the speaker of recordings that name none.

    The mark is on the name, so it goes wherever that speaker goes, even in a list of names.
    """


def own_name(names: Iterable[str]) -> OwnName | None:
    """Return the name that is marked as an `OwnName`, if there is one."""
    return next((name for name in names if isinstance(name, OwnName)), None)
