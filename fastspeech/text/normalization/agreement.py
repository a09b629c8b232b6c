"""Numbers that agree with the unit that they count: "eine Minute" and "veintiún años".

eSpeak NG says a number as it is said in counting. The names of units and the gendered numerals
come from the CLDR's data, through Babel and unicode-rbnf. Babel leaves out each unit's gender, so
that is listed here, as the CLDR gives it. The CLDR has no genders for currencies.
"""

import re

from fastspeech.common.languages import family
from fastspeech.text.normalization import cldr

_SHORT_TIMES = "minute second millisecond"
_ROMANCE = "decade week hour calorie kilocalorie tonne pound ounce GBP INR SEK"
_SLAVIC = f"{_SHORT_TIMES} calorie kilocalorie tonne mile ounce INR UAH SEK"
_NORDIC = f"century decade year {_SHORT_TIMES} tonne kilogram gram milligram pound GBP"
# For each language: the gender of most units, then the units that have another.
_GENDERS = {
    "ca": ("masculine", {"feminine": f"{_ROMANCE} hectare mile inch"}),
    "es": ("masculine", {"feminine": f"{_ROMANCE} hectare mile inch"}),
    "pt": ("masculine", {"feminine": f"{_ROMANCE} mile inch"}),
    "it": ("masculine", {"feminine": f"{_ROMANCE} mile"}),
    "fr": ("masculine", {"feminine": f"{_ROMANCE} {_SHORT_TIMES}"}),
    "de": (
        "neuter",
        {
            "feminine": f"week hour {_SHORT_TIMES} calorie kilocalorie kilowatt-hour mile tonne "
            "ounce INR SEK UAH",
            "masculine": "month day kilometer meter centimeter millimeter square-meter hectare "
            "square-kilometer cubic-meter foot inch kilometer-per-hour meter-per-second liter "
            "milliliter EUR USD JPY RUB CHF",
        },
    ),
    "ru": ("masculine", {"feminine": f"{_SLAVIC} week JPY", "neuter": "decade"}),
    "uk": ("masculine", {"feminine": f"{_SLAVIC} hour kilowatt-hour", "neuter": "century decade"}),
    "pl": ("masculine", {"feminine": f"{_SLAVIC} decade hour kilowatt-hour foot"}),
    **dict.fromkeys(
        ("cs", "sk"),
        (
            "masculine",
            {
                "feminine": f"{_SLAVIC} hour kilowatt-hour pound GBP",
                "neuter": "percent century decade EUR",
            },
        ),
    ),
    "hr": ("masculine", {"feminine": f"{_SLAVIC} year liter GBP", "neuter": "century decade"}),
    "sr": ("masculine", {"feminine": f"{_SLAVIC.replace('minute ', '')} decade year week GBP"}),
    "lt": ("masculine", {"feminine": f"{_SLAVIC} decade week day hour kilowatt-hour"}),
    "lv": ("masculine", {"feminine": f"{_SLAVIC} decade week day hour kilowatt-hour"}),
    "el": (
        "neuter",
        {
            "feminine": "degree decade week day hour calorie kilowatt-hour GBP",
            "masculine": "century month tonne celsius",
        },
    ),
    "da": ("common", {"neuter": _NORDIC}),
    "nb": ("masculine", {"neuter": f"{_NORDIC} hectare"}),
    "sv": ("reale", {"neuter": _NORDIC.replace(f"{_SHORT_TIMES} ", "")}),
}
# German marks the case on "ein", and the word before says which. Each ending is a ruleset's name.
_GERMAN_CASES = (
    (r"in|vor|nach|seit|mit|von|zu|bei|ab|aus|an|binnen|unter", {"feminine": "r"}, "m"),
    (r"für|um|durch|gegen|ohne|über|alle|dauer\w+|koste\w+", {"masculine": "n"}, None),
    (r"innerhalb|während|wegen", {"feminine": "r"}, "s"),
)
_ITALIAN_UNO = re.compile(r"[zy]|s[^aeiou]")  # before other nouns it is "un"


def agreeing(number: int, unit: str, language: str, before: str = "", noun: str = "") -> str:
    """Return `number` as it is said before `unit`, which is a CLDR unit or a currency's code.

    `before` is the word before the number, and `noun` is the unit as it is written.
    """
    code = family(language)
    if code not in _GENDERS:
        return str(number)
    default, others = _GENDERS[code]
    form = next((gender for gender, units in others.items() if unit in units.split()), default)
    if code == "de":
        form = _in_its_german_case(form, before)
    elif form == "feminine" and cldr.is_accusative(noun, unit, language):
        form += "-accusative"
    if code == "it" and (form == "masculine" or noun.startswith("o")):  # "un'ora"
        form = "" if _ITALIAN_UNO.match(noun) else "masculine"
    # eSpeak NG stresses its own numbers best, so one is spelt out only if it has several forms.
    forms = {cldr.cardinal(number, language, each) for each in ("", default, *others)} - {None}
    return (cldr.cardinal(number, language, form) if len(forms) > 1 else None) or str(number)


def _in_its_german_case(gender: str, before: str) -> str:
    for words, endings, other in _GERMAN_CASES:
        if re.fullmatch(words, before.lower()):
            return endings.get(gender, other or gender)
    return gender
