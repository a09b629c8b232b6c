"""What was heard, from one pause to the next, and whether it is surely the text."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from fastspeech.segmentation.script import Break, Script
from fastspeech.segmentation.tape import RATE

NOT_WRITTEN, DIFFERS = "not in the text", "differs from the text"
RETAKEN, UNBROKEN, SHORT = "read again later", "no pause to cut in", "too little to confirm"

# Times are in frames.
LONGEST = 20 * RATE  # a clip
_LEAST_PAUSE = np.array([np.inf, 14, 9, 5, 5])  # to cut in, by the `Break` in the text
_LONGEST_PAUSE = RATE  # within a clip
_BRIEF = 25
_MOST_DOUBT, _MOST_LOSS = 15.0, 0.55
_CHANCE_LOSS, _LEAST_EVIDENCE, _LEAST_PHONES = 0.5, 15.0, 8  # less can match by chance
_SLURRED = 3  # phones: a word so short can be said and not be found
_RETAKE_WITHIN = 120 * RATE


@dataclass(frozen=True)
class Part:
    start: int
    end: int
    words: range  # from the first that was matched in it to the last
    fault: str = ""  # why it is left out
    evidence: float = 0.0  # how much less than `_CHANCE_LOSS` its frames lose, in all
    floor: float = 0.0  # the level of its quietest moment
    tail: int = 0  # faint sound after its end


def judged_runs(events: np.ndarray, script: Script) -> Iterator[list[Part]]:
    """Each is one phrase with a fault, or confirmed phrases that could share a clip."""

    def trimmed(phrases: Iterable[Part]) -> list[Part]:
        return [phrase for run in _runs(phrases, script) for phrase in _trimmed(run, script)]

    return _runs(trimmed(_without_retakes(trimmed(_phrases(events, script)), script)), script)


def _phrases(events: np.ndarray, script: Script) -> Iterator[Part]:
    """From one pause to the next."""
    word = events["word"]
    # Beside another sound, a word needs the pause that it would need beside its neighbour.
    # A brief sound may be its own last consonant, so that needs more.
    other = np.where(events["end"] - events["start"] < _BRIEF, Break.SPACE, Break.MARKED)
    after = np.where(word >= 0, script.breaks[word + 1], Break.MARKED)[:-1]
    before = np.where(word >= 0, script.breaks[word], other)[1:]
    pauses = events["start"][1:] - events["end"][:-1]
    pauses += events["hush"][:-1] * (np.minimum(after, before) >= Break.SENTENCE)
    cuts = np.flatnonzero(pauses >= _LEAST_PAUSE[np.minimum(after, before)]) + 1
    for own in np.split(events, cuts) if len(events) else []:
        start, end, said = int(own["start"][0]), int(own["end"][-1]), own[own["word"] >= 0]
        lengths = said["end"] - said["start"]
        loss = np.dot(said["loss"], lengths) / max(lengths.sum(), 1)
        if 2 * lengths.sum() < (own["end"] - own["start"]).sum() or loss > _MOST_LOSS:
            yield Part(start, end, range(0), NOT_WRITTEN)
            continue
        words = range(int(said["word"][0]), int(said["word"][-1]) + 1)
        differs = (
            own["word"].tolist() != list(words[: len(own) + 1])
            or Break.NEVER in (script.breaks[words.start], script.breaks[words.stop])
            or script.speaker(words.start) != script.speaker(words[-1])
            or own["doubt"].max() > _MOST_DOUBT
        )
        fault = DIFFERS if differs else UNBROKEN * (end - start > LONGEST)
        words = words if 0 < len(words) < 2 * len(said) else _longest_run(said["word"])
        evidence = float((_CHANCE_LOSS - loss) * lengths.sum())
        yield Part(
            start, end, words, fault, evidence, float(own["floor"].min()), int(own["tail"][-1])
        )


def _longest_run(words: np.ndarray) -> range:
    run = max(np.split(words, np.flatnonzero(np.diff(words) != 1) + 1), key=len)
    return range(int(run[0]), int(run[-1]) + 1)


def _runs(phrases: Iterable[Part], script: Script) -> Iterator[list[Part]]:
    """Phrases that could share a clip."""
    run: list[Part] = []
    for phrase in phrases:
        if run and (
            run[-1].fault
            or phrase.fault
            or phrase.words.start != run[-1].words.stop
            or phrase.start - run[-1].end > _LONGEST_PAUSE
            or script.speaker(phrase.words.start) != script.speaker(run[-1].words.start)
        ):
            yield run
            run = []
        run.append(phrase)
    yield from [run] * bool(run)


def _trimmed(run: list[Part], script: Script) -> list[Part]:
    """A word or two can match a breath by chance, unless they are held by the words around."""
    if run[0].fault:
        return run

    def is_slight(phrases: list[Part], times: int = 1) -> bool:
        phones = sum(len(script.sounds_of(phrase.words)) for phrase in phrases)
        evidence = sum(phrase.evidence for phrase in phrases)
        return phones < times * _LEAST_PHONES or evidence < times * _LEAST_EVIDENCE

    def overhangs(phrase: Part, side: int) -> bool:
        """Whether it has just a little of the sentence at that end, or lacks just a little."""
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
    return [phrase if phrase.start in starts else replace(phrase, fault=SHORT) for phrase in run]


def joined(parts: list[Part]) -> Part:
    words = range(parts[0].words.start, parts[-1].words.stop)
    evidence, floor = sum(part.evidence for part in parts), min(part.floor for part in parts)
    return Part(
        parts[0].start, parts[-1].end, words, parts[0].fault, evidence, floor, parts[-1].tail
    )


def _without_retakes(parts: list[Part], script: Script) -> list[Part]:
    """A reader who goes back was not content with the first take."""
    later: list[Part] = []
    marked: list[Part] = []
    for part in reversed(parts):
        later = [clip for clip in later if clip.start - part.end < _RETAKE_WITHIN]
        again = sum(
            len(range(max(part.words.start, c.words.start), min(part.words.stop, c.words.stop)))
            for c in later
        )
        # A take that is broken off may end within a word, whatever becomes of the next take.
        retaken = marked[-1].words if marked else range(0)
        back = part.words.start in retaken and part.words.stop <= retaken.stop
        broken_off = back and script.breaks[part.words.stop] < Break.SENTENCE
        if part.words and (broken_off or again >= len(part.words)):
            part = replace(part, fault=RETAKEN)
        later += [part] * (not part.fault)
        marked.append(part)
    return marked[::-1]
