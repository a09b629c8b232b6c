"""From a robot's sounds to the reader's: match some of the script, fit to it, and match again."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from tqdm import tqdm

from fastspeech.alignment.hmm import STATES_PER_PHONE
from fastspeech.segmentation.matching import OFF_COST, QUIET_DB, match
from fastspeech.segmentation.models import FOLDS, Examples, PhoneModels
from fastspeech.segmentation.script import Script
from fastspeech.segmentation.seed import robot_examples
from fastspeech.segmentation.tape import Stretch, Tape


@dataclass(frozen=True)
class _Pass:
    frames: int  # about so many are matched
    off_cost: float  # high at first, when even the right text fits badly
    components: int
    tries: int = 1  # it is repeated while few stretches are found


_PASSES = (
    _Pass(50_000, 1.4, 1),
    _Pass(50_000, 1.2, 1, tries=6),
    _Pass(50_000, 1.0, 1),
    _Pass(50_000, 0.8, 2),
    _Pass(150_000, OFF_COST, 4),
    _Pass(150_000, OFF_COST, 8),
)
_MOST = 0.6
_IN_A_ROW = 4  # stretches of the sample
_SEED_STEP = 4  # every so many of the robot's frames stay, for the sounds that the reader lacks
_LEAST_MATCHED = 50  # frames
_SURE = 0.5  # a loss below which a stretch's place in the script is not searched for again


@dataclass(frozen=True)
class _Matched:
    words: np.ndarray  # each once, in order of their numbers
    loss: float
    examples: Examples


def learn(tape: Tape, script: Script, words: Sequence[range], pool: Executor) -> PhoneModels:
    """`words` gives each recording's part of the script."""
    words = list(map(script.body, words))  # so the models are the same with a title and without
    stretches = [stretch for stretch in tape.stretches if words[stretch.recording]]
    ranks = np.random.default_rng(0).permutation(len(tape.stretches))
    stretches.sort(key=lambda stretch: ranks[stretch.number // _IN_A_ROW])
    totals, places = np.cumsum([stretch.frames for stretch in stretches]), dict[int, int]()

    def sample(frames: int) -> list[Stretch]:
        return stretches[: np.searchsorted(totals, frames) + 1]

    speech = np.concatenate(
        [tape.features(s)[tape.levels(s) >= QUIET_DB] for s in sample(_PASSES[0].frames)]
    )
    robot = robot_examples(script, filter(None, dict.fromkeys(words)), pool).spread_like(speech)
    models = PhoneModels(count := 1 + STATES_PER_PHONE * len(script.symbols), robot)
    robot = Examples(robot.features[::_SEED_STEP], robot.owners[::_SEED_STEP])

    def examine(stretch: Stretch, off_cost: float) -> _Matched:
        features, own = tape.features(stretch), words[stretch.recording]
        scores, near = models.scores(features, stretch.number), places.get(stretch.number)
        near = script.word_at(own, stretch.seconds) if near is None else near
        found = match(scores, tape.levels(stretch), script, own, near, off_cost, searches=1)
        said = found.word >= 0
        loss = float(found.loss[said].mean()) if said.sum() >= _LEAST_MATCHED else np.inf
        known = said | found.silent
        return _Matched(
            np.unique(found.word[said]), loss, Examples(features[known], found.model[known])
        )

    for each in tqdm(_PASSES, desc="Learning the voice", unit="pass"):
        chosen = sample(each.frames)
        for _ in range(each.tries):
            results = pool.map(examine, chosen, repeat(each.off_cost))
            matched = {s.number: own for s, own in zip(chosen, results, strict=True)}
            agreed = _in_order(matched)
            trusted = _trusted(matched, agreed, each.off_cost)
            places = {n: int(matched[n].words[0]) for n in trusted if matched[n].loss < _SURE}
            folds = [
                Examples.join([matched[n].examples for n in trusted if n % FOLDS == fold])
                for fold in range(FOLDS)
            ]
            del matched
            models = PhoneModels(count, robot, folds, each.components)
            if len(agreed) >= _MOST * len(chosen):
                break
    return models


def _in_order(matched: dict[int, _Matched]) -> set[int]:
    """The stretches that follow or lead a neighbour in the script, which is seldom by chance."""
    agreed: set[int] = set()
    for number, own in matched.items():
        if (following := matched.get(number + 1)) and max(own.loss, following.loss) < np.inf:
            step = np.median(following.words) - np.median(own.words)
            if 0.6 < 2 * step / (len(own.words) + len(following.words)) < 1.6:
                agreed |= {number, number + 1}
    return agreed


def _trusted(matched: dict[int, _Matched], agreed: set[int], off_cost: float) -> list[int]:
    """Those in order, and those that fit as well as the best of them."""
    losses = {number: own.loss for number, own in matched.items() if own.loss < off_cost}
    usual = [losses[number] for number in (agreed & losses.keys()) or losses]
    bar = np.percentile(usual or [0.0], 25 if agreed else 50)
    return [number for number, loss in losses.items() if number in agreed or loss <= bar]
