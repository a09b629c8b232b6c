from itertools import islice

import torch

from fastspeech.engine.loader import Loader

CPU = torch.device("cpu")


def take(loader, steps):
    return list(islice(loader.steps(CPU), steps))


def test_a_cursor_resumes_anywhere(toy):
    task = toy.ToyGan()
    unbroken = take(Loader(task, 1, accumulate=3), 15)  # so that steps straddle the epochs
    for stop in range(15):
        first, second = (Loader(task, 1, accumulate=3) for _ in range(2))
        steps = take(first, stop)
        second.load_state_dict(first.state_dict())
        steps += take(second, 15 - stop)
        assert [(s.plan, s.seeds) for s in steps] == [(s.plan, s.seeds) for s in unbroken]
        assert second.cursor.step == 15


def test_each_process_has_its_own_examples_and_random_numbers(toy):
    task = toy.ToyGan()
    first, second = (take(Loader(task, 1, 1, rank, 2), 16) for rank in (0, 1))
    assert [s.end for s in first] == [s.end for s in second]
    assert [s.number for s in first] == list(range(1, 17))
    assert len({s.seeds[0] for s in first + second}) == 32
    stream = [item for step in first for items in step.plan for item in items]
    assert sorted(stream[:512]) == sorted(stream[512:]) == list(range(512))
    for a, b in zip(first, second, strict=True):
        torch.testing.assert_close(Loader(task, 1, 1, 0, 2).replay(a.start), a.batches + b.batches)
