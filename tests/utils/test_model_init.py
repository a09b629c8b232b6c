import pytest
import torch
from torch import nn

from fastspeech.utils import default_dtype, replace_classes


def test_default_dtype_notes_what_to_restore_at_each_entry():
    half = default_dtype(torch.float16)
    with default_dtype(torch.float64):
        with pytest.raises(ZeroDivisionError), half, half:
            assert nn.Linear(1, 1).weight.dtype == torch.float16
            raise ZeroDivisionError
        assert torch.get_default_dtype() == torch.float64
    assert half(lambda: torch.ones(1))().dtype == torch.float16
    assert torch.get_default_dtype() == torch.float32


def test_replace_classes_notes_what_to_restore_at_each_entry():
    original, inner = nn.GRU, replace_classes({"torch.nn.GRU": nn.RNN})
    with replace_classes({"torch.nn.GRU": nn.LSTM}):
        with pytest.raises(ZeroDivisionError), inner, inner:
            assert type(torch.nn.GRU(1, 1)) is nn.RNN
            raise ZeroDivisionError
        assert nn.GRU is nn.LSTM
    with inner:
        assert nn.GRU is nn.RNN
    assert nn.GRU is original


@pytest.mark.parametrize("name", ["torch.nn.Gru", "no_such.GRU", "GRU"])
def test_a_wrong_name_changes_nothing(name):
    original = nn.GRU
    with pytest.raises(ValueError, match=name):
        replace_classes({"torch.nn.GRU": nn.RNN, name: nn.RNN}).__enter__()
    assert nn.GRU is original
