"""Naming many things in a message of a few lines."""

from collections.abc import Sequence


def first_few(names: Sequence[object], most: int = 10) -> str:
    """With commas between them, and an ellipsis for any that are left out."""
    return ", ".join(map(str, names[:most])) + ", ..." * (len(names) > most)
