"""Working ahead on several cores."""

import threading
from itertools import count, islice

import pytest

from fastspeech.common.cpus import map_ahead


def test_items_are_worked_on_side_by_side_and_come_in_order():
    both = threading.Barrier(2, timeout=60)
    assert [*map_ahead(lambda n: both.wait() * 0 + n, range(10), cores=2)] == [*range(10)]


def test_only_a_few_items_are_read_ahead():
    items = count()
    assert [*islice(map_ahead(str, items, cores=2), 3)] == ["0", "1", "2"]
    assert next(items) < 10


def test_an_error_comes_in_its_turn():
    results = map_ahead(lambda n: 1 / n, [2, 1, 0, 4], cores=2)
    assert [next(results), next(results)] == [0.5, 1]
    with pytest.raises(ZeroDivisionError):
        next(results)
