"""Finding a voice's speakers by name, and blending them."""

import difflib
import re
from collections.abc import Sequence

import numpy as np

from fastspeech.common.listing import first_few
from fastspeech.errors import ConfigError
from fastspeech.model.interface import Speaker, SpeakerStats, map_arrays
from fastspeech.voice.file import SPEAKER_WEIGHTS, VoiceFile

SpeakerNames = str | int | Sequence[str | int]
_MAX_LISTED = 12
# Common Voice names a speaker by a hash of 128 digits.
_MIN_PREFIX = 8
_LONGEST_SHOWN = 40
_SHOWN_PREFIX = 20


def speaker_table(voice: VoiceFile) -> Speaker:
    """Return the voice's speakers, with a row for each."""
    embedding, frame_mean, profile = (
        voice.weights[name].astype(np.float32) if name in voice.weights else None
        for name in SPEAKER_WEIGHTS
    )
    pitch = np.array([(s.pitch_mean, s.pitch_deviation) for s in voice.speakers], np.float32)
    return Speaker(embedding, SpeakerStats(frame_mean, pitch[:, :1], pitch[:, 1:]), profile)


def blend(table: Speaker, numbers: Sequence[int]) -> Speaker:
    """Return the speaker midway between these rows of a voice's table."""
    return map_arrays(lambda rows: rows[list(numbers)].mean(axis=0, keepdims=True), table)


def find_speakers(wanted: SpeakerNames, known: Sequence[str]) -> tuple[int, ...]:
    """Return the indices in `known` of a name, a list of names, or names joined by "," or "+"."""
    if isinstance(wanted, str) or not isinstance(wanted, Sequence):
        return _split(str(wanted), known)
    if not wanted:
        raise _unknown("", known)
    return tuple(index for name in wanted for index in _split(str(name), known))


def find_speaker(name: str, known: Sequence[str]) -> int:
    """Return the index of a name, or of the only one that starts with it."""
    if name in known:
        return known.index(name)
    longer = [other for other in known if len(name) >= _MIN_PREFIX and other.startswith(name)]
    if len(longer) > 1:
        raise ConfigError(
            f"{len(longer)} speakers' names start with {name!r}. Give more of one: "
            f"{first_few([short_name(other, known) for other in longer])}."
        )
    if not longer:
        raise _unknown(name, known)
    return known.index(longer[0])


def short_name(name: str, known: Sequence[str]) -> str:
    """Shorten a very long name for a message, if `find_speaker` would accept the result."""
    start = name[:_SHOWN_PREFIX]
    enough = len(name) > _LONGEST_SHOWN and sum(other.startswith(start) for other in known) == 1
    return start if enough else name


def _split(text: str, known: Sequence[str]) -> tuple[int, ...]:
    """Find joined names. A name may hold a comma, so the longest run that is a name wins."""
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
    if len(known) <= _MAX_LISTED:
        listed = known
    else:
        listed = difflib.get_close_matches(name, known, _MAX_LISTED, cutoff=0)
    listed = [short_name(other, known) for other in listed]
    names = ", ".join(repr(other) if "," in other else other for other in listed)
    others = len(known) - len(listed)
    more = f" and {others} more, which Voice.load(...).speakers lists" if others else ""
    return ConfigError(f"No speaker {name!r}. Choose from: {names}{more}.")
