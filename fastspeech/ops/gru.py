"""A drop-in `torch.nn.GRU` whose recurrence is one kernel call a layer."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence

from fastspeech.ops.arithmetic import is_autocast, without_autocast
from fastspeech.ops.backend import kernels_for
from fastspeech.ops.one_clip import OneClip
from fastspeech.ops.packing import Packing
from fastspeech.ops.spans import Spans


# Its base is that of nn.GRU, because torch.compile refuses every instance of nn.GRU itself.
class FusedGRU(nn.RNNBase):
    """A GRU with the arguments, results and `state_dict` of `nn.GRU`, plus `forward_packed`.

    It is not an instance of `nn.GRU`, so `cast_model_to_half` must list it by its own name. It
    computes halves in fp32, under autocast too, and so uses no tensor cores. With a
    `PackedSequence`, torch 2.6 cannot compile it as one graph.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        options = num_layers, bias, batch_first, dropout, bidirectional
        super().__init__("GRU", input_size, hidden_size, *options, device=device, dtype=dtype)

    def flatten_parameters(self) -> None:
        """Do nothing: only cuDNN needs the weights in one buffer."""

    def forward(self, input: Any, hx: Tensor | None = None) -> tuple[Any, Tensor]:
        if isinstance(input, PackedSequence):
            return self._forward_sequence(input, hx)
        if input.dim() not in (2, 3):
            raise ValueError(f"FusedGRU takes a 2-D or 3-D input, not {input.dim()}-D.")
        single = input.dim() == 2
        clips = input[None] if single else input if self.batch_first else input.transpose(0, 1)
        count, length, _ = clips.shape
        if length == 0:
            raise ValueError("FusedGRU needs at least one step.")
        initial = hx.unsqueeze(1) if single and hx is not None else hx
        spans = Spans.equal(count, length, input.device)
        output, final = self._run(clips.flatten(0, 1), spans, initial)
        if single:
            return output, final.squeeze(1)
        output = output.unflatten(0, (count, length))
        return output if self.batch_first else output.transpose(0, 1).contiguous(), final

    def forward_packed(
        self, x: Tensor, packing: Packing, hx: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Run over each clip of `[rows, inputs]`, and return the outputs and the final states.

        Outputs are `[rows, directions * hidden]`, and zero on separators. Initial and final states
        are `[layers * directions, clips, hidden]`.
        """
        if isinstance(packing, OneClip):
            return self._run_torch_gru(x, hx)
        if x.dim() != 2 or x.shape[0] != packing.rows:
            raise ValueError(f"Expected {(packing.rows, self.input_size)}, not {tuple(x.shape)}.")
        return self._run(x, packing.spans, hx)

    def _run(self, x: Tensor, spans: Spans, hx: Tensor | None) -> tuple[Tensor, Tensor]:
        directions = 2 if self.bidirectional else 1
        state_shape = (self.num_layers * directions, spans.starts.shape[0], self.hidden_size)
        hx = x.new_zeros(state_shape) if hx is None else hx
        weight = self.weight_ih_l0
        if x.shape[1] != self.input_size:
            raise ValueError(f"Expected {self.input_size} features, not {x.shape[1]}.")
        if hx.shape != state_shape:
            raise ValueError(f"Expected a state of {state_shape}, not {tuple(hx.shape)}.")
        for name, given in (("input", x), ("state", hx), ("packing", spans.starts)):
            if given.device != weight.device:
                raise ValueError(f"The {name} is on {given.device}, not {weight.device}.")
        for name, given in (("input", x), ("state", hx)):
            if given.dtype != weight.dtype and not (is_autocast(x) and given.is_floating_point()):
                raise ValueError(f"The {name} is {given.dtype}, and the weights {weight.dtype}.")

        last_rows = (spans.starts + spans.lengths - 1, spans.starts)
        finals = []
        for layer, initial in enumerate(hx.split(directions)):
            if layer:
                x = functional.dropout(x, self.dropout, self.training)
            with without_autocast(x):  # rounding at every step of a recurrence would add up
                output = kernels_for(x).gru(x, _stacked_weights([self], layer), initial, spans)
            finals += [output[last_rows[d], d] for d in range(directions)]
            x = output.flatten(1)
        return x, torch.stack(finals)

    def _run_torch_gru(self, x: Tensor, hx: Tensor | None) -> tuple[Tensor, Tensor]:
        """Run one clip through the operator of `nn.GRU`, which exports as ONNX's GRU."""
        if hx is None:
            directions = 2 if self.bidirectional else 1
            hx = x.new_zeros(self.num_layers * directions, 1, self.hidden_size)
        weights: list[Tensor] = [weight for layer in self.all_weights for weight in layer]
        options = self.bias, self.num_layers, self.dropout, self.training, self.bidirectional
        output, final = torch.gru(x[:, None], hx, weights, *options, batch_first=False)
        return output.squeeze(1), final

    def _forward_sequence(
        self, sequence: PackedSequence, hx: Tensor | None
    ) -> tuple[PackedSequence, Tensor]:
        """Run over a `PackedSequence`, whose rows go step by step where ours go clip by clip."""
        data, batch_sizes = sequence.data, sequence.batch_sizes
        by_length, as_given = sequence.sorted_indices, sequence.unsorted_indices
        rows, steps = data.shape[0], batch_sizes.shape[0]
        clips = batch_sizes[0].item() if by_length is None else by_length.shape[0]
        sizes = batch_sizes.to(data.device)
        lengths = (sizes > torch.arange(clips, device=data.device)[:, None]).sum(dim=1)
        starts = lengths.cumsum(0) - lengths
        row, step_ends = torch.arange(rows, device=data.device), sizes.cumsum(0)
        step = torch.bucketize(row, step_ends, right=True)
        destination = starts[row - (step_ends - sizes)[step]] + step
        if hx is not None and hx.dim() == 3 and hx.shape[1] == clips:
            hx = self.permute_hidden(hx, by_length)
        x = torch.empty_like(data).index_copy(0, destination, data)
        output, final = self._run(x, Spans(starts, lengths, steps), hx)
        result = PackedSequence(
            output.index_select(0, destination), batch_sizes, by_length, as_given
        )
        return result, self.permute_hidden(final, as_given)


def _stacked_weights(layers: Sequence[FusedGRU], layer: int) -> list[Tensor]:
    """Return a layer's input and hidden weights and biases, stacked over GRUs and directions."""
    suffixes = ("", "_reverse") if layers[0].bidirectional else ("",)

    def stacked(name: str) -> Tensor:
        return torch.stack(
            [getattr(gru, f"{name}_l{layer}{s}") for gru in layers for s in suffixes]
        )

    weights = [stacked("weight_ih"), stacked("weight_hh")]
    if layers[0].bias:
        return [*weights, stacked("bias_ih"), stacked("bias_hh")]
    return weights + [weights[0].new_zeros(weights[0].shape[:2])] * 2


def run_together(layers: Sequence[FusedGRU], x: Tensor, packing: Packing) -> Tensor:
    """Run several GRUs over the same rows, with the kernel launches of a single one.

    Each GRU must be bidirectional, of one layer and of the same size. `x` is `[rows, inputs]`, and
    the result `[rows, GRUs, 2 * hidden]`.
    """
    if any(gru.num_layers != 1 or not gru.bidirectional for gru in layers):
        raise ValueError("Only bidirectional GRUs of one layer can run together.")
    if isinstance(packing, OneClip):
        return torch.stack([gru.forward_packed(x, packing)[0] for gru in layers], dim=1)
    initial = x.new_zeros((2 * len(layers), packing.starts.shape[0], layers[0].hidden_size))
    with without_autocast(x):
        states = kernels_for(x).gru(x, _stacked_weights(layers, 0), initial, packing.spans)
    return states.reshape(x.shape[0], len(layers), -1)
