"""The step under torch.compile and as CUDA graphs, each used only if it matches the eager step."""

import copy
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor

from fastspeech.engine.compiling import compiled
from fastspeech.engine.distributed.grad_sync import GradientExchange
from fastspeech.engine.task import Batch, Tensors
from fastspeech.engine.trainer import Passes, Trainer
from fastspeech.errors import TrainingError
from fastspeech.ops.record import map_tensors, tensors_in

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_WARM_UP_STEPS = 2
# Of the losses and of the gradients, then of how far the weights move. A compiler rounds half
# types at other places; a wrong mask or a stale input is many times further out.
_MOST_ERROR = {"losses": 0.02, "gradients": 0.1, "updates": 0.1}


class CaptureError(TrainingError):
    """A failure after which no step can run, eager or not."""


def accelerate(trainer: Trainer, batches: list[Batch], compile: bool, graph: bool) -> str:
    """Give the trainer the fastest passes that match the eager ones on `batches`, and name them.

    `batches` have one fixed shape. The trainer's state is left as it was found.
    """
    expected, used = _outcome(trainer, batches), []
    ways: dict[str, Callable[[], list[Passes]]] = {}
    if compile:
        ways["torch.compile"] = partial(_compiled, trainer)
    if graph:
        ways["CUDA graphs"] = partial(_graphed, trainer, batches[0])
    for name, make in ways.items():
        slower = trainer.passes
        try:
            trainer.passes = make()
            why_not = _difference(_outcome(trainer, batches), expected)
        except CaptureError:
            raise
        except Exception as error:  # a compiler may raise anything, and the eager step still works
            why_not = f"it failed with {type(error).__name__}: {str(error).strip()[:300]}"
        if why_not:
            trainer.passes = slower
            log.warning(f"Going on without {name}, since {why_not}.")
        else:
            used.append(name)
    return " and ".join(used) or "eager"


def capture(
    run: Callable[[], Result], optimizer: torch.optim.Optimizer | None = None
) -> Callable[[], Result]:
    """Record `run`, which may step `optimizer`, as a CUDA graph. Returns what replays it."""
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(_WARM_UP_STEPS):
            run()
        # A capture that fails spoils the random generator, so look for its usual cause first.
        outer = torch.cuda.get_sync_debug_mode()
        torch.cuda.set_sync_debug_mode("error")
        try:
            run()
        finally:
            torch.cuda.set_sync_debug_mode(outer)
    torch.cuda.current_stream().wait_stream(side)
    # Other threads use CUDA meanwhile: NCCL's watchdog, for one.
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

    def replay() -> Result:
        graph.replay()
        return map_tensors(torch.clone, result)

    return replay


def _compiled(trainer: Trainer) -> list[Passes]:
    log.info("Compiling the step, which takes a minute or two.")
    faster = []
    for phase, passes in zip(trainer.phases, trainer.passes, strict=True):
        twin = copy.copy(phase)
        twin.loss = compiled(phase.loss, phase.exchange)
        faster.append(Passes(partial(trainer.differentiate, twin), passes.update))
    return faster


def _graphed(trainer: Trainer, batch: Batch) -> list[Passes]:
    faster, outputs = [], Tensors()
    with _undone(trainer):
        for phase, passes in zip(trainer.phases, trainer.passes, strict=True):
            marks: list[Any] = []
            marked = _marked(passes.differentiate, phase.exchange, marks)
            differentiate = _with_inputs(marked, (batch, outputs), trainer.device)
            _, outputs = differentiate(batch, outputs)
            faster.append(Passes(differentiate, capture(passes.update, phase.optimizer), marks))
    return faster


def _marked(
    differentiate: Callable[..., Result], exchange: GradientExchange | None, marks: list[Any]
) -> Callable[..., Result]:
    if exchange and not exchange.can_mark():
        log.warning("Gradients are exchanged after the graph, since overlapping needs torch 2.8.")
    elif exchange:
        return exchange.marking(marks)(differentiate)
    return differentiate


def _with_inputs(
    function: Callable[..., Result], example: tuple[Any, ...], device: torch.device
) -> Callable[..., Result]:
    """A graph reads fixed addresses, so each call copies its arguments there."""
    inputs = map_tensors(lambda tensor: tensor.to(device, copy=True), example)
    slots, replay = list(tensors_in(inputs)), capture(partial(function, *inputs))

    def graphed(*arguments: Any) -> Result:
        for slot, tensor in zip(slots, tensors_in(arguments), strict=True):
            slot.copy_(tensor, non_blocking=True)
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
def _undone(trainer: Trainer) -> Iterator[None]:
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


def _outcome(trainer: Trainer, batches: list[Batch]) -> list[Tensors]:
    """For each phase, the three things of `_MOST_ERROR`."""

    def weights() -> list[Tensor]:
        return [_joined(phase.masters) for phase in trainer.phases]

    with _undone(trainer):
        before = weights()
        for scale in (phase.optimizer.scale for phase in trainer.phases):
            if scale.dynamic:  # near an overflow, rounding would decide whether a step is skipped
                scale.value.div_(16).clamp_(min=1)
        losses = [trainer.step([batch], [seed]) for seed, batch in enumerate(batches)]
        return [
            {
                "losses": _joined([step[number] for step in losses]),
                "gradients": phase.gradients.clone(),
                "updates": (after - before[number]).norm(),
            }
            for number, (phase, after) in enumerate(zip(trainer.phases, weights(), strict=True))
        ]


def _joined(tensors: Any) -> Tensor:
    return torch.cat([tensor.detach().float().flatten() for tensor in tensors_in(tensors)])


def _difference(found: list[Tensors], expected: list[Tensors]) -> str | None:
    for ours, eager in zip(found, expected, strict=True):
        for name, most in _MOST_ERROR.items():
            error, size = float((ours[name] - eager[name]).norm()), float(eager[name].norm())
            if not error <= most * size:
                return f"its {name} differ from the eager step's by {error:.1e} in {size:.1e}"
    return None
