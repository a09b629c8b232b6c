"""The first examples of each sound, from eSpeak NG's speech, so that no model is downloaded."""

import zlib
from collections.abc import Iterable
from concurrent.futures import Executor

import numpy as np
import soxr

from fastspeech.alignment.aligner import Aligner, TranscribedMel
from fastspeech.alignment.hmm import min_frames, number_models, uniform_state_labels
from fastspeech.errors import TextError
from fastspeech.segmentation import espeak_synth
from fastspeech.segmentation.features import (
    MEL_SETTINGS,
    LabelledFrames,
    frame_features,
    normalise,
    spectra,
    timbre,
)
from fastspeech.segmentation.script import Script
from fastspeech.text import CHARACTERS, Phone
from fastspeech.text.phones import PAUSE, START

_ENOUGH_PHONES = 2000  # about three minutes
_MAX_WORDS = 50  # words at a time
_PHONETIC_LANGUAGE = "id"  # a language that says each Latin letter in its most usual way
_MARGIN = 2400  # samples of silence at each end
_NOISE = 3e-4


def synthetic_examples(script: Script, texts: Iterable[range], pool: Executor) -> LabelledFrames:
    """Synthesise some sentences of `texts`, align them, and return their labelled frames."""
    chosen, language = _choose_sentences(script, texts), script.language
    spoken = [" ".join(script.spoken[words.start : words.stop]).lower() for words in chosen]
    if language == CHARACTERS:
        from anyascii import anyascii

        spoken, language = list(map(anyascii, spoken)), _PHONETIC_LANGUAGE
    sounds, rate = espeak_synth.say(spoken, language)
    said = [_utterance(script, *pair, rate) for pair in zip(chosen, sounds, strict=True)]
    said = [utterance for utterance in said if len(utterance.mel) > min_frames(utterance.phones)]
    if not said:
        raise TextError(f"eSpeak NG cannot say the script in {language}. Check data.language.")
    aligner = Aligner(script.symbols, script.language, said, pool)
    examples, models = [], number_models(list(script.symbols))
    for utterance, found in zip(said, pool.map(aligner.align, said), strict=True):
        labels = uniform_state_labels(found.phones, found.durations, models)
        examples.append(LabelledFrames(frame_features(utterance.mel), labels))
    return LabelledFrames.join(examples)


def _choose_sentences(script: Script, texts: Iterable[range]) -> list[range]:
    """Return sentences from all over the texts, and any with a new sound.

    They are ordered by a hash, so that an edit of the text changes few of them.
    """
    sentences = [words[:_MAX_WORDS] for text in texts for words in script.sentences(text)]
    chosen, phones, heard = [], 0, set[int]()
    for words in sorted(sentences, key=lambda words: zlib.crc32(script.text(words).encode())):
        sounds = script.sounds_of(words).tolist()
        if phones < _ENOUGH_PHONES or not heard.issuperset(sounds):
            chosen.append(words)
            phones += len(sounds)
            heard.update(sounds)
    return chosen * (espeak_synth.VOICES if phones < _ENOUGH_PHONES / espeak_synth.VOICES else 1)


def _utterance(script: Script, words: range, samples: np.ndarray, rate: int) -> TranscribedMel:
    samples = np.pad(soxr.resample(samples, rate, MEL_SETTINGS.sample_rate), _MARGIN)
    samples += np.random.default_rng(0).normal(0, _NOISE, len(samples))
    mel = np.concatenate(list(spectra([samples])))
    symbols = list(script.symbols)
    phones = [
        Phone(symbols[sound], word=word - words.start)
        for word in words
        for sound in script.sounds_of(range(word, word + 1))
    ]
    return TranscribedMel(normalise(mel, timbre(mel)), (Phone(START), *phones, Phone(PAUSE)))
