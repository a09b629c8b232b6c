"""Bringing an audiobook to its loudness, by one fixed gain for each speaker."""

import logging
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle
from string import ascii_lowercase

import numpy as np
from anyascii import anyascii

from fastspeech.audio.loudness import integrated_loudness
from fastspeech.common.languages import family
from fastspeech.common.notices import counting, notify
from fastspeech.synthesis.synthesiser import Synthesiser
from fastspeech.synthesis.utterance import Utterance
from fastspeech.text import CHARACTERS

log = logging.getLogger(__name__)

TARGET_LUFS = -19.0
CEILING = 10 ** (-5 / 20)  # AAC raises some peaks, and all must stay under -3 dBFS
_MAX_GAIN = 30.0  # decibels
_TOLERANCE = 0.1  # LU
_MAX_PASSES = 4
_ENGLISH = """The ferry left an hour before dawn, and nobody on the quay stayed to watch it go.
She counted the boxes twice. "Is that all of them?" asked her brother, who had been asleep.
By the middle of the week the rain had reached the high fields, and the road was under water.
It was a small room with one window, a chair, and a shelf of books that no one had opened in years.
He thought about it for a moment. "No," he said, "I would rather walk."
They spoke of the harvest, of prices in the city, and of friends who had moved away.
When the lamps were lit, the children came in from the garden and asked for something to eat."""


def levelled(
    utterances: Iterable[Utterance],
    read: Callable[[str], Iterable[Utterance]],
    synthesiser: Synthesiser,
    language: str,
    symbols: Sequence[str],
) -> Iterator[Utterance]:
    """Give each utterance its speaker's gain, and an audiobook's ceiling.

    The gain is measured on a fixed passage, which `read` turns into utterances, so that it owes
    nothing to the book.
    """
    with counting(Counter()):  # the passage's notices are not the user's concern
        passage = list(read(_passage(language, symbols)))
    gains: dict[str | None, float] = {}
    for utterance in utterances:
        if (name := utterance.words[0].style.speaker) not in gains:
            # A change of pitch or pace changes the loudness, so those are measured too.
            options = replace(utterance.options, energy=0.0, seed=0)
            own = [replace(each, speaker=utterance.speaker, options=options) for each in passage]
            gains[name] = _find_gain(own, synthesiser)
        # The ceiling falls with the energy, or less limiting would give back a part of the fall.
        ceiling = CEILING * 10 ** (min(utterance.options.energy, 0) / 20)
        yield replace(utterance, gain=gains[name], ceiling=ceiling)


def _find_gain(passage: Sequence[Utterance], synthesiser: Synthesiser) -> float:
    """Return the decibels that bring the passage to the target. The limiter takes back a little."""
    gain = error = 0.0
    for _ in range(_MAX_PASSES):
        tried = (replace(each, gain=gain, ceiling=CEILING) for each in passage)
        spoken = [rendered.speech for rendered in synthesiser.synthesise(tried)]
        audio = np.concatenate([speech.audio for speech in spoken])
        error = TARGET_LUFS - integrated_loudness(audio, spoken[0].sample_rate)
        gain = float(np.clip(gain + error, -_MAX_GAIN, _MAX_GAIN))
        if abs(error) < _TOLERANCE:
            break
    if abs(error) > 1:
        message = f"This speaker cannot be brought to {TARGET_LUFS:g} LUFS. Adjust it with energy."
        notify(log, "loudness", message)
    return gain


def _passage(language: str, symbols: Sequence[str]) -> str:
    """Return about half a minute of text that a voice of this language can say."""
    if family(language) == "en":
        return _ENGLISH
    if language != CHARACTERS:  # eSpeak NG has words for numbers in every language
        draw = random.Random(0).randrange
        return " ".join(
            f"{draw(100, 1000)}, {draw(10, 100)}, {draw(100, 1000)} ." for _ in range(10)
        )
    # The prose is respelt in the voice's nearest letters, which keeps its mix of sounds.
    letters = sorted((s for s in symbols if len(s) == 1 and s.isalpha()), reverse=True)
    nearest = dict(zip(ascii_lowercase, cycle(letters)))
    nearest |= {plain: s for s in letters if (plain := anyascii(s).lower()) in nearest}
    return _ENGLISH.lower().translate(str.maketrans(nearest))
