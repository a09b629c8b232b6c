"""Speeding up the step with torch.compile and CUDA graphs, each checked against the eager step."""

import copy
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor

from fastspeech.engine.distributed.grad_sync import GradSync
from fastspeech.engine.task import Batch, Tensors
from fastspeech.engine.torch_compile import compile_loss
from fastspeech.engine.trainer import Passes, Trainer
from fastspeech.errors import TrainingError
from fastspeech.ops.record import map_tensors, tensors_in

log = logging.getLogger(__name__)

Output = TypeVar("Output")

_WARM_UP_STEPS = 2
# Largest relative error against the eager step; "updates" is how far the weights moved. A compiler
# rounds half types at other places, while a wrong mask or a stale input is many times further out.
_TOLERANCES = {"losses": 0.02, "gradients": 0.1, "updates": 0.1}


class CaptureError(TrainingError):
    """A failed CUDA graph capture, after which the process cannot run even an eager step."""


def accelerate(trainer: Trainer, batches: list[Batch], compile: bool, graph: bool) -> str:
    """Switch `trainer` to torch.compile and CUDA graphs as asked, and name what is now in use.

    Each is tried on `batches`, which must share one shape, and is dropped with a warning if it
    fails or differs from the eager step. The weights and optimizer state are left unchanged.
    """
    expected, used = _trial_steps(trainer, batches), []
    accelerators: dict[str, Callable[[], list[Passes]]] = {}
    if compile:
        accelerators["torch.compile"] = partial(_compiled_passes, trainer)
    if graph:
        accelerators["CUDA graphs"] = partial(_graphed_passes, trainer, batches[0])
    for name, make in accelerators.items():
        fallback = trainer.passes
        try:
            trainer.passes = make()
            problem = _mismatch(_trial_steps(trainer, batches), expected)
        except CaptureError:
            raise
        except Exception as error:  # a compiler may raise anything, and the eager step still works
            problem = f"it failed with {type(error).__name__}: {str(error).strip()[:300]}"
        if problem:
            trainer.passes = fallback
            log.warning(f"Going on without {name}, since {problem}.")
        else:
            used.append(name)
    return " and ".join(used) or "eager"


def capture(
    run: Callable[[], Output], optimizer: torch.optim.Optimizer | None = None
) -> Callable[[], Output]:
    """Record `run` as a CUDA graph, and return a function that replays it and copies its result.

    If `run` steps an optimizer, pass that as `optimizer`.
    """
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(_WARM_UP_STEPS):
            run()
        # A failed capture spoils the random generator, so first rule out a host synchronisation.
        outer = torch.cuda.get_sync_debug_mode()
        torch.cuda.set_sync_debug_mode("error")
        try:
            run()
        finally:
            torch.cuda.set_sync_debug_mode(outer)
    torch.cuda.current_stream().wait_stream(side)
    # Other threads, such as NCCL's watchdog, use CUDA during the capture.
    recording = torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local")
    try:
        with _capturable(optimizer.param_groups if optimizer else []), recording:
            result = run()
    except Exception as error:
        raise CaptureError(
            f"The step could not be recorded as a CUDA graph ({str(error).strip()[:300]}), which "
            "leaves this process's stream and random generator unusable.\n"
            "Run the same command with train.cuda_graph=false."
        ) from error

    def replay() -> Output:
        graph.replay()
        return map_tensors(torch.clone, result)

    return replay


def _compiled_passes(trainer: Trainer) -> list[Passes]:
    log.info("Compiling the step, which takes a minute or two.")
    faster = []
    for phase, passes in zip(trainer.phases, trainer.passes, strict=True):
        compiled_phase = copy.copy(phase)
        compiled_phase.loss = compile_loss(phase.loss, phase.grad_sync)
        faster.append(Passes(partial(trainer.forward_backward, compiled_phase), passes.update))
    return faster


def _graphed_passes(trainer: Trainer, batch: Batch) -> list[Passes]:
    """Capture two graphs for each phase: forward with backward, and the update."""
    faster, outputs = [], Tensors()
    with _state_restored(trainer):
        for phase, passes in zip(trainer.phases, trainer.passes, strict=True):
            bucket_events: list[Any] = []
            recorded = _with_bucket_events(passes.forward_backward, phase.grad_sync, bucket_events)
            forward_backward = _capture_with_inputs(recorded, (batch, outputs), trainer.device)
            _, outputs = forward_backward(batch, outputs)
            update = capture(passes.update, phase.optimizer)
            faster.append(Passes(forward_backward, update, bucket_events))
    return faster


def _with_bucket_events(
    forward_backward: Callable[..., Output], grad_sync: GradSync | None, bucket_events: list[Any]
) -> Callable[..., Output]:
    """Wrap `forward_backward` to fill `bucket_events`, where gradient sync can overlap a graph."""
    if grad_sync and not grad_sync.can_overlap_with_graph():
        log.warning("Gradients are summed after the graph, since overlapping needs torch 2.8.")
    elif grad_sync:
        return grad_sync.recording_events(bucket_events)(forward_backward)
    return forward_backward


def _capture_with_inputs(
    function: Callable[..., Output], example: tuple[Any, ...], device: torch.device
) -> Callable[..., Output]:
    """Capture `function(*example)`. Each replay copies its arguments to the graph's own inputs."""
    inputs = map_tensors(lambda tensor: tensor.to(device, copy=True), example)
    static_inputs, replay = list(tensors_in(inputs)), capture(partial(function, *inputs))

    def graphed(*arguments: Any) -> Output:
        for static_input, tensor in zip(static_inputs, tensors_in(arguments), strict=True):
            static_input.copy_(tensor, non_blocking=True)
        return replay()

    return graphed


@contextmanager
def _capturable(groups: list[dict[str, Any]]) -> Iterator[None]:
    """Set `capturable` for the block. Fused Adam needs it in a capture, and warns of it outside."""
    groups = [group for group in groups if group.get("fused") and group.get("capturable") is False]
    for group in groups:
        group["capturable"] = True
    try:
        yield
    finally:
        for group in groups:
            group["capturable"] = False


@contextmanager
def _state_restored(trainer: Trainer) -> Iterator[None]:
    """Undo, on leaving the block, every change that steps made to the trainer's state."""
    saved = [
        (part, map_tensors(torch.clone, part.state_dict())) for part in trainer.parts().values()
    ]
    try:
        yield
    except CaptureError:
        saved = []  # to touch the device now would hide this error behind another
        raise
    finally:
        for phase in trainer.phases:
            phase.optimizer.zero_grad()
        for part, state in saved:
            part.load_state_dict(state)


def _trial_steps(trainer: Trainer, batches: list[Batch]) -> list[Tensors]:
    """Step on `batches`, undo that, and return each phase's values for `_TOLERANCES`' keys."""

    def weights() -> list[Tensor]:
        return [_flattened(phase.masters) for phase in trainer.phases]

    with _state_restored(trainer):
        before = weights()
        for scale in (phase.optimizer.scale for phase in trainer.phases):
            if scale.dynamic:  # near an overflow, rounding would decide whether a step is skipped
                scale.value.div_(16).clamp_(min=1)
        losses = [trainer.step([batch], [seed]) for seed, batch in enumerate(batches)]
        return [
            {
                "losses": _flattened([step[number] for step in losses]),
                "gradients": phase.gradients.clone(),
                "updates": (after - before[number]).norm(),
            }
            for number, (phase, after) in enumerate(zip(trainer.phases, weights(), strict=True))
        ]


def _flattened(tensors: Any) -> Tensor:
    return torch.cat([tensor.detach().float().flatten() for tensor in tensors_in(tensors)])


def _mismatch(found: list[Tensors], expected: list[Tensors]) -> str | None:
    """Describe the first value that is out of tolerance, or return `None` if all agree."""
    for ours, eager in zip(found, expected, strict=True):
        for name, tolerance in _TOLERANCES.items():
            error, size = float((ours[name] - eager[name]).norm()), float(eager[name].norm())
            if not error <= tolerance * size:
                return f"its {name} differ from the eager step's by {error:.1e} in {size:.1e}"
    return None
