import copy
import pickle
from collections import OrderedDict, namedtuple

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_sequence
from torch.utils._pytree import tree_leaves

from fastspeech.utils import build_in_half, cast_model_to_half, convert_fp_tensor


class TypeRecorder(nn.Linear):
    def forward(self, pair, *, scale):
        self.seen = [pair[0].dtype, pair[1].dtype, scale.dtype]
        return {"out": super().forward(pair[0]) * scale, "index": pair[1]}


def test_listed_layers_are_half_inside_and_float_outside():
    model = nn.Sequential(nn.Embedding(9, 4), nn.Linear(4, 4), nn.LayerNorm(4))
    tokens, keys = torch.arange(9), list(model.state_dict())
    expected = model(tokens)
    cast_model_to_half(cast_model_to_half(model))
    assert [layer.weight.dtype for layer in model] == [torch.float32, torch.float16, torch.float32]
    assert list(model.state_dict()) == keys
    for twin in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        torch.testing.assert_close(twin(tokens), expected, rtol=0, atol=5e-3)


def test_nested_floats_are_cast_and_integers_are_not():
    layer = cast_model_to_half(TypeRecorder(2, 2), dtype=torch.bfloat16)
    result = layer((torch.ones(2), torch.arange(2)), scale=torch.ones(1))
    assert layer.seen == [torch.bfloat16, torch.int64, torch.bfloat16]
    assert (result["out"].dtype, result["index"].dtype) == (torch.float32, torch.int64)
    assert convert_fp_tensor(result["index"], torch.float16) is result["index"]


def test_torchs_attention_still_runs():
    layer, x = nn.TransformerEncoderLayer(8, 2, 16, dropout=0), torch.randn(5, 1, 8)
    expected = layer(x)
    torch.testing.assert_close(cast_model_to_half(layer)(x), expected, rtol=0, atol=5e-3)


def test_a_weight_tied_to_an_unlisted_layer_is_refused():
    model = nn.Sequential(nn.Embedding(4, 4), nn.Linear(4, 4))
    model[1].weight = model[0].weight
    with pytest.raises(ValueError, match="Add Embedding to op_list"):
        cast_model_to_half(model)
    assert model[1].weight.dtype == torch.float32


class Echo(nn.Linear):
    def forward(self, *args, **kwargs):
        self.seen = tree_leaves((args, kwargs))
        return args, kwargs


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_every_kind_of_container_is_reached_and_kept(device):
    Pair, x = namedtuple("Pair", "a b"), torch.ones(2, device=device)
    layer = cast_model_to_half(Echo(1, 1, device=device))
    (pair, items), options = layer(Pair(x, (x.double(),)), [{"k": x}], more=OrderedDict(k=[x]))
    assert [leaf.dtype for leaf in layer.seen] == [torch.float16] * 4
    assert (type(pair), type(options["more"])) == (Pair, OrderedDict)
    assert {leaf.dtype for leaf in tree_leaves((pair, items, options))} == {torch.float32}


def test_a_recurrent_layer_takes_a_packed_sequence():
    gru, clips = nn.GRU(2, 3), pack_sequence([torch.randn(3, 2), torch.randn(1, 2)])
    expected = gru(clips)
    result = cast_model_to_half(gru, [nn.GRU])(clips)
    torch.testing.assert_close(result, expected, rtol=0, atol=2e-3)


def test_weights_tied_between_listed_layers_stay_tied():
    model = nn.Sequential(nn.Embedding(4, 4), nn.Linear(4, 4))
    model[1].weight = model[0].weight
    twin = copy.deepcopy(cast_model_to_half(model, (nn.Embedding, nn.Linear)))
    assert twin[1].weight is twin[0].weight and twin[0].weight.dtype == torch.float16
    assert twin(torch.arange(4)).dtype == torch.float32


@pytest.mark.parametrize("listed", [(nn.Linear,), (nn.Linear, nn.MultiheadAttention)])
@pytest.mark.filterwarnings("ignore:.*nested tensors")
def test_torchs_transformer_runs_on_its_fast_path_too(listed):
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2).eval()
    x, padding = torch.randn(2, 5, 8), torch.arange(5) >= torch.tensor([[5], [3]])
    with torch.no_grad():
        expected = model(x, src_key_padding_mask=padding)
        result = cast_model_to_half(model, listed)(x, src_key_padding_mask=padding)
    torch.testing.assert_close(result, expected, rtol=0, atol=1e-2)


@pytest.mark.parametrize("order", [(nn.Linear, nn.Sequential), (nn.Sequential, nn.Linear)])
def test_a_layer_and_one_inside_it_may_be_cast_in_either_order(order):
    model, seen = nn.Sequential(nn.Linear(2, 2), nn.ReLU()), []
    model[1].register_forward_hook(lambda _, x, y: seen.append(y.dtype))
    for kind in order:
        cast_model_to_half(model, [kind])
    assert (model(torch.ones(2)).dtype, seen) == (torch.float32, [torch.float16])


def test_a_model_is_built_straight_in_half():
    def make():
        model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4))
        born.append(model[0].weight.dtype)
        return model

    born = []
    stored, model = make(), build_in_half(make)
    model.load_state_dict(stored.state_dict())
    assert born == [torch.float32, torch.float16]
    torch.testing.assert_close(model.state_dict(), cast_model_to_half(stored).state_dict())
    assert model(torch.randn(3, 4)).dtype == torch.float32


def test_subclasses_of_containers_are_reached_and_keep_their_class():
    class OwnDict(dict):
        pass

    class OwnList(list):
        pass

    layer, seen = cast_model_to_half(nn.Identity(), [nn.Identity]), []
    layer.register_forward_pre_hook(lambda _, args: seen.append(args[0]["row"][0].dtype))
    given = OwnDict(row=OwnList([torch.ones(2)]), peak=torch.ones(2).max(dim=0))
    result = layer(given)
    assert seen == [torch.float16] and given["row"][0].dtype == torch.float32
    assert (type(result), type(result["row"])) == (OwnDict, OwnList)
    assert result["row"][0].dtype == result["peak"].values.dtype == torch.float32
