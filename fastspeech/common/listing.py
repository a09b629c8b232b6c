"""Naming many things in a message of a few lines."""

from collections.abc import Sequence


def first_few(names: Sequence[object], most: int = 10) -> str:
    """Join the first `most` names with commas, and add an ellipsis if there are more."""
    shown = ", ".join(map(str, names[:most]))
    return f"{shown}, ..." if len(names) > most else shown
