"""Cloning: a voice file whose one speaker is measured on a recording, with no text or training."""

import logging
from dataclasses import replace

import numpy as np

from fastspeech import audio
from fastspeech.audio import MelSettings, decoding, levels
from fastspeech.audio.decoding import Source
from fastspeech.audio.denoising import reduce_noise
from fastspeech.audio.features.envelope import frame_features
from fastspeech.audio.features.pitch import semitone_contour, track_pitch
from fastspeech.audio.hum import remove_hum
from fastspeech.audio.quality import noise_and_bandwidth
from fastspeech.common.notices import notify
from fastspeech.corpus.clips import OWN_SPEAKER
from fastspeech.errors import AudioError, VoiceError
from fastspeech.model.profiles import profile_of, sound_totals, speech_mean
from fastspeech.voice import SpeakerInfo, VoiceFile
from fastspeech.voice.file import EMBEDDINGS, FRAME_MEANS, PROFILES

log = logging.getLogger(__name__)

MIN_SPEECH_SECONDS = 3.0
_MAX_READ_SECONDS = 300  # in which to find the speech
_MAX_USED_SECONDS = 60  # more would hardly change the clone
_PAUSE_SECONDS = 0.15  # kept on each side of a sound
_DIGITAL_SILENCE = 1e-5
_USUAL_NOISE_DB = -40.0  # relative to the speech
_MIN_BANDWIDTH_HZ = 4500  # a telephone has less
_MIN_DEVIATION = 0.5  # semitones
# Speech is often voiced, its pitch glides, and its level changes. Noise, tones and notes lack one.
_MIN_VOICED_SHARE = 0.25
_MIN_GLIDE_SEMITONES = 0.02  # the median step between voiced frames
_MIN_LEVEL_DEVIATION_DB = 2.0
_REMEDY = "Give a recording of one person who talks for about 15 seconds."


def clone(voice: VoiceFile, reference: str | Source) -> VoiceFile:
    """Return `voice` with the speaker of the recording `reference` in place of its own."""
    if not voice.can_clone:
        raise VoiceError(
            f"{voice.source} cannot clone, since it was not trained on many speakers with "
            "model=medium. The starter voice can: use ckpt=starter."
        )
    path, settings = decoding.as_source(reference), voice.mel
    samples = _without_long_pauses(_read(path, settings), settings)
    _require_speech(path, len(samples) / settings.sample_rate)
    # Pitch is tracked first, since what is left of lowered noise has peaks that pass for one.
    noisy = remove_hum(samples, settings.sample_rate)[0]
    hertz, samples = track_pitch(noisy, settings, hum_is_out=True), _cleaned(path, noisy, settings)
    contour, magnitude = semitone_contour(hertz), audio.magnitudes(samples, settings)
    features = frame_features(samples, hertz, contour, settings)
    totals = sound_totals(audio.log_mel(magnitude, voice.filterbank), features)
    _require_speech(path, totals[1:, 0].sum() * settings.frame_seconds)

    pitch, energy = contour[hertz > 0], audio.energy(magnitude)
    _require_a_voice(path, hertz, audio.energy(audio.magnitudes(noisy, settings)))
    stats = pitch.mean(), max(pitch.std(), _MIN_DEVIATION), energy.mean(), energy.std()
    rows = {
        EMBEDDINGS: np.zeros(voice.model.width),
        FRAME_MEANS: speech_mean(totals)[: voice.weights[FRAME_MEANS].shape[1]],
        PROFILES: profile_of(totals),
    }
    return replace(
        voice,
        speakers=(SpeakerInfo(OWN_SPEAKER, *map(float, stats)),),
        weights={**voice.weights, **{k: row[None].astype(np.float32) for k, row in rows.items()}},
        info=voice.info.derived(),
    )


def _read(path: Source, settings: MelSettings) -> np.ndarray:
    """Return the start of a recording, at the level of the training clips."""
    blocks, wanted = [], _MAX_READ_SECONDS * settings.sample_rate
    try:
        for block in decoding.blocks(path, settings.sample_rate):
            blocks.append(block[:wanted])
            if (wanted := wanted - len(block)) <= 0:
                break
    except AudioError as error:
        raise AudioError(f"Cannot use {path} as a reference", error.detail) from error
    samples = np.concatenate([np.zeros(0, np.float32), *blocks])
    _require_speech(path, len(samples) / settings.sample_rate if samples.any() else 0)
    samples -= samples.mean()
    return levels.amplify(samples, levels.TARGET_DB - levels.speech_level(samples, settings))


def _without_long_pauses(samples: np.ndarray, settings: MelSettings) -> np.ndarray:
    """Return the first minute of sound. The aligner's network expects speech in half of it."""
    sounding = levels.non_silent_frames(samples, levels.TARGET_DB, settings)
    if not len(sounding):
        return samples
    frames = samples[: len(samples) // settings.hop * settings.hop].reshape(-1, settings.hop)
    reach = round(_PAUSE_SECONDS / settings.frame_seconds)
    kept = np.unique((sounding[:, None] + np.arange(-reach, reach + 1)).clip(0, len(frames) - 1))
    kept = kept[frames[kept].std(axis=1) > _DIGITAL_SILENCE]  # which no room has
    if len(kept) > (most := round(_MAX_USED_SECONDS / settings.frame_seconds)):
        log.info(f"Cloning from the first {_MAX_USED_SECONDS} seconds of speech.")
    return frames[kept[:most]].ravel()


def _cleaned(path: Source, samples: np.ndarray, settings: MelSettings) -> np.ndarray:
    """Remove noise beyond that of the training clips, which would pass for the voice."""
    noise, bandwidth = noise_and_bandwidth(samples, levels.TARGET_DB, settings)
    if bandwidth < _MIN_BANDWIDTH_HZ:
        message = f"{path} has no sound above {bandwidth:.0f} Hz, so its clone will be muffled."
        notify(log, "muffled recording", message)
    if noise <= _USUAL_NOISE_DB:
        return samples
    log.info(f"Reducing the noise in {path}, which is {-noise:.0f} dB below its speech.")
    return reduce_noise(samples, noise - _USUAL_NOISE_DB, settings)


def _require_speech(path: Source, seconds: float) -> None:
    if seconds < MIN_SPEECH_SECONDS:
        raise VoiceError(
            f"{path} has {np.floor(10 * seconds) / 10:.1f} seconds of speech, and cloning needs "
            f"{MIN_SPEECH_SECONDS:g}. {_REMEDY}"
        )


def _require_a_voice(path: Source, hertz: np.ndarray, energy: np.ndarray) -> None:
    voiced = hertz[hertz > 0]
    if (
        len(voiced) < _MIN_VOICED_SHARE * len(hertz)
        or np.median(np.abs(np.diff(12 * np.log2(voiced)))) < _MIN_GLIDE_SEMITONES
        or energy.std() < _MIN_LEVEL_DEVIATION_DB
    ):
        raise VoiceError(f"{path} sounds like noise, music or a whisper, not a voice. {_REMEDY}")
