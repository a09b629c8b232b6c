"""Grouping decoded events into phrases, judging each by the text, and joining them as clips."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from fastspeech.segmentation.features import FRAME_RATE
from fastspeech.segmentation.script import Break, Script

# Why a phrase is left out
NOT_WRITTEN = "not in the text"
DIFFERS = "differs from the text"
RETAKEN = "read again later"
UNBROKEN = "no pause to cut in"
SHORT = "too little to confirm"
NOISY = "over music or noise"

# For judging phrases. All times are in frames.
_MAX_CLIP = 20 * FRAME_RATE
_MIN_PAUSE = np.array([np.inf, 14, 9, 5, 5])  # to cut in, by the `Break` in the text
_LONGEST_PAUSE = FRAME_RATE  # within a clip
_BRIEF = 25  # a shorter sound after a word may be its last consonant
_MAX_PEAK_LOSS = 15.0
_MAX_LOSS = 0.55
_CHANCE_LOSS = 0.5  # what a frame loses in a match by chance
_MIN_EVIDENCE = 15.0  # less can match by chance
_MIN_PHONES = 8  # fewer can match by chance
_SLURRED = 3  # phones: a word so short can be said and not be found
_RETAKE_WITHIN = 120 * FRAME_RATE

# For joining phrases into clips
_CUT_COST = np.array([np.inf, 3.0, 1.5, -1.0, -3.0])  # by the `Break` in the text
_PAUSE_GAIN = 3 / FRAME_RATE
_GOOD_SHORTEST = 1.5 * FRAME_RATE
_GOOD_LONGEST = 9 * FRAME_RATE
_MARGIN = 15  # of pause, kept at each end of a clip
_BREATH_GAP = 12  # a faint sound this near to the next phrase is the breath before it
_NOISY_DB = -36.0  # relative to the speech
_NOISIER_DB = 12.0  # relative to the recording's usual pauses
# A phrase that is left out is shown with its text if the match is sure, or is near the last one.
_SURE_EVIDENCE = 60.0
_NEAR_WORDS = 10


@dataclass(frozen=True)
class Phrase:
    """Speech from one pause to another. Phrases that are joined are a phrase too."""

    start: int  # frames
    end: int
    words: range  # from the first that was matched in it to the last
    reason: str = ""  # why it is left out
    evidence: float = 0.0  # how much less than `_CHANCE_LOSS` its frames lose, in all
    floor: float = 0.0  # the level of its quietest moment
    tail: int = 0  # faint sound after its end


def _judged_runs(events: np.ndarray, script: Script) -> Iterator[list[Phrase]]:
    """Yield runs that are either one rejected phrase, or confirmed ones that may share a clip."""

    def trimmed(phrases: Iterable[Phrase]) -> list[Phrase]:
        return [phrase for run in _runs(phrases, script) for phrase in _trimmed(run, script)]

    return _runs(trimmed(_without_retakes(trimmed(_phrases(events, script)), script)), script)


def _phrases(events: np.ndarray, script: Script) -> Iterator[Phrase]:
    """Split the events at pauses, and reject each phrase that is not exactly the text."""
    word = events["word"]
    # Beside another sound, a word needs the pause that it would need beside its neighbour.
    # A brief sound may be its own last consonant, so that needs more.
    other = np.where(events["end"] - events["start"] < _BRIEF, Break.SPACE, Break.MARKED)
    after = np.where(word >= 0, script.breaks[word + 1], Break.MARKED)[:-1]
    before = np.where(word >= 0, script.breaks[word], other)[1:]
    pauses = events["start"][1:] - events["end"][:-1]
    pauses += np.where(np.minimum(after, before) >= Break.SENTENCE, events["inaudible"][:-1], 0)
    cuts = np.flatnonzero(pauses >= _MIN_PAUSE[np.minimum(after, before)]) + 1
    for group in np.split(events, cuts) if len(events) else []:
        start, end, said = int(group["start"][0]), int(group["end"][-1]), group[group["word"] >= 0]
        lengths = said["end"] - said["start"]
        loss = np.dot(said["loss"], lengths) / max(lengths.sum(), 1)
        if 2 * lengths.sum() < (group["end"] - group["start"]).sum() or loss > _MAX_LOSS:
            yield Phrase(start, end, range(0), NOT_WRITTEN)
            continue
        words = range(int(said["word"][0]), int(said["word"][-1]) + 1)
        differs = (
            group["word"].tolist() != list(words[: len(group) + 1])
            or Break.NEVER in (script.breaks[words.start], script.breaks[words.stop])
            or script.speaker(words.start) != script.speaker(words[-1])
            or group["peak_loss"].max() > _MAX_PEAK_LOSS
        )
        reason = DIFFERS if differs else UNBROKEN if end - start > _MAX_CLIP else ""
        words = words if 0 < len(words) < 2 * len(said) else _longest_run(said["word"])
        evidence = float((_CHANCE_LOSS - loss) * lengths.sum())
        yield Phrase(
            start, end, words, reason, evidence, float(group["floor"].min()), int(group["tail"][-1])
        )


def _longest_run(words: np.ndarray) -> range:
    """Return the longest run of consecutive word numbers."""
    run = max(np.split(words, np.flatnonzero(np.diff(words) != 1) + 1), key=len)
    return range(int(run[0]), int(run[-1]) + 1)


def _runs(phrases: Iterable[Phrase], script: Script) -> Iterator[list[Phrase]]:
    """Group the confirmed phrases that may share a clip. A rejected phrase stands alone."""
    run: list[Phrase] = []
    for phrase in phrases:
        if run and (
            run[-1].reason
            or phrase.reason
            or phrase.words.start != run[-1].words.stop
            or phrase.start - run[-1].end > _LONGEST_PAUSE
            or script.speaker(phrase.words.start) != script.speaker(run[-1].words.start)
        ):
            yield run
            run = []
        run.append(phrase)
    if run:
        yield run


def _trimmed(run: list[Phrase], script: Script) -> list[Phrase]:
    """Reject a run's fragments of sentences at either end, or all of it if it is too slight.

    A word or two can match a breath by chance, unless the words around hold them in place.
    """
    if run[0].reason:
        return run

    def is_slight(phrases: list[Phrase], times: int = 1) -> bool:
        phones = sum(len(script.sounds_of(phrase.words)) for phrase in phrases)
        evidence = sum(phrase.evidence for phrase in phrases)
        return phones < times * _MIN_PHONES or evidence < times * _MIN_EVIDENCE

    def overhangs(phrase: Phrase, side: int) -> bool:
        """Return whether the phrase has, or lacks, only a little of its sentence on `side`."""
        words = [*script.sentences(phrase.words)][side]
        edge = (words.start, words.stop)[side]
        if script.breaks[edge] >= Break.SENTENCE:
            return False
        lacking, beyond = (
            (range(edge, edge + 1), edge + 1) if side else (range(edge - 1, edge), edge - 1)
        )
        slurred = (
            len(script.sounds_of(lacking)) <= _SLURRED and script.breaks[beyond] >= Break.SENTENCE
        )
        return bool(slurred and script.breaks[edge] == Break.SPACE) or is_slight(
            [replace(phrase, words=words)]
        )

    kept = list(run)
    for side in (0, -1):
        while kept and overhangs(kept[side], side):
            del kept[side]
    if kept:  # chance has far more fragments to choose from than sentences
        edges = script.breaks[[kept[0].words.start, kept[-1].words.stop]]
        kept = [] if is_slight(kept, 1 if min(edges) >= Break.SENTENCE else 2) else kept
    starts = {phrase.start for phrase in kept}
    return [phrase if phrase.start in starts else replace(phrase, reason=SHORT) for phrase in run]


def _joined(phrases: list[Phrase]) -> Phrase:
    first, last = phrases[0], phrases[-1]
    words = range(first.words.start, last.words.stop)
    evidence = sum(phrase.evidence for phrase in phrases)
    floor = min(phrase.floor for phrase in phrases)
    return Phrase(first.start, last.end, words, first.reason, evidence, floor, last.tail)


def _without_retakes(phrases: list[Phrase], script: Script) -> list[Phrase]:
    """Reject each phrase that is read again: a reader who goes back disliked the first take."""
    later: list[Phrase] = []
    marked: list[Phrase] = []
    for phrase in reversed(phrases):
        later = [clip for clip in later if clip.start - phrase.end < _RETAKE_WITHIN]
        again = sum(
            len(range(max(phrase.words.start, c.words.start), min(phrase.words.stop, c.words.stop)))
            for c in later
        )
        # A take that is broken off may end within a word, whatever becomes of the next take.
        retaken = marked[-1].words if marked else range(0)
        back = phrase.words.start in retaken and phrase.words.stop <= retaken.stop
        broken_off = back and script.breaks[phrase.words.stop] < Break.SENTENCE
        if phrase.words and (broken_off or again >= len(phrase.words)):
            phrase = replace(phrase, reason=RETAKEN)
        if not phrase.reason:
            later.append(phrase)
        marked.append(phrase)
    return marked[::-1]


def segment(events: np.ndarray, script: Script, frames: int) -> list[Phrase]:
    """Return a recording's clips and rejected phrases, each with a little of the pauses around.

    Every sound of the recording is in exactly one of them.
    """
    runs = _judged_runs(events, script)
    phrases = [phrase for run in runs for phrase in (run if run[0].reason else _clips(run, script))]
    phrases = _merge_rejected(_without_noise(phrases))
    middles = [0, *(_boundary(*pair) for pair in pairwise(phrases)), frames]
    return [
        replace(
            phrase,
            start=max(phrase.start - _MARGIN, low),
            end=min(phrase.end + phrase.tail + _MARGIN, high),
        )
        for phrase, low, high in zip(phrases, middles, middles[1:], strict=False)
    ]


def _boundary(before: Phrase, after: Phrase) -> int:
    """Return the frame that divides two phrases.

    It lies further from words that differ from the text, since their times are less sure.
    """
    share = 1 / 2 + ((before.reason == DIFFERS) - (after.reason == DIFFERS)) / 5
    end = before.end + before.tail
    if end >= after.start - _BREATH_GAP:
        end = before.end
    return end + int(share * (after.start - end))


def _clips(run: list[Phrase], script: Script) -> list[Phrase]:
    """Join a run into clips at least cost: of a good length, cut at full stops and long pauses."""
    costs, firsts = [0.0], [0]
    for stop, last in enumerate(run, start=1):
        choices = []
        for first in reversed(range(stop)):
            if (length := last.end - run[first].start) > _MAX_CLIP:
                break
            cost = (
                max(length - _GOOD_LONGEST, 0) ** 2 / FRAME_RATE**2 / 2
                + 6 * max(_GOOD_SHORTEST - length, 0) / FRAME_RATE
            )
            if first:
                pause = run[first].start - run[first - 1].end
                cost += _CUT_COST[script.breaks[run[first].words.start]] - _PAUSE_GAIN * pause
            choices.append((costs[first] + cost, first))
        costs.append(min(choices)[0])
        firsts.append(min(choices)[1])
    clips, stop = [], len(run)
    while stop:
        clips.append(_joined(run[firsts[stop] : stop]))
        stop = firsts[stop]
    return clips[::-1]


def _without_noise(phrases: list[Phrase]) -> list[Phrase]:
    """Reject the clips whose pauses are far louder than the recording's usual ones.

    A voice would learn the music under an introduction. Noise throughout is for the audit.
    """
    usual_floor = np.median([phrase.floor for phrase in phrases if not phrase.reason] or [0.0])
    limit = max(_NOISY_DB, usual_floor + _NOISIER_DB)
    return [replace(p, reason=NOISY) if p.floor > limit and not p.reason else p for p in phrases]


def _merge_rejected(phrases: list[Phrase]) -> list[Phrase]:
    """Join neighbours that are rejected for one reason, and drop the text of chance matches."""
    tidy: list[Phrase] = []
    reached = 0
    for phrase in phrases:
        if not phrase.reason or phrase.evidence >= _SURE_EVIDENCE:
            reached = phrase.words.stop
        elif not phrase.words or abs(phrase.words.start - reached) > _NEAR_WORDS:
            phrase = Phrase(phrase.start, phrase.end, range(0), NOT_WRITTEN)
        if (
            tidy
            and phrase.reason
            and (phrase.reason, phrase.words.start) == (tidy[-1].reason, tidy[-1].words.stop)
        ):
            phrase = _joined([tidy.pop(), phrase])
        tidy.append(phrase)
    return tidy
