"""Replay: a voice's own speech as examples, so that fine-tuning keeps the speakers it had."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from itertools import cycle

import numpy as np
import torch
from torch import Tensor

from fastspeech.common.arrays import Array
from fastspeech.corpus import PreparedCorpus
from fastspeech.model.batch import Batch, Example
from fastspeech.model.fastspeech import AcousticModel
from fastspeech.model.heads import HEADS
from fastspeech.model.inference import predict
from fastspeech.model.interface import Sentence
from fastspeech.model.loading import load_model
from fastspeech.text import PAUSES, SymbolTable
from fastspeech.text.g2p.tones import truncate_tone
from fastspeech.voice import VoiceFile

log = logging.getLogger(__name__)

_SHARE_OF_CLIPS = 0.25
_MAX_EXAMPLES = 200


def synthesise_replay(
    old: VoiceFile, voice: VoiceFile, corpus: PreparedCorpus
) -> dict[str, Tensor]:
    """Have the speakers of `old` that the corpus lacks read some of its texts.

    The result is in the symbols and speakers of `voice`, and in the form that a checkpoint keeps.
    """
    present = {clip.speaker for clip in corpus.clips}
    numbers = {speaker.name: number for number, speaker in enumerate(voice.speakers)}
    lacking = numbers.keys() - present
    absent = [(i, numbers[s.name]) for i, s in enumerate(old.speakers) if s.name in lacking]
    if not absent:
        return {}
    wanted = min(max(len(absent), round(_SHARE_OF_CLIPS * len(corpus.clips))), _MAX_EXAMPLES)
    clips = corpus.clips[:: max(1, len(corpus.clips) // wanted)][:wanted]
    if len(clips) < len(absent):
        log.warning(
            f"Only {len(clips)} of the {len(absent)} speakers that the corpus lacks are replayed. "
            "The others will drift."
        )
    model, symbols = load_model(old).eval(), SymbolTable(voice.symbols)
    known, old_symbols = set(old.symbols), SymbolTable(old.symbols)
    longest = max(clip.frames for clip in corpus.clips)
    tensors: dict[str, Tensor] = {}
    for index, (clip, (old_number, new_number)) in enumerate(zip(clips, cycle(absent))):
        phones = [p for p in corpus.phones(clip) if {p.symbol, truncate_tone(p.symbol)} & known]
        is_sound = torch.tensor([phone.symbol not in PAUSES for phone in phones]).long()
        if is_sound.any():
            fields = _synthesise(model, old_symbols.encode(phones), is_sound, old_number, longest)
            fields["tokens"] = torch.from_numpy(symbols.encode(phones)[: len(fields["durations"])])
            fields["speaker"] = torch.tensor(new_number)
            tensors |= {f"{index}.{name}": value for name, value in fields.items()}
    return tensors


@torch.no_grad()
def _synthesise(
    model: AcousticModel, tokens: np.ndarray, is_sound: Tensor, speaker: int, max_frames: int
) -> dict[str, Tensor]:
    """Return one reading's durations, prosody and targets, cut to what a batch may hold."""
    sentence = Sentence(
        torch.from_numpy(tokens), is_sound, model.speakers(torch.tensor([speaker])), torch.ones(1)
    )
    [predicted] = predict(model, [sentence])
    example = Example(tokens, speaker, predicted.durations.numpy(), predicted.prosody.numpy(), {})
    _, raw, stats = model(Batch.of([example]))
    targets = model.head.as_targets(raw, stats)

    ends = predicted.durations.cumsum(0).clamp(max=max_frames)
    durations = ends.diff(prepend=ends.new_zeros(1))[: int((ends < max_frames).sum()) + 1]
    fields = {name: rows[: int(ends[-1])].half() for name, rows in targets.items()}
    return fields | {"durations": durations, "prosody": predicted.prosody[: len(durations)]}


def replay_examples(tensors: Mapping[str, Tensor], voice: VoiceFile) -> list[Example]:
    """Return the examples in what `synthesise_replay` made."""
    by_index: defaultdict[int, dict[str, np.ndarray]] = defaultdict(dict)
    for key, tensor in tensors.items():
        index, _, name = key.partition(".")
        by_index[int(index)][name] = tensor.numpy()
    return [
        Example(
            fields["tokens"],
            int(fields["speaker"]),
            fields["durations"],
            fields["prosody"],
            {name: Array("frame", fields[name]) for name in HEADS[voice.model.output].targets},
        )
        for _, fields in sorted(by_index.items())
    ]
