"""A short clip's transcript whose lines start with two times, as Audacity and TIMIT write it."""

import logging
import re
from contextlib import suppress
from dataclasses import replace

from fastspeech.audio import MAX_SECONDS, Segment, decoding
from fastspeech.corpus.clips import Clip, Skip
from fastspeech.corpus.formats.table import unquoted
from fastspeech.errors import AudioError
from fastspeech.text.decoding import numbered_lines

log = logging.getLogger(__name__)

_TIME = r'"?(\d{1,12}(?:[.,]\d+)?(?:[eE][-+]?\d\d?)?)"?'
_LINE = re.compile(rf"\s*{_TIME}(\s+|[;|]|,(?=\d+\.)){_TIME}(?:(?:\s+|\2)(.*))?")
_TIMED_ONCE = re.compile(r"\d\t")
_ASIDE = re.compile(r"\\|```")  # the range of frequencies of Audacity's label, or a fence
_PAUSES = ("", "sil", "sp", "pau", "h#", "<eps>", "<sil>")
_PHONE = re.compile(r"[a-zA-Z]{1,2}\d?|.*-.+\+.*")  # alone, or in HTK's context
_FEWEST_SAMPLES = 1600  # a shorter span is more likely two numbers that were said
_FEWEST_PHONES, _PHONE_SHARE = 5, 0.9
_SLACK = 0.1  # seconds


def without_times(clip: Clip, transcript: str) -> Clip | Skip:
    """`clip` as it is, unless its `transcript` is timed."""
    lines = {n: line for n, line in numbered_lines(transcript).items() if not _ASIDE.match(line)}
    found = {number: match for number, line in lines.items() if (match := _LINE.fullmatch(line))}
    if not found:
        return clip
    labels = sorted(
        (
            float(m[1].replace(",", ".")),
            float(m[3].replace(",", ".")),
            unquoted((m[4] or "").strip()),
        )
        for m in found.values()
    )
    in_seconds = any(not (match[1] + match[3]).isdecimal() for match in found.values())
    tabbed = all("\t" in match[2] for match in found.values())
    spanned = labels[-1][1] - labels[0][0] >= _FEWEST_SAMPLES
    worded = any(character.isalpha() for _, _, text in labels for character in text)
    decimal = any("." in match[1] + match[3] for match in found.values())  # 1,000 may be a thousand
    likely = worded and (decimal or spanned) and 2 * len(found) >= len(lines)
    if any(a > b for a, b, _ in labels) or not (tabbed or likely):
        return clip
    for number in sorted(lines.keys() - found.keys()):
        if number > min(found) or _TIMED_ONCE.search(lines[number]):
            detail = f"its line {number} lacks the two times that the others have"
            return clip.skip("unreadable transcript", detail)
        log.info(f"The transcript of {clip.audio}, line {number}: taken as a title.")
    return _labelled(clip, [label for label in labels if label[2] not in _PAUSES], in_seconds)


def _labelled(clip: Clip, labels: list[tuple[float, float, str]], in_seconds: bool) -> Clip | Skip:
    texts = [text for _, _, text in labels]
    clip = replace(clip, text=" ".join(" ".join(texts).split()))
    phones = sum(bool(_PHONE.fullmatch(text)) for text in texts)
    if phones >= max(_FEWEST_PHONES, _PHONE_SHARE * len(texts)):
        return clip.skip("text in phones", "its labels are phones; give its words instead")
    # Whole numbers may count samples or other ticks, and a point label marks only a start.
    if in_seconds and labels and all(a < b for a, b, _ in labels):
        return _cut(clip, labels[0][0], max(end for _, end, _ in labels))
    return clip


def _cut(clip: Clip, start: float, end: float) -> Clip:
    """What lies outside the labels has no transcript."""
    with suppress(AudioError):  # reported when the clip is read
        seconds = decoding.probe(clip.audio).seconds
        if seconds is not None and seconds < MAX_SECONDS:
            if end < seconds - _SLACK:
                return replace(clip, segment=Segment(start, end - start))
            if start > _SLACK:
                return replace(clip, segment=Segment(start))
    return clip
