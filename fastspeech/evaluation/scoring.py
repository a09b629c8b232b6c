"""Speaking each sentence, and measuring it beside its recording."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from tqdm import tqdm

from fastspeech.corpus import PreparedClip
from fastspeech.errors import AudioError, TextError
from fastspeech.evaluation.distances import Distances, TimedAudio, compare
from fastspeech.evaluation.error_rates import Errors, count_errors
from fastspeech.evaluation.mos import MosPredictor
from fastspeech.evaluation.resynthesis import Resynthesiser
from fastspeech.evaluation.similarity import SpeakerReferences
from fastspeech.recognition.listener import Listener
from fastspeech.synthesis import Voice
from fastspeech.text.markup.parsing import detect_format
from fastspeech.voice import VoiceFile

log = logging.getLogger(__name__)

MAX_SHOWN = 100  # sentences whose audio is kept for the report
_MAX_NAMED = 5
# The captions of a sentence's sounds.
VOICE = "Voice"
RECORDING = "Recording"
VOCODED = "Recording, vocoded"


@dataclass(frozen=True)
class Prompt:
    """A sentence to score, with its recording if it has one."""

    id: str
    text: str
    speaker: str  # the voice's
    clip: PreparedClip | None = None
    trained_on: bool | None = None  # None where that is not known


@dataclass(frozen=True)
class AudioScores:
    """The scores of one reading of a sentence."""

    heard: str | None  # these two are None with no recogniser
    errors: Errors | None
    distances: Distances | None  # None with no recording
    pitches: np.ndarray  # hertz, of the voiced frames
    mos: float | None = None  # for a recording, of itself
    vocoded_mos: float | None = None
    similarity: float | None = None  # for a recording, of itself
    vocoded_similarity: float | None = None


@dataclass
class PromptScores:
    """The scores of the voice on one prompt, and of its resynthesised recording."""

    prompt: Prompt
    reference: str  # what should be heard
    voice: AudioScores
    vocoded: AudioScores | None  # the recording, through the same vocoder
    recorded_pitches: np.ndarray | None = None  # hertz, of the recording's own voiced frames
    # By caption. Only the worst keep them.
    sounds: dict[str, TimedAudio] = field(default_factory=dict)

    @property
    def badness(self) -> tuple[float, ...]:
        errors, distances = self.voice.errors or Errors(), self.voice.distances
        return errors.wer, errors.cer, distances.mcd_db if distances else 0.0


def worst_first(results: Iterable[PromptScores]) -> list[PromptScores]:
    return sorted(results, key=lambda result: result.badness, reverse=True)


@dataclass(frozen=True)
class Scorer:
    """Has a voice speak prompts, and scores the audio with the models that it is given."""

    stored: VoiceFile
    voice: Voice
    listener: Listener | None
    predictor: MosPredictor | None = None
    recordings: Resynthesiser | None = None  # for the prompts that have a clip
    references: SpeakerReferences | None = None

    def score_all(self, prompts: Sequence[Prompt]) -> tuple[list[PromptScores], dict[str, str]]:
        """Return the results, worst first, and the reason for each skipped prompt, by its id."""
        results, skipped = [], {}
        shown: list[PromptScores] = []
        for prompt in tqdm(prompts, "Scoring", unit="sentence"):
            try:
                results.append(self.score(prompt))
            except (TextError, AudioError) as error:
                skipped[prompt.id] = str(error)
                continue
            shown = worst_first([*shown, results[-1]])
            if len(shown) > MAX_SHOWN:
                shown.pop().sounds.clear()
        why = "".join(f"\n  {name}: {text}" for name, text in [*skipped.items()][:_MAX_NAMED])
        if not results:
            raise TextError(f"None of the {len(prompts)} sentences can be scored:{why}")
        if skipped:
            log.warning(f"Skipped {len(skipped)} of the sentences; scores.json lists them:{why}")
        return worst_first(results), skipped

    def score(self, prompt: Prompt) -> PromptScores:
        speech = self.voice.speak(prompt.text, speaker=prompt.speaker)
        reference = prompt.text if detect_format(prompt.text) == "plain" else speech.spoken
        spoken = TimedAudio(speech.audio, speech.phones, self.stored.mel, self.stored.filterbank)
        if prompt.clip is None or self.recordings is None:
            ours = self._score_audio(spoken, reference)
            return PromptScores(prompt, reference, ours, None, sounds={VOICE: spoken})
        recording, vocoded = self.recordings(prompt.clip)
        ours, theirs = (
            self._score_audio(sound, reference, recording) for sound in (spoken, vocoded)
        )
        ours = replace(ours, similarity=self._similarity(spoken, prompt.clip))
        theirs = replace(
            theirs,
            mos=self._mos(recording),
            vocoded_mos=theirs.mos,
            similarity=self._similarity(recording, prompt.clip),
            vocoded_similarity=self._similarity(vocoded, prompt.clip),
        )
        pitches = recording.hertz[recording.hertz > 0]
        sounds = {VOICE: spoken, RECORDING: recording, VOCODED: vocoded}
        return PromptScores(prompt, reference, ours, theirs, pitches, sounds)

    def _score_audio(
        self, sound: TimedAudio, reference: str, recording: TimedAudio | None = None
    ) -> AudioScores:
        heard = errors = None
        if self.listener:
            heard = self.listener.hear(sound.audio, sound.settings.sample_rate)
            errors = count_errors(reference, heard, self.stored.language)
        distances = compare(sound, recording) if recording else None
        return AudioScores(heard, errors, distances, sound.hertz[sound.hertz > 0], self._mos(sound))

    def _mos(self, sound: TimedAudio) -> float | None:
        if not self.predictor:
            return None
        return self.predictor.score(sound.audio, sound.settings.sample_rate)

    def _similarity(self, sound: TimedAudio, clip: PreparedClip) -> float | None:
        if not self.references:
            return None
        return self.references.score(sound.audio, sound.settings.sample_rate, clip)
