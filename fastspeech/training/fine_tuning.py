"""A trained voice as the start of a run on other recordings."""

import logging
from collections.abc import Collection
from dataclasses import asdict, replace
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from fastspeech.common import files
from fastspeech.common.listing import first_few
from fastspeech.config import DataConfig, ModelConfig, TrainConfig
from fastspeech.corpus import PreparedCorpus
from fastspeech.corpus.clips import DEFAULT_SPEAKER, OWN_SPEAKER
from fastspeech.errors import TrainingError
from fastspeech.text import PAUSES
from fastspeech.text.g2p.ipa_chart import nearest_phone
from fastspeech.training.resuming import difference
from fastspeech.voice import SpeakerInfo, VoiceFile
from fastspeech.voice.file import (
    EMBEDDINGS,
    FRAME_MEANS,
    PROFILES,
    SYMBOL_EMBEDDINGS,
    with_own_name,
)
from fastspeech.voice.locating import starter_file

log = logging.getLogger(__name__)

# A speaker is measured anew whenever it is trained, so its pitch tells whose it is. This is that of
# `default` in the `small` starter of earlier releases, which voices tuned from it still hold.
_EARLIER_STARTER_PITCH = 92.18887675138495


def starter_if_it_fits(config: TrainConfig, corpus: PreparedCorpus) -> VoiceFile | None:
    """Return the voice that `init_from=auto` starts from, or None for scratch. Say which it is."""
    starter, demo = VoiceFile.load(starter_file()), files.bundled("data/demo").resolve()
    obstacles = {
        "this is the demo corpus": any(
            demo in clip.audio.resolve().parents for clip in islice(corpus.sources.values(), 1)
        ),
        f"the starter voice speaks {starter.language}": corpus.language != starter.language,
        f"the starter voice has data.sample_rate={starter.mel.sample_rate}": (
            corpus.settings != starter.mel
        ),
        "the starter voice has another model": (
            config.model and config.model.like(starter.model) != starter.model
        ),
    }
    if reason := next((reason for reason, holds in obstacles.items() if holds), None):
        log.info(f"init_from=auto: training from scratch, since {reason}.")
        return None
    log.info("init_from=auto: fine-tuning the starter voice. init_from=null trains from scratch.")
    return starter


def data_for(data: DataConfig, old: VoiceFile, given: Collection[str]) -> DataConfig:
    """Return `data` with the old voice's language and sample rate, unless they were given."""
    of_voice: dict[str, Any] = {"language": old.language, "sample_rate": old.mel.sample_rate}
    taken = {
        name: value
        for name, value in of_voice.items()
        if f"data.{name}" not in given and getattr(DataConfig, name) == getattr(data, name) != value
    }
    if taken:
        log.info(f"From init_from: {' '.join(f'data.{k}={v}' for k, v in taken.items())}")
    return replace(data, **taken)


def corpus_for(corpus: PreparedCorpus, old: VoiceFile) -> PreparedCorpus:
    """Give recordings that name no speaker to the user's own, and never to the starter's."""
    names = [speaker.name for speaker in old.speakers]
    if old.unnamed_speaker:
        return corpus.for_voice(names)
    starters = _starter_speakers()[0].pitch_mean, _EARLIER_STARTER_PITCH
    is_own = any(s.name == DEFAULT_SPEAKER and s.pitch_mean not in starters for s in old.speakers)
    return corpus.for_voice(names if is_own else [OWN_SPEAKER])


@cache
def _starter_speakers() -> tuple[SpeakerInfo, ...]:
    return VoiceFile.load(starter_file()).speakers


def model_for(config: TrainConfig, old: VoiceFile | None) -> ModelConfig | None:
    """Return the model to train: that of `old` if there is one, with any new name or dropout."""
    if old is None or config.model is None:
        return old.model if old else config.model
    wanted = config.model.like(old.model)
    like_ours = replace(old.model, name=wanted.name, dropout=wanted.dropout)
    if like_ours != wanted:
        found = difference("model", like_ours, wanted)
        raise TrainingError(f"{config.init_from} has {found}. Leave out model=.")
    return wanted


def extended(old: VoiceFile, fresh: VoiceFile) -> VoiceFile:
    """Return `old` with the speakers and symbols of `fresh`, the new corpus's untrained voice.

    The corpus's speakers come first, so that one of them is the default. The starter's own speakers
    are left out, and any other voice's are kept.
    """
    if (rate := old.mel.sample_rate) != fresh.mel.sample_rate:
        raise TrainingError(f"init_from speaks at {rate} Hz. Leave out data.sample_rate.")
    for key, value in asdict(old.mel).items():
        if (needed := getattr(fresh.mel, key)) != value:
            raise TrainingError(
                f"init_from has mels with {key}={value}, not {needed}. Use another."
            )
    if old.language != fresh.language:
        log.warning(
            f"init_from speaks {old.language}. The new voice reads all text as {fresh.language}."
        )
    added = tuple(symbol for symbol in fresh.symbols if symbol not in old.symbols)
    named = {speaker.name for speaker in fresh.speakers}
    kept = () if old.speakers == _starter_speakers() else old.speakers
    absent = old.with_speakers([index for index, s in enumerate(kept) if s.name not in named])
    speakers = fresh.speakers + absent.speakers
    speakers = with_own_name(speakers, fresh.unnamed_speaker or old.unnamed_speaker)

    symbol_rows = dict(zip(old.symbols, old.weights[SYMBOL_EMBEDDINGS], strict=True))
    speaker_rows = {s.name: old.weights[EMBEDDINGS][index] for index, s in enumerate(kept)}
    sounds = [symbol for symbol in old.symbols if symbol not in PAUSES]
    a_pause = np.mean([row for symbol, row in symbol_rows.items() if symbol in PAUSES], axis=0)
    # A voice that can clone speaks as anyone from their profile alone.
    anyone = old.weights[EMBEDDINGS].mean(axis=0) * (not old.can_clone)
    new_rows = [a_pause if s in PAUSES else symbol_rows[nearest_phone(s, sounds)] for s in added]
    weights = {
        **old.weights,
        SYMBOL_EMBEDDINGS: np.stack([*symbol_rows.values(), *new_rows]),
        EMBEDDINGS: np.stack([speaker_rows.get(s.name, anyone) for s in speakers]),
    }
    for name in {FRAME_MEANS, PROFILES} & weights.keys():  # the corpus's speakers are measured anew
        weights[name] = np.concatenate([fresh.weights[name], absent.weights[name]])

    log.info(
        f"Fine-tuning adds {len(named - set(speaker_rows))} speakers and {len(added)} symbols."
    )
    if shared := sorted(named & set(speaker_rows)):
        log.info(
            f"These recordings retrain the speaker {first_few(shared, 5)}. "
            "To keep both, name yours in the metadata."
        )
    return replace(fresh, symbols=old.symbols + added, speakers=speakers, weights=weights)
