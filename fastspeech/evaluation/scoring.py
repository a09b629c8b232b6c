"""Speaking each sentence, and measuring it beside its recording."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from tqdm import tqdm

from fastspeech.audio.io import limit
from fastspeech.corpus import PreparedClip, PreparedCorpus
from fastspeech.corpus.cache.prepared import FEATURES
from fastspeech.errors import AudioError, TextError
from fastspeech.evaluation.distances import Distances, Sound, compare
from fastspeech.evaluation.error_rates import Errors, count_errors
from fastspeech.evaluation.mos import MosPredictor
from fastspeech.model.source_filter import for_rendering
from fastspeech.preparation import clip_audio
from fastspeech.recognition.listener import Listener
from fastspeech.synthesis import Voice
from fastspeech.text.markup.formats import format_of
from fastspeech.vocoders import Vocoder
from fastspeech.vocoders.source_filter import Renderer
from fastspeech.voice import VoiceFile

log = logging.getLogger(__name__)

MOST_SHOWN = 100  # sentences whose audio is kept for the report
_MOST_NAMED = 5


@dataclass(frozen=True)
class Sentence:
    id: str
    text: str
    speaker: str  # the voice's
    clip: PreparedClip | None = None
    trained_on: bool | None = None  # None where that is not known


@dataclass(frozen=True)
class Take:
    """The scores of one reading of a sentence."""

    heard: str | None  # these two are None with no recogniser
    errors: Errors | None
    distances: Distances | None  # None with no recording
    pitches: np.ndarray  # hertz, of the voiced frames
    mos: float | None = None  # for a recording, of itself
    vocoded_mos: float | None = None


@dataclass
class Result:
    sentence: Sentence
    reference: str  # what should be heard
    voice: Take
    vocoded: Take | None  # the recording, through the same vocoder
    sounds: dict[str, Sound] = field(default_factory=dict)  # by caption; only the worst keep them

    @property
    def badness(self) -> tuple[float, ...]:
        errors, distances = self.voice.errors or Errors(), self.voice.distances
        return errors.wer, errors.cer, distances.mcd_db if distances else 0.0


def worst_first(results: Iterable[Result]) -> list[Result]:
    return sorted(results, key=lambda result: result.badness, reverse=True)


@dataclass(frozen=True)
class Scorer:
    stored: VoiceFile
    voice: Voice
    listener: Listener | None
    # For sentences that have a clip. The vocoder is the one that `voice` speaks through, which
    # may be its renderer.
    corpus: PreparedCorpus | None = None
    vocoder: Vocoder | None = None
    device: torch.device | None = None
    judge: MosPredictor | None = None

    def score_all(self, sentences: Sequence[Sentence]) -> tuple[list[Result], dict[str, str]]:
        """The results, worst first, and why each sentence without one was skipped, by id."""
        results, skipped = [], {}
        shown: list[Result] = []
        for sentence in tqdm(sentences, "Scoring", unit="sentence"):
            try:
                results.append(self.score(sentence))
            except (TextError, AudioError) as error:
                skipped[sentence.id] = str(error)
                continue
            shown = worst_first([*shown, results[-1]])
            if len(shown) > MOST_SHOWN:
                shown.pop().sounds.clear()
        why = "".join(f"\n  {name}: {text}" for name, text in [*skipped.items()][:_MOST_NAMED])
        if not results:
            raise TextError(f"None of the {len(sentences)} sentences can be scored:{why}")
        if skipped:
            log.warning(f"Skipped {len(skipped)} of the sentences; scores.json lists them:{why}")
        return worst_first(results), skipped

    def score(self, sentence: Sentence) -> Result:
        speech = self.voice.speak(sentence.text, speaker=sentence.speaker)
        reference = sentence.text if format_of(sentence.text) == "plain" else speech.spoken
        spoken = Sound(speech.audio, speech.phones, self.stored.mel, self.stored.filterbank.numpy())
        if sentence.clip is None:
            return Result(
                sentence, reference, self._take(spoken, reference), None, {"Voice": spoken}
            )
        recording, vocoded = self._recorded(sentence.clip)
        ours, theirs = (self._take(sound, reference, recording) for sound in (spoken, vocoded))
        theirs = replace(theirs, mos=self._mos(recording), vocoded_mos=theirs.mos)
        sounds = {"Voice": spoken, "Recording, vocoded": vocoded, "Recording": recording}
        return Result(sentence, reference, ours, theirs, sounds)

    def _recorded(self, clip: PreparedClip) -> tuple[Sound, Sound]:
        """As training has it, and through the vocoder, which shows what that costs."""
        corpus = self.corpus
        assert corpus and self.vocoder
        _, phones = corpus.timings(clip)
        recording = Sound(clip_audio(corpus, clip), phones, corpus.settings, corpus.filterbank)
        if isinstance(self.vocoder, Renderer):
            measured = torch.tensor(corpus.array(FEATURES, clip).values, device=self.device)
            frames = for_rendering(measured.float().nan_to_num())
        else:
            frames = torch.tensor(recording.mel, device=self.device)
        with torch.inference_mode():
            audio = self.vocoder(frames).cpu().numpy()
        return recording, Sound(limit(audio), phones, corpus.settings, corpus.filterbank)

    def _take(self, sound: Sound, reference: str, recording: Sound | None = None) -> Take:
        heard = errors = None
        if self.listener:
            heard = self.listener.hear(sound.audio, sound.settings.sample_rate)
            errors = count_errors(reference, heard, self.stored.language)
        distances = compare(sound, recording) if recording else None
        return Take(heard, errors, distances, sound.hertz[sound.hertz > 0], self._mos(sound))

    def _mos(self, sound: Sound) -> float | None:
        return self.judge.score(sound.audio, sound.settings.sample_rate) if self.judge else None
