"""A training run from start to end."""

import logging
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import torch

from fastspeech import ops
from fastspeech.config import ScheduleConfig, TrainConfig
from fastspeech.corpus import PreparedCorpus
from fastspeech.errors import TrainingError
from fastspeech.ops.device import keep_freed_memory
from fastspeech.ops.tracing import named_range
from fastspeech.training import fine_tuning
from fastspeech.training.checkpoints import Checkpoint
from fastspeech.training.dataset import Dataset, split
from fastspeech.training.feed import Feed
from fastspeech.training.group import Group
from fastspeech.training.keeper import Keeper
from fastspeech.training.learner import Learner
from fastspeech.training.recipe import Recipe
from fastspeech.training.run_dir import agree_on_run_dir, claim, write_config
from fastspeech.training.speed import profiling
from fastspeech.training.start import before_preparing, starting_point
from fastspeech.training.stepping import Stepper
from fastspeech.training.stopping import StopRequest

log = logging.getLogger(__name__)

_STEPS_WORTH_COMPILING = 20_000


@dataclass(frozen=True)
class Outcome:
    run_dir: Path
    step: int
    finished: bool
    signal: int | None = None  # the one that stopped the run


def train(
    config: TrainConfig,
    corpus: PreparedCorpus | None = None,
    on_start: Callable[[Path], object] | None = None,
) -> Outcome:
    """Train a new run or carry on the one in `run_dir`, by default preparing `config.data`.

    Under torchrun, call it in every process. `on_start` gets the folder, before the first step.
    """
    group, stop = Group(), StopRequest(config.train.max_minutes)
    device, run_dir = group.device(config.device), config.run_dir or agree_on_run_dir(group)
    config = before_preparing(config, run_dir)
    if corpus is None:
        from fastspeech.corpus import prepare

        corpus = prepare(config.data)  # under a lock, so by one process of those that share a cache
    current = torch.cuda.device(device) if device.type == "cuda" else nullcontext()
    with ops.use_kernels(config.kernels), current, ExitStack() as held:
        kernels = ops.kernels_in_force(device)
        held.enter_context(group.connected(device))
        held.enter_context(stop)
        _require_one_corpus(group, corpus)
        group.from_leader(lambda: held.enter_context(claim(run_dir)))
        start = group.from_leader(
            lambda: starting_point(config, run_dir, corpus, device, group.size)
        )
        recipe, step = start.recipe, start.cursor.step
        if step >= recipe.max_steps:
            group.from_leader(lambda: start.finish_saving(run_dir))
            log.info(f"{run_dir} finished at step {step}. A higher train.max_steps carries it on.")
            return Outcome(run_dir, step, finished=True)

        keep_freed_memory()
        config = replace(config, train=_with_compile_chosen(config.train, recipe, step, device))
        with _advice_on_memory(recipe, corpus, device):
            learner = Learner(start.voice.load_model(), recipe, device)
            if start.state:
                learner.load_state_dict(start.state)
                log.info(f"Resuming {run_dir} from step {step}.")
            start = replace(start, state={}, voice=replace(start.voice, weights={}))  # free them
            if on_start:
                on_start(run_dir)
            if group.leads:
                write_config(run_dir, config, recipe, device, kernels)
            _announce(recipe, learner, kernels, run_dir)
            step = _run(start, learner, corpus, run_dir, config.train, stop, group)
            stop.agreed(group)  # torchrun would cut the leader's saving short if another left first
    return Outcome(run_dir, step, step >= recipe.max_steps, stop.signal)


def _run(
    start: Checkpoint,
    learner: Learner,
    corpus: PreparedCorpus,
    run_dir: Path,
    schedule: ScheduleConfig,
    stop: StopRequest,
    group: Group,
) -> int:
    recipe, device, first = start.recipe, learner.device, start.cursor
    clips, held_clips = split(corpus)
    training = Dataset(corpus, clips, start.voice, fine_tuning.examples(start.rehearsal))
    held_out = Dataset(corpus, held_clips, start.voice)
    fixed = device.type == "cuda" or bool(schedule.compile)
    feed = Feed(training, recipe, device, fixed, group.rank)
    take_step = Stepper(learner, group, recipe.accumulate)
    take_step.accelerate(feed, first, schedule)

    leads, steps_left = group.leads, recipe.max_steps - first.step
    trace = profiling(run_dir, steps_left) if schedule.profile and leads else None
    data = training, held_out
    keeper = Keeper(run_dir, start, learner, data, schedule.wer_sentences) if leads else None
    with (
        keeper or nullcontext(),
        closing(feed.after(first)) as deliveries,
        trace or nullcontext(lambda: None) as end_of_step,
    ):
        while True:
            parts = list(islice(deliveries, recipe.accumulate))
            with named_range("step", device):
                losses = take_step(parts)
            end_of_step()
            step = parts[0].cursor.step
            last = stop.agreed(group) or step >= recipe.max_steps
            if keeper:
                keeper.after_step(parts, losses, last)
            if last:
                return step


def _require_one_corpus(group: Group, corpus: PreparedCorpus) -> None:
    """Each process works out the whole batch plan for itself, from these."""
    if group.size > 1:
        sizes = [(clip.frames, clip.phones) for clip in corpus.clips]
        digest = zlib.crc32(repr([corpus.content, sizes]).encode())
        if group.largest([digest, -digest]) != [digest, -digest]:
            raise TrainingError(
                "The processes have different corpora. Give every node the same data.path, "
                "and a data.cache_dir that they share."
            )


def _with_compile_chosen(
    schedule: ScheduleConfig, recipe: Recipe, step: int, device: torch.device
) -> ScheduleConfig:
    batches = (recipe.max_steps - step) * recipe.accumulate
    worth_it = device.type == "cuda" and batches >= _STEPS_WORTH_COMPILING
    return replace(schedule, compile=worth_it) if schedule.compile is None else schedule


@contextmanager
def _advice_on_memory(
    recipe: Recipe, corpus: PreparedCorpus, device: torch.device
) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not isinstance(error, torch.OutOfMemoryError) and "can't allocate" not in str(error):
            raise
        longest = max(clip.frames for clip in corpus.clips)
        frames = max(recipe.batch_frames // 2, longest)
        accumulate = round(recipe.accumulate * recipe.batch_frames / frames)
        remedy = (
            f"Try train.batch_frames={frames}, with train.accumulate={accumulate} for a like step."
            if frames < recipe.batch_frames
            else f"train.batch_frames={frames} holds only the longest clip. Split the long clips, "
            "or try a smaller model or a half precision."
        )
        raise TrainingError(f"{device} ran out of memory. {remedy}") from error


def _announce(recipe: Recipe, learner: Learner, kernels: str, run_dir: Path) -> None:
    parameters = sum(parameter.numel() for parameter in learner.model.parameters())
    log.info(
        f"model={recipe.model.name} ({parameters / 1e6:.1f} M parameters) "
        f"device={learner.device} kernels={kernels} processes={recipe.processes} run_dir={run_dir}"
    )
    keys = ["max_steps", "batch_frames", "accumulate", "checkpoint_every", "log_every"]
    for line in (
        keys,
        ["optimizer", "learning_rate", "shuffle_words", "detail_weight", "averaging"],
    ):
        log.info(" ".join(f"train.{key}={getattr(recipe, key)}" for key in line))
