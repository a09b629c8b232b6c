"""English numbers with a plural s, which is not for seconds: "the 1990s", "two 747s", "W4s"."""

import re

from fastspeech.text.normalization import numbers
from fastspeech.text.normalization.rule import END, Match, Rules, text_after, text_before

RULES = Rules()

_BEFORE_A_TIME = re.compile(
    r"(?i)\b(?:after|for|every|within|in|by|than|under|over|about|to|at|is|was|took|takes?|waits?"
    r"|waited|ran|runs?|rest|hold|pause|sleep"
    r"|lasts?|lasted|(?:timeout|delay|time|duration) of) $|[:=~<>] ?$|\d ?(?:m|min) ?$"
)
_AFTER_A_TIME = re.compile(
    r" (?:ago|later|flat|left|faster|slower|behind|ahead|of (?:rest|silence|audio|video|footage)"
    r"|(?:timeout|timer|delay|pause|interval|window|video|clip|ad|break|rest|lead|gap|exposure"
    r"|penalty|plank|sprint|hold)s?)\b"
)
_BEFORE_A_PLURAL = re.compile(
    r"(?i:\b(?:the|my|your|his|her|its|our|their|these|those|all|both|some|many|few|several|no|new"
    r"|old|early|mid|late|low|high|upper|two|three|four|five|six|seven|eight|nine|ten|\d+)[- ])$"
    r"|'$|(?<=[\w,] )[A-Z]\w+ $|\ds(?:,? and |, | or | ?[-–] ?)$"
)
_AFTER_A_DECADE = re.compile(r"\d{3}0s(?:,? and |, | or | to | ?[-–] ?)'?$")
_PHONE = re.compile(r"(?i)\b(?:iphone|galaxy|redmi|xiaomi|oneplus|pixel|note) $")


def _is_plural(number: str, before: str, after: str) -> bool:
    decade = re.fullmatch(r"[12]\d\d0", number) or _AFTER_A_DECADE.search(before)
    if decade or re.search(r"[A-Z]-?$", before):
        return True
    if _AFTER_A_TIME.match(after):
        return False
    if re.match(r" of [a-z]+s\b| (?:and|or) \d\d?s\b", after) and number.strip("0") in ("", "1"):
        return True
    if _BEFORE_A_TIME.search(before):
        return False
    # A time is most often short or round, and a name is neither.
    named = len(number) > 2 and number[-1] not in "05"
    return bool(named or re.fullmatch("[1-9]0", number) or _BEFORE_A_PLURAL.search(before))


@RULES.add(rf"(\d{{1,4}})(?:s|(?<=0)('s)){END}")
def _plural(match: Match, language: str) -> str | None:
    number, before, after = match[1], text_before(match), text_after(match)
    if _PHONE.search(before):
        return f"{numbers.cardinal(number, language)} S"
    if not (match[2] or _is_plural(number, before, after)):
        return None
    if number == "100" or (number == "1000" and after.startswith(" of")):
        return numbers.plural(numbers.cardinal(number, language).removeprefix("one "))
    return numbers.plural(numbers.in_pairs(number, language))
