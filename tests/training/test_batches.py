import csv
import math
from itertools import combinations

import numpy as np
import pytest

from fastspeech.ops import Packing
from fastspeech.training.batches import FixedBudget, plan_epoch

LENGTHS = np.random.default_rng(0).integers(100, 870, 500).tolist()


def test_an_epoch_holds_each_clip_once_within_the_budget():
    plan = plan_epoch(LENGTHS, 4000, seed=1, epoch=0)
    assert sorted(clip for batch in plan for clip in batch) == list(range(500))
    frames = [sum(LENGTHS[clip] for clip in batch) for batch in plan]
    assert max(frames) <= 4000
    assert np.mean(frames) > 0.95 * 4000


def test_the_plan_follows_from_seed_and_epoch():
    plan = plan_epoch(LENGTHS, 4000, 1, 0)
    assert plan == plan_epoch(LENGTHS, 4000, 1, 0)
    assert plan not in (plan_epoch(LENGTHS, 4000, 2, 0), plan_epoch(LENGTHS, 4000, 1, 1))


def test_a_fixed_budget_holds_every_batch_even_beside_an_outlier():
    lengths, phones = [*LENGTHS, 3900, 300], [*(n // 8 for n in LENGTHS), 20, 900]
    fixed = FixedBudget.of(lengths, phones, 4000)
    plan = plan_epoch(lengths, 4000, 1, 0, fixed)
    assert sorted(clip for batch in plan for clip in batch) == list(range(502))
    for batch in plan:
        for sizes, shape in zip((lengths, phones), fixed.shape, strict=True):
            assert Packing.of([sizes[clip] for clip in batch], shape=shape).rows == shape.rows


@pytest.mark.parametrize("budget", [8000, 16_000])
def test_fixed_batches_of_ljspeech_are_97_percent_full_and_well_shuffled(shared, budget):
    with (shared / "ljspeech-lengths.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    lengths, phones = [int(r["samples"]) // 256 for r in rows], [int(r["phones"]) for r in rows]
    fixed = FixedBudget.of(lengths, phones, budget)
    plans = [plan_epoch(lengths, budget, 1, epoch, fixed) for epoch in (0, 1)]
    for plan in plans:
        assert sum(lengths) >= 0.97 * len(plan) * fixed.shape.frames.rows
        assert sum(phones) + len(phones) >= 0.97 * len(plan) * fixed.shape.phones.rows
    first, second = ({p for b in plan for p in combinations(sorted(b), 2)} for plan in plans)
    by_chance = len(first) / math.comb(len(rows), 2)
    assert len(first & second) / len(first) < 1.5 * by_chance
