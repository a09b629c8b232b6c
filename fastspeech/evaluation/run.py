"""The `evaluate` command's work: choosing sentences, scoring a voice on them, and the report."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastspeech.config import DataConfig, EvaluateConfig
from fastspeech.corpus import PreparedCorpus
from fastspeech.engine.checkpointing import Checkpoints
from fastspeech.errors import VoiceError
from fastspeech.evaluation.mos import load_mos_predictor
from fastspeech.evaluation.report import write_scores
from fastspeech.evaluation.resynthesis import Resynthesiser
from fastspeech.evaluation.scores import EvaluationSetup
from fastspeech.evaluation.scoring import Scorer
from fastspeech.evaluation.selection import choose_clips, choose_lines
from fastspeech.evaluation.sentences import EVERYDAY_SENTENCES
from fastspeech.evaluation.similarity import SpeakerReferences, load_speaker_encoder
from fastspeech.model.initialisation import measure_speakers
from fastspeech.ops.device import choose_device
from fastspeech.recognition.listener import Listener
from fastspeech.synthesis import Voice
from fastspeech.synthesis.speakers import find_speaker
from fastspeech.voice import VoiceFile
from fastspeech.voice.locating import VOICE_NAME
from fastspeech.voice.migrations import migrate

log = logging.getLogger(__name__)


def evaluate(config: EvaluateConfig) -> dict[str, Any]:
    """Write `scores.json` and `report.html` in `config.out`, and return what the first holds."""
    stored, device = VoiceFile.load(config.ckpt), choose_device(config.device)
    data, names = config.data.spoken_in(stored.language), [each.name for each in stored.speakers]
    if config.speaker is not None:
        config = replace(config, speaker=names[find_speaker(config.speaker, names)])
    if not config.has_recordings:
        prompts, selection = choose_lines(config, stored)

    # All that may fail to load comes before the corpus, which may take long to prepare.
    voice = Voice(stored, device, vocoder=config.vocoder)
    listener = None
    if config.recogniser != "none":
        listener = Listener(stored.language, config.recogniser, device)
    scorer = Scorer(stored, voice, listener, load_mos_predictor(config.mos, device))
    if config.has_recordings:
        encoder = load_speaker_encoder(config.similarity)
        corpus = _prepare(data, stored)
        is_own = was_trained_on(config.ckpt, stored, corpus)
        prompts, selection = choose_clips(config, stored, corpus, is_own)
        scorer = replace(scorer, recordings=Resynthesiser(corpus, stored, config.vocoder, device))
        if encoder:
            scorer = replace(scorer, references=SpeakerReferences(encoder, corpus))
    elif config.similarity:
        log.warning("No similarity is measured. Give data.path=, with the speaker's recordings.")

    log.info(selection)
    source = config.data.path or config.data.url or config.text_file or EVERYDAY_SENTENCES.name
    recogniser = listener.name if listener else None
    setup = EvaluationSetup(
        str(config.ckpt), stored.language, recogniser, config.vocoder, str(source), selection
    )
    return write_scores(config.out, setup, *scorer.score_all(prompts))


def _prepare(data: DataConfig, stored: VoiceFile) -> PreparedCorpus:
    from fastspeech.preparation import prepare  # slow to import, and not needed for a text file

    corpus = prepare(data.fitting(stored.mel.sample_rate))
    if corpus.settings != stored.mel:
        raise VoiceError(f"This voice has {stored.mel}, unlike a corpus. Give text_file= instead.")
    return corpus.for_voice([speaker.name for speaker in stored.speakers])


def was_trained_on(ckpt: Path, stored: VoiceFile, corpus: PreparedCorpus) -> bool:
    """Return whether this is the voice's own corpus, unchanged, which holds out the same clips."""
    checkpoints = Checkpoints(ckpt.parent if ckpt.name == VOICE_NAME else ckpt, VOICE_NAME, migrate)
    own = checkpoints.describe(ckpt) if ckpt.is_file() else None
    if settings := own["settings"] if own else checkpoints.settings():
        return bool(settings["corpus"]["digest"] == corpus.content)
    # A voice alone has no digest, but no other corpus gives its statistics.
    return measure_speakers(corpus) == stored.speakers
