"""Measuring one clip's features, before any alignment."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fastspeech import audio
from fastspeech.alignment.hmm import min_frames
from fastspeech.alignment.network import timbre
from fastspeech.audio import levels
from fastspeech.audio.features.envelope import frame_features
from fastspeech.audio.features.pitch import semitone_contour, track_pitch
from fastspeech.audio.hum import remove_hum
from fastspeech.audio.quality import noise_and_bandwidth
from fastspeech.common.arrays import Array
from fastspeech.corpus.cache.prepared import FEATURES, MEL, MEL_TYPE, PreparedClip, PreparedCorpus
from fastspeech.corpus.clips import Clip, Skip
from fastspeech.corpus.limits import MAX_TEXT
from fastspeech.corpus.notation import phonetic_alphabet
from fastspeech.errors import AudioError, TextError
from fastspeech.preparation.word_boundaries import UnusableGrid, word_spans
from fastspeech.text import CHARACTERS, Transcript, split_words, transcribe

_IN_PLACE_OF_PHONES = (
    "Give the words in ordinary spelling, such as the list that a .cleaned file was made from"
)


@dataclass(frozen=True)
class ExtractionOptions:
    """The settings with which every clip is measured."""

    language: str
    trim: bool
    level: bool
    grids: Mapping[str, Path] | None  # with data.alignments: each TextGrid, by its clip's id
    encoding: str | None = None  # of those that are not Unicode


@dataclass(frozen=True)
class ClipFeatures:
    """All that is measured on one clip."""

    clip: PreparedClip  # without its place in the cache, or anything that alignment finds
    transcript: Transcript
    arrays: dict[str, Array[np.ndarray]]  # by frame or sample; each is stored, and reaches a batch
    timbre: np.ndarray  # [bands]: the average spectrum of the clip's louder half
    prosody: np.ndarray  # [frames, 2]: pitch and energy
    windows: np.ndarray | None  # [words, 2]: the frames that a TextGrid gives each word


def measure_clip(
    clip: Clip, options: ExtractionOptions, settings: audio.MelSettings, filterbank: np.ndarray
) -> ClipFeatures | Skip:
    """Trim and level a clip and return its features, or a skip if it is unusable."""
    loaded = _load(clip, options.language, settings)
    if isinstance(loaded, Skip):
        return loaded
    transcript, recording = loaded
    windows, fallback = None, ""
    if options.grids is not None:
        try:
            grid = options.grids.get(clip.id)
            spans = word_spans(grid, clip, transcript.words, recording.seconds, options.encoding)
            windows = np.rint(spans / settings.frame_seconds).astype(np.int64)
        except UnusableGrid as error:
            fallback = str(error)

    samples = recording.samples
    level = levels.speech_level(samples, settings)
    sounding = levels.non_silent_frames(samples, level, settings)
    kept = range(len(samples) // settings.hop)
    if options.trim and len(sounding):
        heard = sounding if windows is None else np.append(sounding, windows)
        trimmed = levels.with_margin(int(heard.min()), int(heard.max()), len(kept), settings)
        kept = trimmed if len(trimmed) >= min_frames(transcript.phones) else kept
        samples = samples[kept.start * settings.hop : kept.stop * settings.hop]
    gain = levels.levelling_gain(samples, level) if options.level else 0.0
    samples = levels.amplify(samples, gain)

    hum_free, hum = remove_hum(samples, settings.sample_rate)
    noise, bandwidth = noise_and_bandwidth(hum_free, level + gain, settings)
    hertz = track_pitch(hum_free, settings, hum_is_out=True)
    magnitude = audio.magnitudes(samples, settings)
    measured = PreparedClip(
        id=clip.id,
        speaker=clip.speaker,
        words=transcript.words,
        seconds=len(samples) / settings.sample_rate,
        alignment_cost=0.0,
        first_frame=0,
        frames=len(kept),
        first_phone=0,
        phones=0,
        offset=kept.start * settings.frame_seconds,
        gain=gain,
        source_seconds=recording.seconds,
        loudness=level,
        clipped=recording.clipped,
        longest_silence=float(np.diff(sounding).max(initial=1) - 1) * settings.frame_seconds,
        pitch=float(np.median(hertz[hertz > 0])) if hertz.any() else None,
        digest=recording.digest,
        fallback=fallback,
        noise=noise,
        hum=float(10 * np.log10(hum.power)) - level - gain if hum else None,
        mains=hum.mains if hum else None,
        bandwidth=bandwidth,
    )
    contour = semitone_contour(hertz)
    prosody = np.stack([contour, audio.energy(magnitude)], axis=1)
    windows = None if windows is None else windows - kept.start
    mel = audio.log_mel(magnitude, filterbank)
    stored = {MEL: mel, FEATURES: frame_features(samples, hertz, contour, settings)}
    arrays = {name: Array("frame", values.astype(MEL_TYPE)) for name, values in stored.items()}
    return ClipFeatures(measured, transcript, arrays, timbre(mel), prosody, windows)


def _load(
    clip: Clip, language: str, settings: audio.MelSettings
) -> tuple[Transcript, audio.Recording] | Skip:
    """Return a clip's phones and audio, or a skip if either is unusable."""
    if len(clip.text) > MAX_TEXT:
        detail = f"{len(clip.text):,} characters, over the limit of {MAX_TEXT:,}; split the clip"
        return clip.skip("text too long for its audio", detail)
    if language != CHARACTERS and (alphabet := phonetic_alphabet(clip.text)):
        return clip.skip("text in phones", f"it is {alphabet}. {_IN_PLACE_OF_PHONES}")
    try:
        words, unspoken = split_words(clip.text, language)
        if unspoken:
            return clip.skip("unpronounceable text", f"write out or remove {unspoken[:20]!r}")
        if not words:
            return clip.skip("empty text", "the transcript has no words")
        transcript = transcribe(words, language)
        recording = audio.read_recording(clip.audio, settings.sample_rate, clip.segment)
    except TextError as error:
        return clip.skip("unpronounceable text", str(error).rstrip("."))
    except AudioError as error:
        return clip.skip(error.reason, error.detail)
    if len(recording.samples) // settings.hop < min_frames(transcript.phones):
        detail = f"{len(words)} words cannot fit in {recording.seconds:.1f} s; check the transcript"
        return clip.skip("text too long for its audio", detail)
    return transcript, recording


def clip_audio(corpus: PreparedCorpus, clip: PreparedClip) -> np.ndarray:
    """Return the `[frames * hop]` samples behind a clip's mel, trimmed and levelled alike.

    `corpus` must come from `prepare`, which knows where the recordings are.
    """
    source, settings = corpus.sources[clip.id], corpus.settings
    samples = audio.read_recording(source.audio, settings.sample_rate, source.segment).samples
    start = round(clip.offset * settings.sample_rate)
    return levels.amplify(samples[start : start + clip.frames * settings.hop], clip.gain)
