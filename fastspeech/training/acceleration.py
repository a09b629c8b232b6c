"""The step under torch.compile and as a CUDA graph, each used only if it matches the eager step."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from fastspeech.model import Batch
from fastspeech.training.learner import Learner

log = logging.getLogger(__name__)

Step = Callable[[Batch], Tensor]

_WARM_UP_STEPS = 2
# Of the losses and of the gradients, then of how far the weights move. A compiler rounds half
# types at other places; a wrong mask or a stale input is many times further out.
_MOST_ERROR = {"losses": 0.02, "gradients": 0.1, "updates": 0.1}


@contextmanager
def _undone(learner: Learner) -> Iterator[None]:
    """Put back whatever steps change, in place, since a graph holds the addresses."""
    weights = {name: tensor.clone() for name, tensor in learner.weights().items()}
    state = {name: tensor.clone() for name, tensor in learner.state_dict().items()}
    average = learner.average.flat.clone() if learner.average else None
    try:
        yield
    finally:
        learner.optimizer.zero_grad()
        learner.load_weights(weights)
        learner.load_state_dict(state)
        if learner.average and average is not None:
            learner.average.flat.copy_(average)


def _outcome(learner: Learner, step: Step, batches: list[Batch]) -> dict[str, Tensor]:
    with _undone(learner):
        before = torch.cat([weight.flatten() for weight in learner.weights().values()])
        # Near an overflow, rounding would decide whether a step is skipped.
        if learner.optimizer.scale.dynamic:
            learner.optimizer.scale.value.div_(16).clamp_(min=1)
        losses = torch.stack([step(batch) for batch in batches])
        after = torch.cat([weight.flatten() for weight in learner.weights().values()])
        gradients = learner.optimizer.flat_gradients().clone()
    return {"losses": losses, "gradients": gradients, "updates": (after - before).norm()}


def _difference(found: dict[str, Tensor], expected: dict[str, Tensor]) -> str | None:
    for name, most in _MOST_ERROR.items():
        error, size = float((found[name] - expected[name]).norm()), float(expected[name].norm())
        if not error <= most * size:
            return f"its {name} differ from the eager step's by {error:.1e} in {size:.1e}"
    return None


def capture(run: Callable[[], Tensor], learner: Learner) -> Callable[[], Tensor]:
    """Record `run` as a CUDA graph. Returns what replays it."""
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
    # Fused AdamW can always be captured. It insists on this flag, and warns of it at other times.
    for group in learner.optimizer.param_groups:
        group["capturable"] = True
    try:
        # Other threads use CUDA meanwhile: NCCL's watchdog, for one.
        with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
            result = run()
    finally:
        for group in learner.optimizer.param_groups:
            group["capturable"] = False

    def replay() -> Tensor:
        graph.replay()
        return result.clone()

    return replay


def _as_graph(learner: Learner, step: Step, example: Batch) -> Step:
    inputs = example.map(lambda tensor: tensor.to(learner.device, copy=True))
    slots = list(inputs.tensors())
    with _undone(learner):
        replay = capture(partial(step, inputs), learner)

    def graphed(batch: Batch) -> Tensor:
        for slot, tensor in zip(slots, batch.tensors(), strict=True):
            slot.copy_(tensor, non_blocking=True)
        return replay()

    return graphed


def _compiled(learner: Learner, eager: Callable[..., Tensor]) -> Step:
    log.info("Compiling the step, which takes a minute or two.")
    # With torch's own random numbers, dropout draws the masks that the eager step does.
    options: Any = {"fallback_random": True}
    losses = torch.compile(learner.model.losses, fullgraph=True, dynamic=False, options=options)
    return partial(eager, compute_losses=losses)


def accelerate(
    learner: Learner, batches: list[Batch], compile: bool, graph: bool, whole: bool = True
) -> tuple[Step, str]:
    """The fastest step that gives the eager one's results on `batches`, and a name for it.

    `batches` have one fixed shape. The learner is left as it was found. A step that is not
    `whole` ends before the update.
    """
    eager = learner.step if whole else learner.differentiate
    step: Step = eager
    expected = _outcome(learner, step, batches)
    used: list[str] = []
    ways: dict[str, Callable[[], Step]] = {}
    if compile:
        ways["torch.compile"] = lambda: _compiled(learner, eager)
    if graph:
        ways["a CUDA graph"] = lambda: _as_graph(learner, step, batches[0])
    for name, make in ways.items():
        try:
            faster = make()
            why_not = _difference(_outcome(learner, faster, batches), expected)
        except Exception as error:  # a compiler may raise anything, and the eager step still works
            why_not = f"it failed with {type(error).__name__}: {str(error).strip()[:300]}"
        if why_not:
            log.warning(f"Going on without {name}, since {why_not}.")
        else:
            step, used = faster, [*used, name]
    return step, " and ".join(used) or "eager"
