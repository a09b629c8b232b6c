import logging
import time
from collections import namedtuple

import psutil
import pytest
import torch

from fastspeech.common import cpus
from fastspeech.engine import cpu_threads

CPU = torch.device("cpu")


@pytest.fixture
def machine(monkeypatch):
    """Fake four cores. The result runs a second of others' load, and returns the thread count."""
    now, chosen = {"time": 0.0, "own": 0.0, "busy": 0.0}, []
    times = namedtuple("times", "user system")
    monkeypatch.setattr(time, "monotonic", lambda: now["time"])
    monkeypatch.setattr(time, "process_time", lambda: now["own"])
    monkeypatch.setattr(
        psutil,
        "cpu_times",
        lambda percpu: [times(now["busy"] / 4, 0)] * 4 + [times(now["time"], 0)],
    )
    monkeypatch.setattr(cpus.os, "sched_getaffinity", lambda _: {0, 1, 2, 3}, raising=False)
    monkeypatch.setattr(cpu_threads, "choose_threads", chosen.append)

    def after_a_second(governor, others):
        own = min(chosen[-1], 4 - others)
        now.update(time=now["time"] + 1, own=now["own"] + own, busy=now["busy"] + own + others)
        governor()
        return chosen[-1]

    return after_a_second


def test_the_kernels_give_way_to_other_programs_and_come_back(machine, caplog):
    governor, loads = (
        cpu_threads.ThreadGovernor(4),
        [0.1, 0.1, 3, 0, 0.8, 0.8, 3.9, 3.9, *[1] * 30, 0],
    )
    with caplog.at_level(logging.INFO):
        found = [machine(governor, others) for others in loads]
    assert found == [4, 4, 4, 4, 4, 3, 3, 1, *[3] * 30, 4]
    assert caplog.text.count("Other programs are busy") == 1


def test_an_idle_machine_gives_no_more_than_the_quota(machine):
    assert machine(cpu_threads.ThreadGovernor(2), 0) == 2


@pytest.mark.parametrize(
    ("short_steps", "of_torch", "of_kernels"), [(False, 3, []), (True, 1, [3])]
)
def test_a_run_keeps_within_its_quota_and_puts_the_threads_back(
    monkeypatch, caplog, short_steps, of_torch, of_kernels
):
    counts, chosen = [64], []
    monkeypatch.setattr(torch, "get_num_threads", lambda: counts[-1])
    monkeypatch.setattr(torch, "set_num_threads", counts.append)
    monkeypatch.setattr(cpu_threads, "choose_threads", chosen.append)
    monkeypatch.setattr(cpu_threads, "usable_cores", lambda: 3)
    with caplog.at_level(logging.INFO), cpu_threads.cpu_thread_limit(CPU, short_steps):
        assert (counts[-1], chosen) == (of_torch, of_kernels)
    assert counts[-1] == 64 and chosen[1:] == ([None] if short_steps else [])
    assert "Using 3 of torch's 64 threads" in caplog.text
