"""Chinese numbers and years, and syllables written in Latin letters with their tones."""

import re
import unicodedata

from fastspeech.text.g2p import espeak
from fastspeech.text.normalization import cldr
from fastspeech.text.normalization.rule import Match, Rules, text_after, text_before

RULES = Rules()
LANGUAGES = ("cmn", "zh", "yue", "hak")

_DIGITS = "零一二三四五六七八九"
_NUMBER = r"(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_TONES = {"\u0304": "1", "\u0301": "2", "\u030c": "3", "\u0300": "4"}
_MARKED = "āáǎàēéěèīíǐìōóǒòūúǔùǖǘǚǜ"
# The common characters for which eSpeak NG has no Mandarin.
_UNKNOWN = {
    character: syllable
    for syllable, characters in {
        "xiong1": "兄兇凶匈汹洶胸",
        "xiong2": "熊雄",
        "qiong2": "琼瓊穷窮",
        "jiong3": "炯窘",
        "er2": "兒",
    }.items()
    for character in characters
}
_SYLLABLE = re.compile(
    r"(?:[zcs]h|[bpmfdtnlgkhjqxrzcsyw])?[aeiouv]{1,3}(?:ng(?![aeiouv])|[nr](?![aeiouv]))?"
)


def _is_hakka(language: str) -> bool:
    return espeak.voice_file(language).endswith(b"/hak")  # it has no characters


def _if_known(syllables: list[str], language: str) -> str | None:
    """Join the syllables, or return None if eSpeak NG would read any of them as English."""
    said = " ".join(syllables)
    return None if espeak.falls_back_to_english(said, language) else said


@RULES.add(r"(?i)((?:u:|[a-zü]){1,6})([0-6])(?!\d|[.,]\d)")
def _numbered_syllable(match: Match, language: str) -> str | None:
    """Read a syllable with a tone number: pinyin, or Jyutping for Cantonese."""
    letters, tone = re.sub("ü|u:", "v", match[1].lower()), match[2]
    lone_capital = match[1].isupper() and len(letters) == 1
    if lone_capital or not re.search("[aeiouv]|^(?:m|ng|r)$", letters):
        return None
    if espeak.is_mandarin(language):
        letters, tone = "er" if letters == "r" else letters, tone.replace("0", "5")
        return _if_known([letters + tone], language) if tone != "6" else None
    return _if_known([letters + tone], language) if tone != "0" else None


@RULES.add(rf"(?i)[a-zü{_MARKED}]+(?:'[a-zü{_MARKED}]+)*")
def _marked_pinyin(match: Match, language: str) -> str | None:
    """Read pinyin that has tone marks.

    A word with no mark has the neutral tone if pinyin comes before it: "nǐ hǎo ma".
    """
    if not espeak.is_mandarin(language):
        return None
    follows = re.search(rf"(?i)(?:[{_MARKED}][a-z]*|[a-z][1-5]) ?$", text_before(match))
    letters = unicodedata.normalize("NFD", match[0].lower()).replace("u\u0308", "v")
    bare, tones = "", {}
    for letter in letters:
        if letter in _TONES:
            tones[len(bare) - 1] = _TONES[letter]
        else:
            bare += letter
    syllables = list(_SYLLABLE.finditer(bare))
    if "".join(s[0] for s in syllables) != bare.replace("'", ""):
        return None
    if not tones and not (follows and len(syllables) == 1):
        return None
    said = [s[0] + next((tones[i] for i in range(*s.span()) if i in tones), "5") for s in syllables]
    said = [part for s in said for part in re.sub(r"(?<=..)r(\d)", r"\1 er5", s).split()]
    return _if_known(said, language)


@RULES.add(r"(?<=[\u4e00-\u9fff])儿")
def _erhua(match: Match, language: str) -> str | None:
    """Read the suffix 儿 in words such as 哪儿, whose entries eSpeak NG spells out in English."""
    pair = match.string[match.start() - 1 : match.end()]
    spelt_out = espeak.is_mandarin(language) and espeak.falls_back_to_english(pair, language)
    return "er5" if spelt_out else None


@RULES.add(f"[{''.join(_UNKNOWN)}]")
def _unknown_character(match: Match, language: str) -> str | None:
    return _UNKNOWN[match[0]] if espeak.is_mandarin(language) else None


def _by_digit(digits: str) -> str:
    return "".join(_DIGITS[int(digit)] for digit in digits)


def _in_characters(number: str, language: str) -> str:
    """Write a number in characters. From digits, eSpeak NG drops the zero of 105."""
    whole, _, decimals = number.replace(",", "").partition(".")
    named = len(whole) > 10 or whole.startswith("0")
    said = _by_digit(whole) if named else cldr.cardinal(int(whole), language) or ""
    return " ".join(said.replace("〇", "零") + ("点" + _by_digit(decimals) if decimals else ""))


@RULES.add(r"(?:1\d|20)\d\d(?= ?(?:[-–—~～至到] ?\d{4} ?)?(?:年(?!的?[历歷]史)|[届屆]))")
def _year(match: Match, language: str) -> str | None:
    before, after = text_before(match), text_after(match)
    span = re.search("[了有近达達] ?$", before) or re.match("年[前后後来來]", after)
    if span and match[0].endswith("00"):
        return None  # "it has lasted 1200 years"
    return " ".join(match[0] if _is_hakka(language) else _by_digit(match[0]))


@RULES.add(rf"({_NUMBER}) ?%")
def _percentage(match: Match, language: str) -> str | None:
    return None if _is_hakka(language) else f"百 分 之 {_in_characters(match[1], language)}"


@RULES.add(rf"{_NUMBER}(?![/.:,]?\d|-\d+-\d| ?[$€£¥°º℃a-zA-Z])")
def _number(match: Match, language: str) -> str | None:
    return None if _is_hakka(language) else _in_characters(match[0], language)
