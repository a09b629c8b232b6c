"""Finding a voice's speakers by name."""

import difflib
import re
from collections.abc import Sequence

from fastspeech.common.listing import first_few
from fastspeech.errors import ConfigError

Speakers = str | int | Sequence[str | int]
_MOST_LISTED = 12
# Common Voice names a speaker by a hash of 128 digits.
_LEAST_PREFIX, _LONGEST_SHOWN, _SHOWN_PREFIX = 8, 40, 20


def find_speakers(wanted: Speakers, known: Sequence[str]) -> tuple[int, ...]:
    """Indices into `known`, of a name, a list of names, or names joined by "," or "+"."""
    if isinstance(wanted, str) or not isinstance(wanted, Sequence):
        return _split(str(wanted), known)
    if not wanted:
        raise _unknown("", known)
    return tuple(index for name in wanted for index in _split(str(name), known))


def find_speaker(name: str, known: Sequence[str]) -> int:
    """The index of a name, or of the only one that starts with it."""
    if name in known:
        return known.index(name)
    longer = [other for other in known if len(name) >= _LEAST_PREFIX and other.startswith(name)]
    if len(longer) > 1:
        raise ConfigError(
            f"{len(longer)} speakers' names start with {name!r}. Give more of one: "
            f"{first_few([short_name(other, known) for other in longer])}."
        )
    if not longer:
        raise _unknown(name, known)
    return known.index(longer[0])


def short_name(name: str, known: Sequence[str]) -> str:
    """For a message: the start of a very long name, where `find_speaker` takes that for it."""
    start = name[:_SHOWN_PREFIX]
    enough = len(name) > _LONGEST_SHOWN and sum(other.startswith(start) for other in known) == 1
    return start if enough else name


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
            found.append(find_speaker(parts[0].strip(" '\""), known))
            parts = parts[2:]
    return tuple(found)


def _unknown(name: str, known: Sequence[str]) -> ConfigError:
    if len(known) <= _MOST_LISTED:
        listed = known
    else:
        listed = difflib.get_close_matches(name, known, _MOST_LISTED, cutoff=0)
    listed = [short_name(other, known) for other in listed]
    names = ", ".join(repr(other) if "," in other else other for other in listed)
    others = len(known) - len(listed)
    more = f" and {others} more, which Voice.load(...).speakers lists" if others else ""
    return ConfigError(f"No speaker {name!r}. Choose from: {names}{more}.")
