"""The melody that a sentence asks for: how it ends, and which of its words stand out.

`export/endings.py` has the rule for endings in a traceable form, so change the two together.
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum

import numpy as np

from fastspeech.common.languages import family
from fastspeech.text.g2p.ipa_chart import has_vowel
from fastspeech.text.pauses import SENTENCE_ENDS
from fastspeech.text.phones import Phone
from fastspeech.text.words import Word


class Label(IntEnum):
    """What is asked of a phone. A pause says how the phrase before it ends."""

    NONE = 0
    FALL = 1
    RISE = 2
    PROMINENT = 3


# The languages in which a yes-or-no question rises, with the words that open the other questions.
_QUESTION_WORDS = {
    "en": "what what's what're when when's where where's where'd which who who's who'd who'll whom "
    "whose why why's why'd how how's how'd",
    "de": "was wann wo woher wohin womit wovon wozu wofür worauf worum wer wen wem wessen warum "
    "weshalb wieso wie welche welcher welches welchen welchem",
    "nl": "wat wanneer waar waarom waarheen waarmee waarvoor wie wiens welk welke hoe hoeveel",
    "fr": "que qu'est-ce quand où qui pourquoi comment combien quel quelle quels quelles lequel "
    "laquelle",
    "es": "qué cuándo dónde adónde quién quiénes cómo cuál cuáles cuánto cuánta cuántos cuántas",
    "it": "che cosa quando dove dov'è chi perché come com'è quale qual quali quanto quanta quanti "
    "quante",
    "pt": "que quando onde aonde quem como qual quais quanto quanta quantos quantas",
}
# Words that may come before those, as in "And why?" and "To whom?".
_LEAD_INS = {
    "en": "and but so or then now well just to for from in on at with by of since about",
    "de": "und aber also oder mit für von zu in an auf seit bis",
    "nl": "en maar dus of met voor van naar in op sinds",
    "fr": "et mais alors ou à de pour avec depuis en",
    "es": "y pero o a de en por para con desde hasta",
    "it": "e ma allora o a di da in per con",
    "pt": "e mas então ou o a de em por para com desde até",
}
# Words that open a yes-or-no question, so that "When you go, will you call?" is one.
_AUXILIARIES = {
    "en": "am is isn't are aren't was wasn't were weren't do don't does doesn't did didn't have "
    "haven't has hasn't had can can't could couldn't will won't would wouldn't shall should "
    "shouldn't may might must"
}


def question_words(language: str) -> list[str]:
    """Return the words that open a falling question. With none, no ending is asked for."""
    return _QUESTION_WORDS.get(family(language), "").split()


def lead_ins(language: str) -> list[str]:
    """Return the words that are passed over in finding the one that opens a clause."""
    return _LEAD_INS.get(family(language), "").split()


def auxiliaries(language: str) -> list[str]:
    """Return the words that open a rising question."""
    return _AUXILIARIES.get(family(language), "").split()


def labels_for(words: Sequence[Word], phones: Sequence[Phone], language: str) -> np.ndarray:
    """Return the `Label` of each phone of a sentence."""
    labels = np.zeros(len(phones), np.int64)
    for number, word in enumerate(words):
        if word.style.prominent:
            own = [index for index, phone in enumerate(phones) if phone.word == number]
            # In a sentence, eSpeak NG gives no stress to a word such as "you".
            labels[max(own, key=lambda index: _strength(phones[index]))] = Label.PROMINENT
    labels[-1] = _ending(words, language)
    return labels


def _strength(phone: Phone) -> tuple[bool, bool, bool]:
    return phone.stress == 1, phone.stress == 2, has_vowel(phone.symbol)


def _ending(words: Sequence[Word], language: str) -> Label:
    falling, mark = question_words(language), words[-1].pause
    if not falling or mark not in SENTENCE_ENDS:
        return Label.NONE
    if mark != "?":
        return Label.FALL
    rising = auxiliaries(language)
    for opening in reversed([*_clause_openings(words, lead_ins(language))]):
        if opening in falling or opening in rising:
            return Label.FALL if opening in falling else Label.RISE
    return Label.RISE


def _clause_openings(words: Sequence[Word], skipped: Sequence[str]) -> Iterator[str]:
    """Yield the first word of each clause that is not a lead-in."""
    wanted = True
    for word in words:
        if wanted and (text := word.text.lower()) not in skipped:
            yield text
            wanted = False
        wanted = wanted or bool(word.pause)
