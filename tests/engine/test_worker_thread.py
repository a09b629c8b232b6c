import sys

import pytest

from ..helpers import python

# In a process of its own, with two threads whatever the machine has.
COUNT = """
import os, threading, torch
from fastspeech.engine.worker_thread import WorkerThread
torch.set_num_threads(2)

def work():
    before, x = set(os.listdir("/proc/self/task")), torch.randn(512, 1024)
    torch.fft.rfft((x.exp() @ x.T).sin())
    torch.nn.functional.conv1d(x[None], x.view(-1, 512, 4))
    print(len(set(os.listdir("/proc/self/task")) - before))  # a joined thread may linger in it

with WorkerThread() as worker:
    worker.submit(work)
assert worker.failure is None and torch.get_num_threads() == 2
(plain := threading.Thread(target=work)).start()
plain.join()
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="counts threads through /proc")
def test_a_worker_starts_no_openmp_team_and_leaves_other_threads_theirs():
    by_worker, by_plain_thread = map(int, python("-c", COUNT).stdout.split())
    assert by_worker == 0 and by_plain_thread > 0
