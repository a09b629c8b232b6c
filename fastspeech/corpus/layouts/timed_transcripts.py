"""Short clips' transcripts whose lines start with two times, as Audacity and TIMIT write them."""

import logging
import re
from contextlib import suppress
from dataclasses import replace

from fastspeech.audio import Segment, decoding
from fastspeech.audio.io import MAX_SECONDS
from fastspeech.corpus.clips import Clip, Skip
from fastspeech.corpus.formats.labels import Label, parse_labels
from fastspeech.errors import AudioError

log = logging.getLogger(__name__)

_TIMED_ONCE = re.compile(r"\d\t")
_PAUSES = ("", "sil", "sp", "pau", "h#", "<eps>", "<sil>")
_PHONE = re.compile(r"[a-zA-Z]{1,2}\d?|.*-.+\+.*")  # alone, or in HTK's context
_FEWEST_SAMPLES = 1600  # a shorter span is more likely two numbers that were said
_FEWEST_PHONES = 5
_PHONE_SHARE = 0.9  # of the labels
_SLACK = 0.1  # seconds


def without_times(clip: Clip, transcript: str) -> Clip | Skip:
    """Return `clip` with only the words of its `transcript`, if that is timed, or else as it is."""
    by_line, others = parse_labels(transcript)
    labels = sorted(by_line.values())
    if not labels or not _are_times(labels, len(others)):
        return clip
    for number, line in others.items():
        if number > min(by_line) or _TIMED_ONCE.search(line):
            detail = f"its line {number} lacks the two times that the others have"
            return clip.skip("unreadable transcript", detail)
        log.info(f"The transcript of {clip.audio}, line {number}: taken as a title.")
    in_seconds = any(not label.written_times.isdecimal() for label in labels)
    return _labelled(clip, [label for label in labels if label.text not in _PAUSES], in_seconds)


def _are_times(labels: list[Label], other_lines: int) -> bool:
    """Return whether the numbers that start the lines are times, and not numbers that were said."""
    if any(label.start > label.end for label in labels):
        return False
    tabbed = all("\t" in label.separator for label in labels)
    spanned = labels[-1].end - labels[0].start >= _FEWEST_SAMPLES
    worded = any(character.isalpha() for label in labels for character in label.text)
    decimal = any("." in label.written_times for label in labels)  # 1,000 may be a thousand
    return tabbed or (worded and (decimal or spanned) and len(labels) >= other_lines)


def _labelled(clip: Clip, labels: list[Label], in_seconds: bool) -> Clip | Skip:
    """Return `clip` with the text of its labels, or a skip if they are phones."""
    texts = [label.text for label in labels]
    clip = replace(clip, text=" ".join(" ".join(texts).split()))
    phones = sum(bool(_PHONE.fullmatch(text)) for text in texts)
    if phones >= max(_FEWEST_PHONES, _PHONE_SHARE * len(texts)):
        return clip.skip("text in phones", "its labels are phones; give its words instead")
    # Whole numbers may count samples or other ticks, and a point label marks only a start.
    if in_seconds and labels and all(label.start < label.end for label in labels):
        return _cut(clip, labels[0].start, max(label.end for label in labels))
    return clip


def _cut(clip: Clip, start: float, end: float) -> Clip:
    """Return the part of `clip` from `start` to `end`, since the rest has no transcript."""
    with suppress(AudioError):  # reported when the clip is read
        seconds = decoding.probe(clip.audio).seconds
        if seconds is not None and seconds < MAX_SECONDS:
            if end < seconds - _SLACK:
                return replace(clip, segment=Segment(start, end - start))
            if start > _SLACK:
                return replace(clip, segment=Segment(start))
    return clip
