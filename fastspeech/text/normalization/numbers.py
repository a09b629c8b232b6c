"""Spelling numbers as words. Only `in_words` serves languages other than English."""

import re

from fastspeech.common.languages import family

MAX_DIGITS = 15  # nobody follows quadrillions by ear, so longer numbers go digit by digit
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def in_words(number: int, language: str, form: str = "cardinal", **more: str) -> str:
    """Spell a number in the `form` "cardinal", "ordinal" or "year".

    Raises `NotImplementedError` for a language that num2words lacks.
    """
    from num2words import num2words  # most sentences have no number

    code = family(language)
    words = str(num2words(number, lang="no" if code == "nb" else code, to=form, **more))
    words = words.replace(",", "")
    if code != "en":
        return words
    return (words.replace(" and ", " ") if is_american(language) else words).replace("oh-", "oh ")


def is_american(language: str) -> bool:
    return language.lower()[3:5] == "us"


def digits(text: str) -> str:
    return " ".join(_DIGITS[int(digit)] for digit in text if digit.isdecimal())


def cardinal(text: str, language: str) -> str:
    """Spell a written number, such as "1,204.07", ".5" or "007"."""
    whole, _, decimals = text.replace(",", "").partition(".")
    by_digit = not whole or len(whole) > MAX_DIGITS or whole.startswith("0")
    said = digits(whole) if by_digit else in_words(int(whole), language)
    return f"{said} point {digits(decimals)}".strip() if decimals else said


def with_unit(text: str, unit: str, language: str) -> str:
    """Spell an English number with the unit that it counts: "one second", "two seconds"."""
    return f"{cardinal(text, language)} {unit if text == '1' else plural(unit)}"


def ordinal(text: str, language: str) -> str:
    return in_words(int(text.replace(",", "")), language, "ordinal")


def year(text: str, language: str) -> str:
    return minutes(text, language) if len(text) == 2 else in_words(int(text), language, "year")


def in_pairs(text: str, language: str) -> str:
    """Spell a number in pairs of digits, as a name is said: "seven forty-seven", "four oh one"."""
    if len(text) not in (3, 4) or text.startswith("0") or re.fullmatch(r".00|.00.", text):
        return cardinal(text, language)
    last = "hundred" if text.endswith("00") else minutes(text[-2:], language)
    return f"{cardinal(text[:-2], language)} {last}"


def minutes(text: str, language: str) -> str:
    """Spell two digits as minutes are said: "oh five" or "forty"."""
    if text.startswith("0"):
        return "oh " + digits(text[1]).replace("zero", "oh")
    return cardinal(text, language)


def fraction(numerator: int, denominator: int, language: str) -> str:
    part = {2: "half", 4: "quarter"}.get(denominator) or in_words(denominator, language, "ordinal")
    part = part.removeprefix("one ")
    return f"{in_words(numerator, language)} {part if numerator == 1 else plural(part)}"


def plural(word: str) -> str:
    irregular = {"half": "halves", "foot": "feet", "inch": "inches", "penny": "pence"}
    if word.endswith("six"):
        return word + "es"
    if word.endswith(("hertz", "yen", "won", "percent", "lux", "horsepower")):
        return word
    return irregular.get(word) or (word[:-1] + "ies" if word.endswith("ty") else word + "s")
