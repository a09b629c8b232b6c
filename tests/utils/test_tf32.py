import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from fastspeech.utils.tf32 import allow_tf32_exclusively

from ..helpers import python

SCRIPT = """
import torch
from fastspeech.utils.tf32 import allow_tf32
matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
def switches():
    return [part.fp32_precision for part in (matmul, cudnn.conv, cudnn.rnn)]
{setting}
before = switches()
for allowed in (False, True):
    with allow_tf32(allowed):
        assert matmul.allow_tf32 == cudnn.allow_tf32 == allowed
        assert [switch == "tf32" for switch in switches()] == [allowed] * 3
    assert switches() == before
if "medium" in {setting!r}:
    assert torch.get_float32_matmul_precision() == "medium"
"""


@pytest.mark.slow
@pytest.mark.skipif(torch.__version__ < "2.9", reason="needs the newer switches")
@pytest.mark.parametrize(
    "setting",
    [
        "matmul.allow_tf32 = True",
        "torch.backends.fp32_precision = 'tf32'",
        "torch.set_float32_matmul_precision('medium')",
        "matmul.fp32_precision = 'tf32'; cudnn.rnn.fp32_precision = 'ieee'",
    ],
)
def test_either_kind_of_switch_is_overridden_and_restored(setting):
    python("-c", SCRIPT.format(setting=setting))


def test_threads_that_borrow_the_switch_see_their_own_setting_and_put_back_the_first():
    def borrow(allowed):
        with allow_tf32_exclusively(allowed):
            time.sleep(0.002)
            return torch.backends.cuda.matmul.allow_tf32

    before, asked = torch.get_float32_matmul_precision(), [True, False, True] * 8
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(borrow, asked)) == asked
    assert torch.get_float32_matmul_precision() == before
