"""Finding a voice's speakers by name."""

import difflib
import re
from collections.abc import Sequence

from fastspeech.errors import ConfigError

Speakers = str | int | Sequence[str | int]
_MOST_LISTED = 12


def find_speakers(wanted: Speakers, known: Sequence[str]) -> tuple[int, ...]:
    """Indices into `known`, of a name, a list of names, or names joined by "," or "+"."""
    if isinstance(wanted, str) or not isinstance(wanted, Sequence):
        return _split(str(wanted), known)
    if not wanted:
        raise _unknown("", known)
    return tuple(index for name in wanted for index in _split(str(name), known))


def _split(text: str, known: Sequence[str]) -> tuple[int, ...]:
    """A name may itself hold a comma, so the longest run of parts that is a name wins."""
    if text in known:
        return (known.index(text),)
    parts, found = re.split("([,+])", text.strip().removeprefix("[").removesuffix("]")), []
    while parts:
        for end in range(len(parts), 0, -2):
            if (name := "".join(parts[:end]).strip(" '\"")) in known:
                found.append(known.index(name))
                parts = parts[end + 1 :]
                break
        else:
            raise _unknown(parts[0].strip(), known)
    return tuple(found)


def _unknown(name: str, known: Sequence[str]) -> ConfigError:
    if len(known) <= _MOST_LISTED:
        listed = known
    else:
        listed = difflib.get_close_matches(name, known, _MOST_LISTED, cutoff=0)
    names = ", ".join(repr(other) if "," in other else other for other in listed)
    others = len(known) - len(listed)
    more = f" and {others} more, which Voice.load(...).speakers lists" if others else ""
    return ConfigError(f"No speaker {name!r}. Choose from: {names}{more}.")
