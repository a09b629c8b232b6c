"""`train`: from settings to a task, and from there to a voice."""

import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

import torch

from fastspeech import modes, ops
from fastspeech.common.caches import move_unwritable_caches
from fastspeech.common.speaker_names import OwnName
from fastspeech.config import STARTER, TrainConfig, VoiceConfig
from fastspeech.config.settings import values
from fastspeech.config.training import AUTO_VOICE
from fastspeech.corpus import PreparedCorpus
from fastspeech.engine import Loop, Outcome, Run
from fastspeech.engine.logging.trackers import find_tracker
from fastspeech.errors import TrainingError
from fastspeech.graphs.store import with_graphs
from fastspeech.model.initialisation import new_voice
from fastspeech.model.loading import empty_model
from fastspeech.ops.backend import build_in_background
from fastspeech.ops.native.matmul_backend import use_matmul_backend
from fastspeech.training import corpus_identity, fine_tuning
from fastspeech.training.recipe import choose_recipe
from fastspeech.training.references import learns_to_clone
from fastspeech.training.replay import synthesise_replay
from fastspeech.training.resuming import EarlierSettings, as_record, without_paths
from fastspeech.training.sample import write_sample
from fastspeech.training.task import FastSpeechTask
from fastspeech.voice import VoiceFile, VoiceInfo
from fastspeech.voice.architectures import check_output_name
from fastspeech.voice.file import with_own_name
from fastspeech.voice.locating import VOICE_NAME
from fastspeech.voice.migrations import migrate

log = logging.getLogger(__name__)


def train(
    config: TrainConfig,
    corpus: PreparedCorpus | None = None,
    on_start: Callable[[Path], object] | None = None,
    *,
    on_metrics: Callable[[dict[str, float]], object] | None = None,
    given: Collection[str] = (),
) -> Outcome:
    """Train a new run or carry on the one in `run_dir`, by default preparing `config.data`.

    A run that is carried on keeps its own value of each setting that `config` leaves at its
    default, unless `given` names that key. Under torchrun, call this in every process.

    `on_start` gets the folder, before the first step. `on_metrics` gets each line of
    `metrics.jsonl`, between steps, on the first process alone.
    """
    move_unwritable_caches()
    run = Run(config.run_dir, config.train.max_minutes, VOICE_NAME, migrate)
    earlier, group = EarlierSettings(run), run.group
    asked = earlier.combined_with(config, given, needs_corpus=corpus is None)

    # Whatever can be refused at once is, since preparing may take long.
    device, tracker = group.device(asked.device), find_tracker(asked.logger)
    if asked.model:
        check_output_name(asked.model.output)
    is_named = asked.init_from not in (None, AUTO_VOICE) and not earlier.saved
    if tuned := VoiceFile.load(asked.init_from) if asked.init_from and is_named else None:
        empty_model(tuned)  # which checks its weights
        asked = replace(asked, data=fine_tuning.data_for(asked.data, tuned, given))

    with ops.use_kernels(asked.kernels):
        prepared = corpus or _prepare(asked, device)
        kernels = ops.active_kernels(device)  # built now, while no process waits for another
        with run.on(device):
            corpus_identity.require_one(group, prepared)
            facts, step = corpus_identity.facts(prepared, asked.data), run.step
            if run.checkpoint:
                corpus_identity.require_same(run.dir, run.checkpoint.settings["corpus"], facts)
            init_from = asked.init_from
            if init_from == AUTO_VOICE:
                tuned = None if earlier.saved else fine_tuning.starter_if_it_fits(asked, prepared)
                init_from = STARTER if tuned else None
            model = fine_tuning.model_for(asked, tuned)
            sized = replace(asked, kernels=kernels, model=model, init_from=init_from)
            config = group.broadcast(
                partial(choose_recipe, sized, prepared, device, group.size, step)
            )
            earlier.announce_changes(config, step)
            if outcome := run.finished(config.train.max_steps):
                return outcome

            record = as_record(config, asked, run) | {"corpus": facts}
            config = _with_usable_products(config, asked, device)
            with use_matmul_backend(config.products), _advice_on_memory(config, prepared, device):
                task = _task(run, config, prepared, tuned)
                del tuned  # its weights
                _announce(config, task, run)
                parts = task, modes.build(config.precision), _loop(config), record
                outcome = run.fit(*parts, tracker, on_start, on_metrics, without_paths(record))
            if outcome.finished and group.leads:
                write_sample(run.dir, prepared)
                _add_graphs(run.dir / VOICE_NAME)
            return outcome


def _add_graphs(path: Path) -> None:
    """Put ONNX graphs in a finished voice, so that it speaks at once, and where torch is not."""
    try:
        with_graphs(VoiceFile.load(path)).save(path)
    except Exception as error:  # such as no onnx, on a bare GPU node; the voice is saved already
        log.warning(f"{path} has no graphs yet, so its first use will need torch: {error}")


def _prepare(config: TrainConfig, device: torch.device) -> PreparedCorpus:
    """Prepare the corpus. A lock leaves the work to one of the processes that share a cache."""
    from fastspeech.preparation import prepare

    return prepare(config.data, on_start=partial(build_in_background, device))


def _with_usable_products(
    config: TrainConfig, asked: TrainConfig, device: torch.device
) -> TrainConfig:
    """Fall back to torch's products if ours cannot run. The run's own record keeps its choice."""
    if device.type == "cpu" and config.kernels == "native":
        return config
    if device.type == "cpu" and asked.products == "native":
        log.warning("Using products=torch for now, since native products need the native kernels.")
    return replace(config, products="torch")


def _task(
    run: Run, config: TrainConfig, corpus: PreparedCorpus, tuned: VoiceFile | None
) -> FastSpeechTask:
    if run.checkpoint:
        voice = VoiceFile.from_file(run.checkpoint.artifact, run.dir)
        if (rate := voice.mel.sample_rate) != corpus.settings.sample_rate:
            raise TrainingError(f"{run.dir} has data.sample_rate={rate}. Keep that to resume it.")
        corpus = corpus.for_voice([speaker.name for speaker in voice.speakers])
        return FastSpeechTask(
            config, corpus, _labelled(voice, config.voice, voice.info), run.device
        )
    own = OwnName(config.voice.name) if config.voice.name else None
    if own:
        corpus = corpus.for_voice([own])
    elif tuned:
        corpus = fine_tuning.corpus_for(corpus, tuned)

    def start() -> tuple[VoiceFile, dict[str, torch.Tensor]]:
        torch.manual_seed(config.seed)
        voice = new_voice(corpus, config.model)
        voice = replace(voice, speakers=with_own_name(voice.speakers, own))
        voice = replace(voice, can_clone=learns_to_clone(voice))
        if tuned is None:
            return _labelled(voice, config.voice, VoiceInfo()), {}
        voice = _labelled(fine_tuning.extended(tuned, voice), config.voice, tuned.info.derived())
        return voice, synthesise_replay(tuned, voice, corpus)

    voice, replay = run.group.broadcast(start)
    return FastSpeechTask(config, corpus, voice, run.device, replay)


def _labelled(voice: VoiceFile, given: VoiceConfig, earlier: VoiceInfo) -> VoiceFile:
    """Return `voice` with the `voice.*` keys, and the credits of `earlier`."""
    info = VoiceInfo(given.name, given.author, given.licence, earlier.credits)
    return replace(voice, info=info)


def _loop(config: TrainConfig) -> Loop:
    by_name = {key.removeprefix("train."): value for key, value in values(config).items()}
    return Loop(**{each.name: by_name[each.name] for each in fields(Loop)})


@contextmanager
def _advice_on_memory(
    config: TrainConfig, corpus: PreparedCorpus, device: torch.device
) -> Iterator[None]:
    """Turn running out of memory into an error that names a smaller batch."""
    try:
        yield
    except RuntimeError as error:
        if not isinstance(error, torch.OutOfMemoryError) and "can't allocate" not in str(error):
            raise
        had, longest = config.train.batch_frames, max(clip.frames for clip in corpus.clips)
        frames = max(had // 2, longest)
        accumulate = round(config.train.accumulate * had / frames)
        remedy = (
            f"Try train.batch_frames={frames}, with train.accumulate={accumulate} for a like step."
            if frames < had
            else f"train.batch_frames={frames} holds only the longest clip. Split the long clips, "
            "or try a smaller model or a half precision."
        )
        raise TrainingError(f"{device} ran out of memory. {remedy}") from error


def _announce(config: TrainConfig, task: FastSpeechTask, run: Run) -> None:
    parameters = sum(p.numel() for p in task.acoustic.parameters())
    log.info(
        f"model={config.model.name} ({parameters / 1e6:.1f} M parameters) device={run.device} "
        f"kernels={config.kernels} products={config.products} processes={run.group.size} "
        f"run_dir={run.dir}"
    )
    parts = ("output", "attention", "melody")
    log.info(" ".join(f"model.{key}={str(getattr(config.model, key)).lower()}" for key in parts))
    for line in (
        ["max_steps", "batch_frames", "accumulate", "checkpoint_every", "log_every"],
        ["optimizer", "learning_rate", "shuffle_words", "detail_weight", "averaging"],
        ["energy_noise", "adversarial_weight", "adversarial_from"],
    ):
        log.info(" ".join(f"train.{key}={getattr(config.train, key)}" for key in line))
