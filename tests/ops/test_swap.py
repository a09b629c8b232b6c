import pickle

import pytest
import torch
from torch import nn

from fastspeech.ops import FusedGRU, ZMDropout, fused_layers


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.front = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Dropout(0.2))
        self.layer = nn.TransformerEncoderLayer(8, 2, 16)
        self.gru = nn.GRU(8, 5, num_layers=2, bidirectional=True)

    def forward(self, x):
        return self.gru(self.layer(self.front(x)))[0]


def test_a_model_gets_our_layers_and_keeps_its_weights_and_results():
    original, x = Tagger().eval(), torch.randn(6, 3, 4)
    with fused_layers():
        fused = Tagger()
    assert type(fused.gru) is FusedGRU and type(Tagger().gru) is nn.GRU
    dropouts = [layer for layer in fused.modules() if isinstance(layer, nn.Dropout)]
    assert len(dropouts) == 4 and all(isinstance(layer, ZMDropout) for layer in dropouts)
    fused.load_state_dict(original.state_dict())
    fused(x).sum().backward()  # in place after tanh, this would raise
    torch.testing.assert_close(pickle.loads(pickle.dumps(fused)).eval()(x), original(x))


@pytest.mark.parametrize("inplace", [False, True])
def test_dropout_changes_its_input_only_if_asked(inplace):
    with fused_layers():
        dropout = nn.Dropout(0.5, inplace)
    x = torch.ones(1000)
    assert set(dropout(x).tolist()) == {0, 2}
    assert bool(x.eq(1).all()) != inplace


def test_dropout_keeps_second_derivatives_and_other_types():
    with fused_layers():
        dropout = nn.Dropout(0.5)

    def seeded(x):
        torch.manual_seed(0)
        return dropout(x).square()

    assert torch.autograd.gradgradcheck(
        seeded, torch.randn(9, dtype=torch.float64).requires_grad_()
    )
    nested = torch.nested.nested_tensor([torch.ones(50), torch.ones(9)], layout=torch.jagged)
    assert set(dropout(nested).values().tolist()) == {0, 2}


def test_dropout_keeps_its_inputs_layout():
    with fused_layers():
        dropout = nn.Dropout(0.5)
    x = torch.ones(3, 4, 5).transpose(0, 1)
    assert dropout(x).stride() == x.stride()
