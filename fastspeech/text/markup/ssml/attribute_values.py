"""Parsing the attributes of SSML's `prosody`, `emphasis` and `break`.

A bad value raises `ValueError`, to which the parser adds its place in the text.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from fastspeech.text.document import Style

MAX_BREAK_SECONDS = 300

_RATES = {"x-slow": 0.5, "slow": 0.75, "medium": 1.0, "fast": 1.3, "x-fast": 1.75}
_PITCHES = {"x-low": -4.0, "low": -2.0, "medium": 0.0, "high": 2.0, "x-high": 4.0}
_RANGES = {"x-low": 0.25, "low": 0.5, "medium": 1.0, "high": 1.4, "x-high": 1.8}
_VOLUMES = {
    "silent": -120.0,
    "x-soft": -12.0,
    "soft": -6.0,
    "medium": 0.0,
    "loud": 4.0,
    "x-loud": 8.0,
}
_PITCH_FORMS = "a change within 24 semitones, such as +2st, -10% or +20Hz"
# For each attribute: its field of `Style`, its labels, its limits, and what an error asks for.
_PROSODY = {
    "rate": ("rate", _RATES, 0.2, 5, "20% to 500%"),
    "pitch": ("pitch", _PITCHES, -24, 24, _PITCH_FORMS),
    "range": ("pitch_range", _RANGES, 0, 4, "0% to 400%"),
    "volume": ("energy", _VOLUMES, -240, 40, "a change such as -6dB, up to +40dB"),
}
_EMPHASES = {"strong": 1.5, "moderate": 1.0, "none": 0.0, "reduced": -1.0}
_STRENGTHS = {
    "none": 0.0,
    "x-weak": 0.1,
    "weak": 0.2,
    "medium": 0.4,
    "strong": 0.7,
    "x-strong": 1.2,
}
_AMOUNT = re.compile(r"([-+]?)(\d{1,9}\.?\d*|\.\d+) ?([a-z%]*)")


def _refusal(name: str, value: str, forms: str, labels: Mapping[str, float]) -> ValueError:
    named = f", or one of {', '.join(labels)}" if labels else ""
    return ValueError(f'{name}="{value}" cannot be used. Give {forms}{named}')


def _amount(value: str) -> tuple[float, str, bool]:
    """Return a value's number (NaN if it has none), its unit, and whether it has a sign."""
    found = _AMOUNT.fullmatch(value.strip().lower())
    if not found:
        return math.nan, "", False
    return float(found[1] + found[2]), found[3], bool(found[1])


def _ratio(amount: float, whole: float, signed: bool) -> float:
    """Return `amount` as a share of `whole`. A signed amount is a change to the whole."""
    return amount / whole + 1 if signed else amount / whole


def _factor(value: str) -> float:
    """Return the factor that a value stands for: 0.8 for each of "80%", "-20%" and "0.8"."""
    number, unit, signed = _amount(value)
    return {"%": _ratio(number, 100, signed), "": number}.get(unit, math.nan)


def _log(factor: float, base: float) -> float:
    return math.log(factor, base) if factor > 0 else math.nan


def _semitones(value: str, hertz: float) -> float:
    """Return the change in semitones that a value asks for, from a pitch of `hertz`."""
    number, unit, signed = _amount(value)
    if unit == "st":
        return number
    return 12 * _log(_ratio(number, hertz, signed) if unit == "hz" else _factor(value), 2)


def _decibels(value: str) -> float:
    number, unit, signed = _amount(value)
    if unit == "db":
        return number
    ratio = _ratio(number, 100, signed)  # SSML 1.0 has a scale from 0 to 100
    return math.nan if unit not in ("", "%") else 20 * _log(ratio or 1e-6, 10)


def prosody(style: Style, attributes: Mapping[str, str], speaker_hertz: float) -> Style:
    """Return the style inside a `prosody` tag, given the `style` around it.

    A number changes that style's value. A label, such as "slow", replaces it.
    """
    hertz = speaker_hertz * 2 ** (style.pitch / 12)
    relative: dict[str, Callable[[str], float]] = {
        "rate": lambda value: style.rate * _factor(value),
        "pitch": lambda value: style.pitch + _semitones(value, hertz),
        "range": lambda value: style.pitch_range * _factor(value),
        "volume": lambda value: style.energy + _decibels(value),
    }
    changes: dict[str, Any] = {}
    for name, (field, labels, low, high, forms) in _PROSODY.items():
        if (value := attributes.get(name)) is not None:
            label = "medium" if value == "default" else value
            changes[field] = labels.get(label, relative[name](value))
            if not low <= changes[field] <= high:
                raise _refusal(name, value, forms, labels)
    return replace(style, **changes)


def emphasis(style: Style, level: str) -> Style:
    """Return the style inside an `emphasis` tag: slower, higher and louder, unless reduced."""
    if level not in _EMPHASES:
        raise _refusal("level", level, "no level", _EMPHASES)
    amount = _EMPHASES[level]
    return replace(
        style,
        rate=min(max(style.rate * 0.85**amount, 0.2), 5),
        pitch=min(max(style.pitch + 1.5 * amount, -24), 24),
        energy=min(style.energy + 2.5 * amount, 40),
        prominent=amount > 0,
    )


def break_seconds(attributes: Mapping[str, str]) -> float:
    """Return the length of a `break` tag's silence."""
    if "time" not in attributes:
        if (strength := attributes.get("strength", "medium")) not in _STRENGTHS:
            raise _refusal("strength", strength, "a time instead", _STRENGTHS)
        return _STRENGTHS[strength]
    number, unit, _ = _amount(attributes["time"])
    seconds = {"s": number, "ms": number / 1000}.get(unit, math.nan if number else 0.0)
    if not 0 <= seconds <= MAX_BREAK_SECONDS:
        forms = f"a time such as 700ms or 2s, up to {MAX_BREAK_SECONDS}s"
        raise _refusal("time", attributes["time"], forms, {})
    return seconds
