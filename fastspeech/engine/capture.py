"""The step under torch.compile and as CUDA graphs, each used only if it matches the eager step."""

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
    """A failure after which no step can run, eager or not."""


def accelerate(trainer: Trainer, batches: list[Batch], compile: bool, graph: bool) -> str:
    """Give the trainer the fastest passes that match the eager ones on `batches`, and name them.

    `batches` have one fixed shape. The trainer's state is left as it was found.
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
    """Record `run`, which may step `optimizer`, as a CUDA graph. Returns what replays it."""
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
        faster.append(Passes(partial(trainer.differentiate, compiled_phase), passes.update))
    return faster


def _graphed_passes(trainer: Trainer, batch: Batch) -> list[Passes]:
    faster, outputs = [], Tensors()
    with _state_restored(trainer):
        for phase, passes in zip(trainer.phases, trainer.passes, strict=True):
            bucket_events: list[Any] = []
            recorded = _with_bucket_events(passes.differentiate, phase.grad_sync, bucket_events)
            differentiate = _capture_with_inputs(recorded, (batch, outputs), trainer.device)
            _, outputs = differentiate(batch, outputs)
            update = capture(passes.update, phase.optimizer)
            faster.append(Passes(differentiate, update, bucket_events))
    return faster


def _with_bucket_events(
    differentiate: Callable[..., Output], grad_sync: GradSync | None, bucket_events: list[Any]
) -> Callable[..., Output]:
    if grad_sync and not grad_sync.can_overlap_with_graph():
        log.warning("Gradients are summed after the graph, since overlapping needs torch 2.8.")
    elif grad_sync:
        return grad_sync.recording_events(bucket_events)(differentiate)
    return differentiate


def _capture_with_inputs(
    function: Callable[..., Output], example: tuple[Any, ...], device: torch.device
) -> Callable[..., Output]:
    """A graph reads fixed addresses, so each call copies its arguments there."""
    inputs = map_tensors(lambda tensor: tensor.to(device, copy=True), example)
    static_inputs, replay = list(tensors_in(inputs)), capture(partial(function, *inputs))

    def graphed(*arguments: Any) -> Output:
        for static_input, tensor in zip(static_inputs, tensors_in(arguments), strict=True):
            static_input.copy_(tensor, non_blocking=True)
        return replay()

    return graphed


@contextmanager
def _capturable(groups: list[dict[str, Any]]) -> Iterator[None]:
    """Fused Adam insists on this flag while it is captured, and warns of it at other times."""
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
    """Put back whatever steps change."""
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
    """For each phase, the three things of `_TOLERANCES`."""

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
    for ours, eager in zip(found, expected, strict=True):
        for name, tolerance in _TOLERANCES.items():
            error, size = float((ours[name] - eager[name]).norm()), float(eager[name].norm())
            if not error <= tolerance * size:
                return f"its {name} differ from the eager step's by {error:.1e} in {size:.1e}"
    return None
