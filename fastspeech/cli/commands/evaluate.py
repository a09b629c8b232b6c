"""The `evaluate` command."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from fastspeech.cli.application import Job, launch
from fastspeech.cli.outputs import check_folder, check_report
from fastspeech.config import DataConfig, EvaluateConfig
from fastspeech.errors import VoiceError

if TYPE_CHECKING:
    from fastspeech.corpus import PreparedCorpus
    from fastspeech.voice import VoiceFile

log = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> int:
    return launch("evaluate", _run, arguments)


def _run(job: Job[EvaluateConfig]) -> int:
    config = job.config
    check_folder(config.out, config.data)
    check_report(config.out, "scores.json")
    from fastspeech import Voice
    from fastspeech.evaluation import EVERYDAY_SENTENCES, Listener
    from fastspeech.evaluation.mos import NEEDS_EXTRA, MosPredictor, has_mos_predictor
    from fastspeech.evaluation.report import write_scores
    from fastspeech.evaluation.scores import Setting, as_table
    from fastspeech.evaluation.scoring import Scorer
    from fastspeech.evaluation.selection import choose_clips, choose_lines
    from fastspeech.ops.device import choose_device
    from fastspeech.synthesis.speakers import find_speaker
    from fastspeech.vocoders import load_vocoder
    from fastspeech.vocoders.loading import AUTO
    from fastspeech.vocoders.source_filter import Renderer
    from fastspeech.voice import VoiceFile
    from fastspeech.voice.architectures import SOURCE_FILTER

    stored, device = VoiceFile.load(config.ckpt), choose_device(config.device)
    data, names = config.data.spoken_in(stored.language), [each.name for each in stored.speakers]
    if config.speaker is not None:
        config = replace(config, speaker=names[find_speaker(config.speaker, names)])
    if not config.has_recordings:
        sentences, selection = choose_lines(config, stored)
    voice = Voice.load(config.ckpt, device=config.device, vocoder=config.vocoder)
    listener = None
    if config.recogniser != "none":  # before the corpus, which may take long to prepare
        listener = Listener(stored.language, config.recogniser, device)
    if config.mos is None and not has_mos_predictor():
        log.warning(f"No opinion score is predicted. {NEEDS_EXTRA}")
    judged = has_mos_predictor() if config.mos is None else config.mos
    scorer = Scorer(stored, voice, listener, judge=MosPredictor(device) if judged else None)
    if config.has_recordings:
        corpus = _prepare(data, stored)
        is_own = _trained_on(config.ckpt, stored, corpus)
        sentences, selection = choose_clips(config, stored, corpus, is_own)
        vocoder = (
            Renderer(stored.mel, stored.filterbank)
            if config.vocoder == AUTO and stored.architecture == SOURCE_FILTER
            else load_vocoder(config.vocoder, stored.mel, stored.filterbank.to(device))
        )
        scorer = replace(scorer, corpus=corpus, vocoder=vocoder, device=device)

    log.info(selection)
    source = config.data.path or config.data.url or config.text_file or EVERYDAY_SENTENCES.name
    recogniser = listener.name if listener else None
    setting = Setting(
        str(config.ckpt), stored.language, recogniser, config.vocoder, str(source), selection
    )
    print(as_table(write_scores(config.out, setting, *scorer.score_all(sentences))))
    log.info(f"Wrote {config.out / 'report.html'} and {config.out / 'scores.json'}.")
    return 0


def _prepare(data: DataConfig, stored: VoiceFile) -> PreparedCorpus:
    from fastspeech.preparation import prepare

    corpus = prepare(data.fitting(stored.mel.sample_rate))
    if corpus.settings != stored.mel:
        raise VoiceError(f"This voice has {stored.mel}, unlike a corpus. Give text_file= instead.")
    return corpus.for_voice([speaker.name for speaker in stored.speakers])


def _trained_on(ckpt: Path, stored: VoiceFile, corpus: PreparedCorpus) -> bool:
    """Whether this is the voice's own corpus, unchanged, so that it holds out the same clips."""
    from fastspeech.engine.checkpointing import Checkpoints
    from fastspeech.training.dataset import new_voice
    from fastspeech.voice.locating import VOICE_NAME
    from fastspeech.voice.migrations import migrate

    checkpoints = Checkpoints(ckpt.parent if ckpt.name == VOICE_NAME else ckpt, VOICE_NAME, migrate)
    own = checkpoints.describe(ckpt) if ckpt.is_file() else None
    if settings := own["settings"] if own else checkpoints.settings():
        return bool(settings["corpus"]["digest"] == corpus.content)
    # A voice alone has no digest, but no other corpus gives its statistics.
    return new_voice(corpus, stored.model).speakers == stored.speakers
