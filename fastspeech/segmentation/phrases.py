"""What was heard, from one pause to the next, and whether it is surely the text."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from fastspeech.segmentation.features import FRAME_RATE
from fastspeech.segmentation.script import Break, Script

NOT_WRITTEN, DIFFERS = "not in the text", "differs from the text"
RETAKEN, UNBROKEN, SHORT = "read again later", "no pause to cut in", "too little to confirm"

# Times are in frames.
LONGEST = 20 * FRAME_RATE  # a clip
_LEAST_PAUSE = np.array([np.inf, 14, 9, 5, 5])  # to cut in, by the `Break` in the text
_LONGEST_PAUSE = FRAME_RATE  # within a clip
_BRIEF = 25
_MOST_DOUBT, _MOST_LOSS = 15.0, 0.55
_CHANCE_LOSS, _LEAST_EVIDENCE, _LEAST_PHONES = 0.5, 15.0, 8  # less can match by chance
_SLURRED = 3  # phones: a word so short can be said and not be found
_RETAKE_WITHIN = 120 * FRAME_RATE


NOISY = "over music or noise"

# Times are in frames.
_CUT_COST = np.array([np.inf, 3.0, 1.5, -1.0, -3.0])  # by the `Break` in the text
_PAUSE_GAIN = 3 / FRAME_RATE
_SHORT, _LONG = 1.5 * FRAME_RATE, 9 * FRAME_RATE
_MARGIN, _CLEAR = 15, 12
_NOISY_DB, _NOISIER_DB = -36.0, 12.0  # from the speech, and from the recording's usual pauses
_SURE_EVIDENCE, _NEAR_WORDS = 60.0, 10  # a part left out is shown with a text if it has either


@dataclass(frozen=True)
class Phrase:
    start: int
    end: int
    words: range  # from the first that was matched in it to the last
    fault: str = ""  # why it is left out
    evidence: float = 0.0  # how much less than `_CHANCE_LOSS` its frames lose, in all
    floor: float = 0.0  # the level of its quietest moment
    tail: int = 0  # faint sound after its end


def judged_runs(events: np.ndarray, script: Script) -> Iterator[list[Phrase]]:
    """Each is one phrase with a fault, or confirmed phrases that could share a clip."""

    def trimmed(phrases: Iterable[Phrase]) -> list[Phrase]:
        return [phrase for run in _runs(phrases, script) for phrase in _trimmed(run, script)]

    return _runs(trimmed(_without_retakes(trimmed(_phrases(events, script)), script)), script)


def _phrases(events: np.ndarray, script: Script) -> Iterator[Phrase]:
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
            yield Phrase(start, end, range(0), NOT_WRITTEN)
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
        yield Phrase(
            start, end, words, fault, evidence, float(own["floor"].min()), int(own["tail"][-1])
        )


def _longest_run(words: np.ndarray) -> range:
    run = max(np.split(words, np.flatnonzero(np.diff(words) != 1) + 1), key=len)
    return range(int(run[0]), int(run[-1]) + 1)


def _runs(phrases: Iterable[Phrase], script: Script) -> Iterator[list[Phrase]]:
    """Phrases that could share a clip."""
    run: list[Phrase] = []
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


def _trimmed(run: list[Phrase], script: Script) -> list[Phrase]:
    """A word or two can match a breath by chance, unless they are held by the words around."""
    if run[0].fault:
        return run

    def is_slight(phrases: list[Phrase], times: int = 1) -> bool:
        phones = sum(len(script.sounds_of(phrase.words)) for phrase in phrases)
        evidence = sum(phrase.evidence for phrase in phrases)
        return phones < times * _LEAST_PHONES or evidence < times * _LEAST_EVIDENCE

    def overhangs(phrase: Phrase, side: int) -> bool:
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


def joined(phrases: list[Phrase]) -> Phrase:
    words = range(phrases[0].words.start, phrases[-1].words.stop)
    evidence, floor = (
        sum(phrase.evidence for phrase in phrases),
        min(phrase.floor for phrase in phrases),
    )
    return Phrase(
        phrases[0].start,
        phrases[-1].end,
        words,
        phrases[0].fault,
        evidence,
        floor,
        phrases[-1].tail,
    )


def _without_retakes(phrases: list[Phrase], script: Script) -> list[Phrase]:
    """A reader who goes back was not content with the first take."""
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
            phrase = replace(phrase, fault=RETAKEN)
        later += [phrase] * (not phrase.fault)
        marked.append(phrase)
    return marked[::-1]


def segment(events: np.ndarray, script: Script, frames: int) -> list[Phrase]:
    """Every sound of a recording is in one part, with a little of the pauses around it."""
    runs = judged_runs(events, script)
    phrases = [phrase for run in runs for phrase in (run if run[0].fault else _clips(run, script))]
    phrases = _tidied(_without_noise(phrases))
    middles = [0, *(_between(*pair) for pair in pairwise(phrases)), frames]
    return [
        replace(
            phrase,
            start=max(phrase.start - _MARGIN, low),
            end=min(phrase.end + phrase.tail + _MARGIN, high),
        )
        for phrase, low, high in zip(phrases, middles, middles[1:], strict=False)
    ]


def _between(before: Phrase, after: Phrase) -> int:
    """Further from words that differ from the text, since their times are less sure."""
    share = 1 / 2 + ((before.fault == DIFFERS) - (after.fault == DIFFERS)) / 5
    own = before.end + before.tail < after.start - _CLEAR  # or it is a breath for the next part
    end = before.end + before.tail * own
    return end + int(share * (after.start - end))


def _clips(run: list[Phrase], script: Script) -> list[Phrase]:
    """The cheapest way to cut: at sentences' ends and long pauses, and to a good length."""
    costs, firsts = [0.0], [0]
    for stop, last in enumerate(run, start=1):
        choices = []
        for first in reversed(range(stop)):
            if (length := last.end - run[first].start) > LONGEST:
                break
            cost = (
                max(length - _LONG, 0) ** 2 / FRAME_RATE**2 / 2
                + 6 * max(_SHORT - length, 0) / FRAME_RATE
            )
            if first:
                pause = run[first].start - run[first - 1].end
                cost += _CUT_COST[script.breaks[run[first].words.start]] - _PAUSE_GAIN * pause
            choices.append((costs[first] + cost, first))
        costs.append(min(choices)[0])
        firsts.append(min(choices)[1])
    clips, stop = [], len(run)
    while stop:
        clips.append(joined(run[firsts[stop] : stop]))
        stop = firsts[stop]
    return clips[::-1]


def _without_noise(phrases: list[Phrase]) -> list[Phrase]:
    """A voice would learn the music under an introduction. Noise throughout is for the audit."""
    usual = np.median([phrase.floor for phrase in phrases if not phrase.fault] or [0.0])
    most = max(_NOISY_DB, usual + _NOISIER_DB)
    return [replace(p, fault=NOISY) if p.floor > most and not p.fault else p for p in phrases]


def _tidied(phrases: list[Phrase]) -> list[Phrase]:
    """With neighbours that are left out for one reason as one part, and no chance matches."""
    tidy: list[Phrase] = []
    reached = 0
    for phrase in phrases:
        if not phrase.fault or phrase.evidence >= _SURE_EVIDENCE:
            reached = phrase.words.stop
        elif not phrase.words or abs(phrase.words.start - reached) > _NEAR_WORDS:
            phrase = Phrase(phrase.start, phrase.end, range(0), NOT_WRITTEN)
        if (
            tidy
            and phrase.fault
            and (phrase.fault, phrase.words.start) == (tidy[-1].fault, tidy[-1].words.stop)
        ):
            phrase = joined([tidy.pop(), phrase])
        tidy.append(phrase)
    return tidy
