"""One spelling for a text and for what a recogniser heard, so that only the words can differ.

Outside English a number takes its plain form, which may differ from an inflected one in the text.
Whisper may write 7:30 as "7.30", which counts as an error.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache
from typing import Any

from fastspeech.common.extras import require_extra
from fastspeech.common.languages import family
from fastspeech.text import CHARACTERS, split_words
from fastspeech.text.cleaning import clean, plain_punctuation
from fastspeech.text.normalization import chinese
from fastspeech.text.normalization.numbers import in_words

_WORD = re.compile(r"[^\s']+(?:'[^\s']+)?")
_SPELT_OUT = re.compile(r"[A-Z' ]*")  # as wav2vec2 writes: its capitals are no abbreviations
_THOUSANDS, _DECIMALS = re.compile(r"[1-9]\d{0,2}(?:[.,]\d{3})+"), re.compile(r"\d+[.,]\d+")
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
# Writers leave these marks out as they please: vowel points, and the stress marks of Cyrillic.
_OPTIONAL_MARKS = re.compile("[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u0652\u0670]")
_STRESS_MARKS = re.compile("(?<=[а-яіїє])\u0301")
_DOTTED_CAPITALS = str.maketrans("Iİ", "ıi")
_LATIN = re.findall("lj|nj|dž|.", "abvgdđežzijklljmnnjoprstćufhcčdžš")
_SERBIAN = dict(zip("абвгдђежзијклљмнњопрстћуфхцчџш", _LATIN, strict=True))
_TO_LATIN = str.maketrans(_SERBIAN | {old.upper(): new.title() for old, new in _SERBIAN.items()})


def words(text: str, language: str = "en-us") -> list[str]:
    """Return a text's words in lower case, with numbers and abbreviations written out.

    In a script that has no spaces, each character is a word.
    """
    text = _in_one_script(plain_punctuation(clean(text)), family(language))
    if language != CHARACTERS and not _SPELT_OUT.fullmatch(text):
        text = " ".join(_as_said(text, language))
    return _WORD.findall("".join(map(_spaced, _folded(text, family(language)))))


def characters(spelt: Sequence[str]) -> str:
    """Join the result of `words` into one string, with spaces only where its script has them."""
    return "".join(word if _is_unspaced(word[0]) else f"{word} " for word in spelt).rstrip()


def _in_one_script(text: str, language: str) -> str:
    """Write Serbian in Latin letters and Chinese simplified, since Whisper uses either script."""
    if language in ("sr", "bs", "hr"):
        return text.translate(_TO_LATIN)
    return str(_simplifier().convert(text)) if language in chinese.LANGUAGES else text


@cache
def _simplifier() -> Any:
    require_extra("Scoring Chinese", "asr", "opencc")
    import opencc

    return opencc.OpenCC("t2s")


def _as_said(text: str, language: str) -> Iterator[str]:
    said, unspoken = split_words(text, language)
    # Words that the voice cannot say stay in, or leaving them out would cost it nothing.
    if foreign := "".join(c for c in unspoken if unicodedata.category(c)[0] in "LM"):
        for index, part in enumerate(re.split(f"([{foreign}]+)", text)):
            yield from [part] if index % 2 else _as_said(part, language)
    else:
        yield from (_number(word.text, language) or word.text for word in said)


def _number(word: str, language: str) -> str | None:
    """Spell out a number that `split_words` left as digits, as it does outside English."""
    value: Any
    if word.isdecimal() or _THOUSANDS.fullmatch(word):
        value = int(re.sub("[.,]", "", word))
    elif _DECIMALS.fullmatch(word):
        value = Decimal(word.replace(",", "."))
    else:
        return None
    try:
        return in_words(value, language)
    except (NotImplementedError, ArithmeticError, LookupError, TypeError, ValueError):
        return None  # num2words lacks the language, or its large numbers or decimals


def _folded(text: str, language: str) -> str:
    text = (text.translate(_DOTTED_CAPITALS) if language in ("tr", "az") else text).casefold()
    if language == "en":  # "café" is also "cafe"
        return "".join(
            c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c)
        )
    text = _STRESS_MARKS.sub("", _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFC", text)))
    return text.replace("ё", "е") if language == "ru" else text


def _is_unspaced(character: str) -> bool:
    return unicodedata.name(character, "").startswith(_UNSPACED)


def _spaced(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Cf" or "VARIATION" in unicodedata.name(character, ""):
        return ""
    if category[0] not in "LMN" and category != "Sc" and character not in "'%":
        return " "
    alone = category == "Sc" or character == "%" or _is_unspaced(character)
    return f" {character} " if alone else character
