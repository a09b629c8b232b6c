"""The forward and backward time of ZMDropout and FusedGRU, beside torch's own layers.

python -m benchmarks.speed.layers
python -m benchmarks.speed.layers --device cuda --dtypes float32 float16    # against cuDNN

The shapes are those of a default batch of each size of model. The two sides take turns.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import median_high
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence

from benchmarks.helpers.reporting import (
    describe_machine,
    median_and_range,
    parser_for,
    print_header,
    print_row,
)
from benchmarks.helpers.timing import interleave, ratios, seconds_per_call
from fastspeech import ops
from fastspeech.common.allocator import keep_freed_memory
from fastspeech.config import ModelConfig, preset
from fastspeech.utils.tf32 import allow_tf32

_CLIPS = {"small": 3, "base": 16}  # in a batch of the default size
_FRAMES_A_CLIP = 566  # as in LJSpeech
_PHONES = (20, 120)
_SECONDS_A_ROUND = 0.05

Pass = Callable[[], object]


class Race(NamedTuple):
    name: str
    ours: Pass
    theirs: Pass


def _forward_and_backward(forward: Callable[[], Tensor], sources: Sequence[Tensor]) -> Pass:
    grad = torch.randn_like(forward())
    return lambda: torch.autograd.grad(forward(), sources, grad)


def _dropout(size: str, model: ModelConfig, like: Tensor) -> Iterator[Race]:
    ours, theirs = ops.ZMDropout(model.dropout), nn.Dropout(model.dropout)
    rows = _CLIPS[size] * _FRAMES_A_CLIP
    x, residual = (like.new_empty(rows, model.width).normal_().requires_grad_() for _ in range(2))
    wide = like.new_empty(rows, model.conv_width).normal_().requires_grad_()
    forms: dict[str, tuple[Callable[[], Tensor], Callable[[], Tensor], list[Tensor]]] = {
        # In place, ours needs a tensor of its own, so it alone pays for a copy.
        "Dropout": (lambda: ours(x.clone()), lambda: theirs(x), [x]),
        "ReLU and dropout": (lambda: ours.after_relu(wide), lambda: theirs(wide.relu()), [wide]),
        "Dropout and sum": (
            lambda: ours.add_to(residual, x),
            lambda: residual + theirs(x),
            [x, residual],
        ),
    }
    for name, (fused, unfused, sources) in forms.items():
        label = f"{name}, {size}: {rows:,} by {sources[0].shape[1]:,}"
        yield Race(
            label, _forward_and_backward(fused, sources), _forward_and_backward(unfused, sources)
        )


def _gru(size: str, model: ModelConfig, like: Tensor) -> Iterator[Race]:
    sizes = model.width, model.predictor_width
    ours = ops.FusedGRU(*sizes, bidirectional=True).to(like)
    theirs = nn.GRU(*sizes, bidirectional=True).to(like)
    ours.load_state_dict(theirs.state_dict())
    lengths = random.Random(0).choices(range(*_PHONES), k=_CLIPS[size])
    clips = [like.new_empty(length, model.width).normal_() for length in lengths]
    sequence, packing = pack_sequence(clips, enforce_sorted=False), ops.Packing.of(lengths)
    rows, packing = packing.pack(clips).requires_grad_(), packing.to(like.device)
    sequence.data.requires_grad_()

    def on_sequence(layer: nn.Module) -> Pass:
        return _forward_and_backward(
            lambda: layer(sequence)[0].data, [sequence.data, *layer.parameters()]
        )

    shape = f"{size}: {sum(lengths):,} phones in {len(lengths)} clips"
    on_rows = _forward_and_backward(
        lambda: ours.forward_packed(rows, packing)[0], [rows, *ours.parameters()]
    )
    yield Race(f"GRU on a PackedSequence, {shape}", on_sequence(ours), on_sequence(theirs))
    yield Race(f"GRU on packed rows, {shape}", on_rows, on_sequence(theirs))


def _row(race: Race, rounds: int, device: torch.device) -> list[str]:
    def timer(run: Pass) -> Callable[[], float]:
        run()  # a first call pays for imports, which would throw out the count of calls
        calls = max(1, int(_SECONDS_A_ROUND / seconds_per_call(run, 3, device)))
        return partial(seconds_per_call, run, calls, device)

    timers = {"ours": timer(race.ours), "theirs": timer(race.theirs)}
    ours, theirs = interleave(timers, rounds).values()
    medians = [f"{1e3 * median_high(times):.2f}" for times in (ours, theirs)]
    return [*medians, median_and_range(ratios(theirs, ours), ".1f")]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--dtypes", nargs="+", default=["float32"])
    parser.add_argument("--sizes", nargs="+", choices=_CLIPS, default=list(_CLIPS))
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    device = arguments.device

    keep_freed_memory()  # for both sides
    print(f"{describe_machine(device)}. Median (range) of {arguments.rounds} rounds:\n")
    print_header("Layer", "Type", "Ours, ms", "Torch's, ms", "Times as fast")
    with ops.use_kernels("native"), allow_tf32(False):
        for name in arguments.dtypes:
            like = torch.empty(0, dtype=getattr(torch, name), device=device)
            for layer in (_dropout, _gru):
                for size in arguments.sizes:
                    for race in layer(size, ModelConfig(**preset("model", size)), like):
                        print_row(race.name, name, *_row(race, arguments.rounds, device))


if __name__ == "__main__":
    main()
