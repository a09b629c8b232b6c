"""A trained voice as the start of a run on other recordings."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from itertools import cycle
from typing import Any

import torch
from torch import Tensor

from fastspeech.common.arrays import Array
from fastspeech.common.listing import first_few
from fastspeech.config import DataConfig, ModelConfig, TrainConfig
from fastspeech.corpus import PreparedCorpus
from fastspeech.corpus.cache.prepared import FEATURES
from fastspeech.corpus.clips import DEFAULT_SPEAKER, OWN_SPEAKER
from fastspeech.errors import TrainingError
from fastspeech.model import Batch, Example, Phones
from fastspeech.model.acoustic import AcousticModel
from fastspeech.model.source_filter import SourceFilterFastSpeech
from fastspeech.text import PAUSES, SymbolTable
from fastspeech.text.g2p.nearest import nearest
from fastspeech.text.g2p.tones import abridged
from fastspeech.training.resuming import difference
from fastspeech.utils import average_vectors
from fastspeech.voice import VoiceFile
from fastspeech.voice.locating import starter_file

log = logging.getLogger(__name__)

_REHEARSED_SHARE, _MOST_REHEARSED = 0.25, 200  # of the corpus's clips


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
    """Recordings that name no speaker go on with the user's own, and never with the starter's."""
    names = [speaker.name for speaker in old.speakers]
    # A speaker's statistics are measured anew whenever it is trained, so they tell whose it is.
    starters = VoiceFile.load(starter_file()).speakers
    is_own = any(own.name == DEFAULT_SPEAKER and own not in starters for own in old.speakers)
    return corpus.for_voice(names if is_own else [OWN_SPEAKER])


def model_for(config: TrainConfig, old: VoiceFile | None) -> ModelConfig | None:
    """A run from `old` has its sizes, though it may have another name and dropout."""
    if old is None or config.model is None:
        return old.model if old else config.model
    wanted = config.model.like(old.model)
    like_ours = replace(old.model, name=wanted.name, dropout=wanted.dropout)
    if like_ours != wanted:
        found = difference("model", like_ours, wanted)
        raise TrainingError(f"{config.init_from} has {found}. Leave out model=.")
    return wanted


def extended(old: VoiceFile, fresh: VoiceFile) -> VoiceFile:
    """`old`, with the speakers and symbols of `fresh`, which is the new corpus's untrained voice.

    The corpus's speakers come first, so that one of them is the default.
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
    absent = [index for index, s in enumerate(old.speakers) if s.name not in named]
    speakers = fresh.speakers + tuple(old.speakers[index] for index in absent)

    symbol_rows = dict(zip(old.symbols, old.weights["symbol.weight"], strict=True))
    speaker_rows = {
        s.name: row for s, row in zip(old.speakers, old.weights["speaker.weight"], strict=True)
    }
    sounds = [symbol for symbol in old.symbols if symbol not in PAUSES]
    a_pause = average_vectors([row for symbol, row in symbol_rows.items() if symbol in PAUSES])
    anyone = average_vectors(list(speaker_rows.values()))
    new_rows = [a_pause if s in PAUSES else symbol_rows[nearest(s, sounds)] for s in added]
    weights = {
        **old.weights,
        "symbol.weight": torch.stack([*symbol_rows.values(), *new_rows]),
        "speaker.weight": torch.stack([speaker_rows.get(s.name, anyone) for s in speakers]),
    }
    if "usual" in weights:  # the corpus's own speakers are measured anew
        weights["usual"] = torch.cat([fresh.weights["usual"], old.weights["usual"][absent]])
        weights["sharpening"] = fresh.weights["sharpening"]

    log.info(
        f"Fine-tuning adds {len(named - set(speaker_rows))} speakers and {len(added)} symbols."
    )
    if shared := sorted(named & set(speaker_rows)):
        log.info(
            f"These recordings retrain the speaker {first_few(shared, 5)}. "
            "To keep both, name yours in the metadata."
        )
    return replace(fresh, symbols=old.symbols + added, speakers=speakers, weights=weights)


def rehearsal(old: VoiceFile, voice: VoiceFile, corpus: PreparedCorpus) -> dict[str, Tensor]:
    """The old voice's absent speakers reading some of the corpus's texts, for `examples`.

    Trained beside the recordings, these keep the old speakers from turning into the new.
    """
    present = {clip.speaker for clip in corpus.clips}
    numbers = {speaker.name: number for number, speaker in enumerate(voice.speakers)}
    absent = [(i, numbers[s.name]) for i, s in enumerate(old.speakers) if s.name not in present]
    if not absent:
        return {}
    wanted = min(max(len(absent), round(_REHEARSED_SHARE * len(corpus.clips))), _MOST_REHEARSED)
    clips = corpus.clips[:: max(1, len(corpus.clips) // wanted)][:wanted]
    if len(clips) < len(absent):
        log.warning(
            f"Only {len(clips)} of the {len(absent)} speakers that the corpus lacks are rehearsed. "
            "The others will drift."
        )
    model, symbols = old.load_model().eval(), SymbolTable(voice.symbols)
    known, old_symbols = set(old.symbols), SymbolTable(old.symbols)
    longest = max(clip.frames for clip in corpus.clips)
    tensors: dict[str, Tensor] = {}
    for index, (clip, (was, now)) in enumerate(zip(clips, cycle(absent))):
        phones = [p for p in corpus.phones(clip) if {p.symbol, abridged(p.symbol)} & known]
        least = torch.tensor([phone.symbol not in PAUSES for phone in phones]).long()
        if least.any():
            codes = torch.from_numpy(old_symbols.encode(phones))
            example = _spoken(model, codes, least, was, longest)
            fields = {name: array.values for name, array in example.arrays().items()}
            fields["codes"] = torch.from_numpy(symbols.encode(phones)[: len(example.codes)])
            fields["speaker"] = torch.tensor(now)
            tensors |= {f"{index}.{name}": value for name, value in fields.items()}
    return tensors


@torch.no_grad()
def _spoken(model: AcousticModel, codes: Tensor, least: Tensor, speaker: int, most: int) -> Example:
    """It ends at the last phone within `most` frames, since a batch may hold no more."""
    phones = Phones.of([codes], [speaker])
    [(mel, durations)] = model.infer(phones, phones.packing.pack([least]))
    whole = Example(codes, speaker, durations, torch.zeros(len(codes), 2), mel)
    prosody = model(Batch.of([whole])).prosody
    extras = {}
    if isinstance(model, SourceFilterFastSpeech):
        features = model.as_measured(Batch.of([replace(whole, prosody=prosody[:-1])]))
        extras[FEATURES] = Array("frame", features[:-1][:most].half())
    ends = durations.cumsum(0).clamp(max=most)
    count = int((ends < most).sum()) + 1
    durations = ends.diff(prepend=ends.new_zeros(1))[:count]
    prosody = prosody[: len(durations)]
    return Example(codes[:count], speaker, durations, prosody, mel[:most].half(), extras)


def examples(tensors: Mapping[str, Tensor]) -> list[Example]:
    """From what `rehearsal` made, which a checkpoint keeps."""
    fields: defaultdict[int, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in tensors.items():
        index, _, name = key.partition(".")
        fields[int(index)][name] = tensor
    found = []
    for _, f in sorted(fields.items()):
        extras = {FEATURES: Array("frame", f[FEATURES])} if FEATURES in f else {}
        targets = f["durations"], f["prosody"], f["mel"], extras
        found.append(Example(f["codes"], int(f["speaker"]), *targets))
    return found
