from dataclasses import replace

import pytest
import torch

from fastspeech import ops
from fastspeech.config import ModelConfig, preset
from fastspeech.model import HALF_LAYERS, Batch, Example, FastSpeech, Phones
from fastspeech.model.batch import Frames
from fastspeech.model.blocks import sinusoids
from fastspeech.utils import cast_model_to_half


def example(phones):
    durations = torch.randint(0, 6, (phones,))
    durations[0] = 2
    mel = torch.randn(int(durations.sum()), 80)
    return Example(
        torch.randint(3, (phones, 3)), phones % 2, durations, torch.randn(phones, 2), mel
    )


def build(size):
    model = FastSpeech(ModelConfig(**preset("model", size)), symbols=60, speakers=2, bands=80)
    for parameter in model.parameters():  # zero biases would hide a leak through a separator
        if not parameter.any():
            torch.nn.init.normal_(parameter, std=0.1)
    return model


def test_a_stack_gives_what_its_blocks_give_in_turn():
    stack, packing = build("small").decoder, ops.Packing.of([5, 9])
    x = torch.randn(len(packing.position), len(stack.norm.weight))
    for layer in stack.modules():
        if isinstance(layer, ops.ZMDropout):
            layer.p = 0.0  # in training, for the fused kernel
    found = stack(x, packing)
    x = x + sinusoids(packing.position, x.shape[1])
    for block in stack.blocks:
        x = block(x, packing)
    torch.testing.assert_close(found, stack.norm(x))


@pytest.mark.parametrize(("size", "least", "most"), [("small", 1, 3), ("base", 44, 48)])
def test_sizes_and_their_share_of_half_weights(size, least, most):
    parameters = list(cast_model_to_half(build(size), HALF_LAYERS).parameters())
    total = sum(p.numel() for p in parameters)
    assert least <= total / 1e6 <= most
    assert sum(p.numel() for p in parameters if p.dtype == torch.float16) >= 0.9 * total


def test_frames_repeat_their_phones():
    frames = Frames.of(torch.tensor([2, 0, 1, 0, 3, 0]), ops.Packing.of([3, 1]))
    assert frames.packing.sizes == (3, 3)
    assert frames.phone.tolist() == [0, 0, 2, 3, 4, 4, 4, 5]
    assert frames.offset.tolist() == [0, 1, 0, 0, 0, 1, 2, 0]


@pytest.mark.parametrize("kernels", ["native", "reference"])
@pytest.mark.parametrize("size", ["small", "base"])
def test_a_clip_gives_the_same_output_alone_and_packed(kernels, size):
    model, examples = build(size).eval(), [example(n) for n in (9, 1, 14, 6)]
    batch = Batch.of(examples)
    with torch.no_grad(), ops.use_kernels(kernels):
        packed = model(batch)
        packings = (batch.frames.packing, batch.phones.packing, batch.phones.packing)
        for index, clip in enumerate(examples):
            for packing, rows, alone in zip(packings, packed, model(Batch.of([clip])), strict=True):
                torch.testing.assert_close(
                    packing.unpack(rows)[index], alone[:-1], rtol=0, atol=2e-5
                )


def test_synthesis_is_the_same_alone_and_packed():
    model, codes = build("small").eval(), [example(n).codes for n in (7, 12, 3)]

    def infer(codes):
        phones = Phones.of(codes, [0] * len(codes))
        return model.infer(phones, phones.packing.mask.long(), pace=0.25)

    for clip, packed in zip(codes, infer(codes), strict=True):
        torch.testing.assert_close(packed, infer([clip])[0], rtol=0, atol=2e-5)
        assert len(packed[0]) == packed[1].sum()


def test_separators_count_in_no_loss():
    model, batch = build("small").eval(), Batch.of([example(5), example(8)])
    mel = torch.where(batch.frames.packing.mask[:, None], batch.mel, 99)
    prosody = torch.where(batch.phones.packing.mask[:, None], batch.prosody, 99)
    spoiled = model.losses(replace(batch, mel=mel, prosody=prosody))
    torch.testing.assert_close(spoiled, model.losses(batch))


def test_native_and_reference_give_the_same_gradients_with_dropout_on():
    model, batch, results = build("small"), Batch.of([example(20), example(11)]), []
    for kernels in ("native", "reference"):
        torch.manual_seed(1)
        with ops.use_kernels(kernels):
            results.append(torch.autograd.grad(model.losses(batch).total, list(model.parameters())))
    for ours, expected in zip(*results, strict=True):
        assert (ours - expected).norm() < 1e-4 * expected.norm()


def test_activations_stay_half_within_a_layer_and_losses_are_fp32():
    model, batch, seen = build("small").eval(), Batch.of([example(20)]), set()
    exact = model.losses(batch)
    for layer in cast_model_to_half(model, HALF_LAYERS).modules():
        if isinstance(layer, ops.Linear | ops.PackedConv) and layer is not model.mel:
            layer.register_forward_hook(lambda _, x, y: seen.update([x[0].dtype, y.dtype]))
    losses = model.losses(batch)
    assert seen == {torch.float16}
    torch.testing.assert_close(losses, exact, rtol=2e-3, atol=0)


def test_the_path_for_other_devices_makes_no_stray_tensor_and_never_waits():
    model = cast_model_to_half(build("small").to("meta"), HALF_LAYERS)
    model.losses(Batch.of([example(5), example(3)]).to("meta")).total.backward()
    assert all(parameter.grad.is_meta for parameter in model.parameters())
