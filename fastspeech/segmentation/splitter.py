"""The steps from recordings and their texts to cuts: features, adaptation, decoding and phrases."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from fastspeech.audio import decoding
from fastspeech.common.listing import first_few
from fastspeech.config import DataConfig
from fastspeech.corpus.formats.cue import Cue
from fastspeech.corpus.formats.scripts import read_cues
from fastspeech.corpus.layouts.hints import Hints
from fastspeech.errors import AudioError, CorpusError
from fastspeech.segmentation.adapt import adapt
from fastspeech.segmentation.cuts import ENDS_EARLY, NOT_FOUND, UNUSABLE, Cut
from fastspeech.segmentation.decode import decode
from fastspeech.segmentation.features import (
    FRAME_RATE,
    MEL_SETTINGS,
    Chunk,
    FeatureStore,
    speech_seconds,
)
from fastspeech.segmentation.phrases import Phrase, segment
from fastspeech.segmentation.script import Script
from fastspeech.segmentation.sources import Source
from fastspeech.text import split_words

log = logging.getLogger(__name__)

_MIN_MATCH = 0.2  # of a recording's sound or of its text: under both, the matches are chance
_MIN_WORDS = 60  # in much speech, chance finds most of a very short text
_MIN_SPEECH = 0.1  # of a recording
_UNREAD_END = 0.1  # of a text


@dataclass
class _Recording:
    """What is known so far of one recording."""

    source: Source
    digest: str
    words: range = range(0)
    chunks: list[Chunk] = field(default_factory=list)
    phrases: list[Phrase] = field(default_factory=list)
    reason: str = ""  # why none of it is used, and the remedy

    @property
    def frames(self) -> int:
        return sum(chunk.frames for chunk in self.chunks)

    @property
    def texts(self) -> str:
        return first_few([path.name for path in self.source.texts], 3)

    def note(self, reason: str, text: str) -> Cut:
        """Return a cut of this recording that has no times."""
        return Cut("", str(self.source.audio.absolute()), None, None, text, reason=reason)


def find_cuts(
    digests: Mapping[Source, str], config: DataConfig, scratch: Path, pool: Executor
) -> list[Cut]:
    """Return the clips and all that is left out, in order and with no ids yet.

    Raises `CorpusError` if most recordings are unusable.
    """
    recordings = [_Recording(source, digest) for source, digest in digests.items()]
    store, script = FeatureStore(scratch), Script(config.language)
    keys = dict.fromkeys((source.texts, source.known_text) for source in digests)
    texts = {key: _cues(*key, config) for key in keys}
    reading = pool.submit(lambda: {key: script.add(cues) for key, cues in texts.items()})
    _extract_features(recordings, store)
    words = reading.result()
    for recording in recordings:
        if not recording.reason:
            recording.words = words[recording.source.texts, recording.source.known_text]
            if not recording.words:
                recording.reason = _why_unmatched(recording, store, config)
    _require_most_usable(recordings)

    spans = [recording.words for recording in recordings]
    decoded = decode(store, script, spans, adapt(store, script, spans, pool), pool)
    for recording, events in zip(recordings, decoded, strict=True):
        recording.phrases = segment(events, script, recording.frames) if recording.words else []
        if recording.words and not _matches(recording):
            recording.reason, recording.phrases = _why_unmatched(recording, store, config), []
    _require_most_usable(recordings)
    recordings = [recording for recording in recordings if not recording.source.known_text]
    cuts = [cut for recording in recordings for cut in _cuts(recording, script)]
    if Hints.of(config).one_speaker:
        cuts = [replace(cut, speaker="") for cut in cuts]
    return [*cuts, *_unread(recordings, script)]


def _cues(paths: Sequence[Path], known_text: str | None, config: DataConfig) -> list[list[Cue]]:
    return [[Cue(known_text)]] if known_text else [read_cues(p, config.code_page) for p in paths]


def _extract_features(recordings: Sequence[_Recording], store: FeatureStore) -> None:
    def blocks(path: Path) -> Iterator[np.ndarray]:
        claimed, samples = decoding.probe(path).seconds, 0
        with tqdm(
            desc=f"Reading {path.name}", total=claimed and int(claimed), unit="s", leave=False
        ) as progress:
            for block in decoding.blocks(path, MEL_SETTINGS.sample_rate):
                samples += len(block)
                progress.update(samples // MEL_SETTINGS.sample_rate - progress.n)
                yield block

    for number, recording in enumerate(recordings):
        try:
            recording.chunks = store.add(number, blocks(recording.source.audio))
        except AudioError as error:
            recording.reason = f"{error.reason.capitalize()}: {error.detail}."


def _matches(recording: _Recording) -> bool:
    """Return whether enough of the recording or of its text is confirmed to rule out chance."""
    kept = [phrase for phrase in recording.phrases if not phrase.reason]
    sound = sum(phrase.end - phrase.start for phrase in recording.phrases)
    words = len({word for phrase in kept for word in phrase.words})
    return bool(kept) and (
        sum(phrase.end - phrase.start for phrase in kept) >= _MIN_MATCH * sound
        or words >= max(_MIN_MATCH * len(recording.words), _MIN_WORDS)
    )


def _why_unmatched(recording: _Recording, store: FeatureStore, config: DataConfig) -> str:
    """Return the likely cause that nothing in a recording matched, and its remedy."""
    name, texts = recording.source.audio.name, recording.texts
    speech = sum(speech_seconds(store.mel(chunk)) for chunk in recording.chunks)
    if speech <= _MIN_SPEECH * recording.frames / FRAME_RATE:
        return (
            f"{name} has no speech, only silence, noise or music. Check that it is the right file."
        )
    if not texts:
        return f"{name} has no text. Give it one with the same name, or set data.transcribe=true."
    if not recording.words:
        return f"{texts} has no words in {config.language}. Check the file, and data.language."
    return (
        f"The speech in {name} does not match {texts}. Set data.script to the text that was read, "
        f"and check that its language is data.language={config.language}."
    )


def _require_most_usable(recordings: Sequence[_Recording]) -> None:
    faults = [recording.reason for recording in recordings if recording.reason]
    if len(faults) == len(recordings) == 1:
        raise CorpusError(faults[0])
    if 2 * len(faults) > len(recordings):
        listed = "".join(f"\n  {reason}" for reason in faults[:5])
        raise CorpusError(
            f"{len(faults)} of the {len(recordings)} recordings are unusable:{listed}"
        )


def _cuts(recording: _Recording, script: Script) -> Iterator[Cut]:
    if recording.reason:
        yield recording.note(UNUSABLE, recording.reason)
    for phrase in recording.phrases:
        text, reason = script.text(phrase.words).replace("|", ","), phrase.reason
        if not reason and split_words(text, script.language)[1]:
            reason = "unpronounceable text"
        yield replace(
            recording.note(reason, text),
            start=phrase.start / FRAME_RATE,
            end=phrase.end / FRAME_RATE,
            speaker=""
            if reason
            else script.speaker(phrase.words.start) or recording.source.speaker,
            digest=recording.digest,
        )


def _unread(recordings: Sequence[_Recording], script: Script) -> Iterator[Cut]:
    """Yield the runs of words that no recording has, under the last recording of their text."""
    found = np.zeros(len(script.written), bool)
    for phrase in (phrase for recording in recordings for phrase in recording.phrases):
        found[phrase.words.start : phrase.words.stop] = True
    last_of_text = {recording.words: recording for recording in recordings if recording.phrases}
    for words, last in last_of_text.items():
        edges = np.flatnonzero(np.diff(found[words.start : words.stop], prepend=True, append=True))
        for start, stop in (edges + words.start).reshape(-1, 2).tolist():
            yield last.note(NOT_FOUND, script.text(range(start, stop)))
            in_speech = last.phrases[-1].end == last.frames and last.phrases[-1].reason
            if stop == words.stop and (in_speech or stop - start > _UNREAD_END * len(words)):
                read = (start - words.start) * 100 // len(words)
                where = f"{last.source.audio.name} ends {read}% of the way through {last.texts}"
                yield last.note(ENDS_EARLY, f"{where}. If more was read, the file is cut short.")
