from dataclasses import replace

import numpy as np
import pytest
import torch

from fastspeech import ops
from fastspeech.common.arrays import Array
from fastspeech.config import ModelConfig, preset
from fastspeech.model.batch import Batch, Example
from fastspeech.model.blocks import sinusoids
from fastspeech.model.fastspeech import HALF_LAYERS
from fastspeech.model.inference import neutral_controls, predict, render
from fastspeech.model.interface import Sentence
from fastspeech.model.loading import load_model
from fastspeech.ops import backend, reference
from fastspeech.utils import cast_model_to_half


def example(phones):
    durations = torch.randint(0, 6, (phones,))
    durations[0] = 2
    frames = int(durations.sum())
    targets = {"mel": torch.randn(frames, 80), "features": torch.rand(frames, 90)}
    return Example(
        torch.randint(3, (phones, 3)).numpy(),
        phones % 2,
        durations.numpy(),
        torch.randn(phones, 2).numpy(),
        {name: Array("frame", rows.numpy()) for name, rows in targets.items()},
    )


@pytest.fixture(params=["source_filter", "mel"])
def build(request, make_random_voice):
    def make(size="small", **changes):
        sizes = preset("model", size) | {"output": request.param, "attention": True} | changes
        return load_model(make_random_voice(ModelConfig(**sizes), noise=0.02))

    return make


def test_a_stack_gives_what_its_blocks_give_in_turn(build):
    stack, packing = build(dropout=0.0).decoder.stack, ops.Packing.of([5, 9])  # training, so fused
    x = torch.randn(len(packing.position), len(stack.norm.weight))
    found = stack(x, packing)
    x = x + sinusoids(packing.position, x.shape[1])
    for block in stack.blocks:
        x = block(x, packing)
    torch.testing.assert_close(found, stack.norm(x))


@pytest.mark.parametrize(("size", "least", "most"), [("small", 1, 3), ("base", 44, 48)])
def test_sizes_and_their_share_of_half_weights(build, size, least, most):
    parameters = list(cast_model_to_half(build(size), HALF_LAYERS).parameters())
    total = sum(p.numel() for p in parameters)
    assert least <= total / 1e6 <= most
    assert sum(p.numel() for p in parameters if p.dtype == torch.float16) >= 0.9 * total


@pytest.mark.parametrize("size", ["small", pytest.param("base", marks=pytest.mark.slow)])
@torch.no_grad()
def test_a_clip_gives_the_same_output_alone_and_packed(build, kernels, size):
    model, examples = build(size).eval(), [example(n) for n in (9, 1, 14, 6)]

    def outputs(examples):
        batch = Batch.of(examples)
        encoded, raw, _ = model(batch)
        by_phone = map(batch.phones.unpack, model.variance_adaptor.predict(encoded, batch.phones))
        return list(zip(batch.frames.packing.unpack(raw), *by_phone, strict=True))

    for clip, packed in zip(examples, outputs(examples), strict=True):
        torch.testing.assert_close([packed], outputs([clip]), rtol=0, atol=2e-5)


@torch.no_grad()
def test_synthesis_is_the_same_alone_and_packed_whatever_the_paces_and_speakers(build):
    model, sentences = build().eval(), []
    for phones, pace in ((7, 0.25), (12, 1), (3, 0.5)):
        tokens, speaker = torch.randint(3, (phones, 3)), model.speakers(torch.tensor([phones % 2]))
        sentences.append(Sentence(tokens, torch.ones(phones).long(), speaker, torch.tensor([pace])))

    def synthesise(sentences):
        predictions = predict(model, sentences)
        return render(model, predictions, list(map(neutral_controls, predictions)))

    for sentence, packed in zip(sentences, synthesise(sentences), strict=True):
        [alone] = synthesise([sentence])
        assert packed.lengths.equal(alone.lengths) and len(packed.mel) == packed.lengths.sum()
        assert (packed.mel - alone.mel).abs().mean() < 1e-4


def test_separators_count_in_no_loss(build):
    model, batch = build().eval(), Batch.of([example(5), example(8)])
    mask = batch.frames.packing.mask[:, None]
    targets = {name: torch.where(mask, rows, 99) for name, rows in batch.targets.items()}
    prosody = torch.where(batch.phones.mask[:, None], batch.prosody, 99)
    spoiled, _ = model.losses(replace(batch, targets=targets, prosody=prosody))
    torch.testing.assert_close(spoiled, model.losses(batch)[0])


def test_native_and_reference_give_the_same_gradients_with_dropout_on(build):
    model, batch, results = build(), Batch.of([example(20), example(11)]), []
    for kernels in ("native", "reference"):
        torch.manual_seed(1)
        with ops.use_kernels(kernels):
            results.append(torch.autograd.grad(model.losses(batch)[0].total, [*model.parameters()]))
    for ours, expected in zip(*results, strict=True):
        assert (ours - expected).norm() < 1e-4 * expected.norm()


def test_activations_stay_half_within_a_layer_and_losses_are_fp32(build):
    model, batch, seen = build().eval(), Batch.of([example(20)]), set()
    exact, _ = model.losses(batch)
    in_fp32 = {model.head.projection, *model.variance_adaptor.sampler.modules()}
    for layer in cast_model_to_half(model, HALF_LAYERS).modules():
        if isinstance(layer, ops.Linear | ops.PackedConv) and layer not in in_fp32:
            layer.register_forward_hook(lambda _, x, y: seen.update([x[0].dtype, y.dtype]))
    losses, _ = model.losses(batch)
    assert seen == {torch.float16}
    assert {each.dtype for layer in in_fp32 for each in layer.parameters()} == {torch.float32}
    torch.testing.assert_close(losses, exact, rtol=2e-3, atol=0)


@pytest.mark.parametrize("fallback", [False, True])
def test_the_path_for_other_devices_makes_no_stray_tensor_and_never_waits(
    build, monkeypatch, fallback
):
    model = cast_model_to_half(build().to("meta"), HALF_LAYERS)
    if fallback:  # a GPU without our kernels, which must not draw their masks in plain PyTorch
        monkeypatch.setattr(backend, "_is_native", lambda *_: False)
        monkeypatch.delattr(reference, "dropout_mask")
    model.losses(Batch.of([example(5), example(3)]).to("meta"))[0].total.backward()
    assert all(parameter.grad.is_meta for parameter in model.parameters())


def test_selected_phones_keep_their_rows_on_every_axis():
    clip = example(9)
    of_frames = np.arange(9).repeat(clip.durations)
    axes = {"phone": np.arange(9), "frame": of_frames, "sample": of_frames.repeat(4)}
    clip = replace(clip, targets={axis: Array(axis, rows) for axis, rows in axes.items()})
    order = np.array([0, 5, 6, 2, 8])
    batch = Batch.of([clip.select(order)])
    expected = order.repeat(clip.durations[order])
    assert batch.targets["phone"][:-1].tolist() == order.tolist()
    assert batch.targets["frame"][:-1].tolist() == expected.tolist()
    assert batch.targets["sample"][:-4].tolist() == expected.repeat(4).tolist()
