"""The voice that a run starts from: random weights, and what is measured on its corpus."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastspeech.config import ModelConfig
from fastspeech.corpus import PreparedClip, PreparedCorpus
from fastspeech.corpus.cache.prepared import FEATURES
from fastspeech.model.loading import build_model
from fastspeech.model.profiles import profile_of, sound_totals, usual_profile
from fastspeech.text.phones import NO_WORD
from fastspeech.voice import SpeakerInfo, VoiceFile

_CLIPS_FOR_MEAN = 200
_MIN_DEVIATION = 0.1


def new_voice(corpus: PreparedCorpus, config: ModelConfig) -> VoiceFile:
    """Return an untrained voice with this corpus's symbols, speakers and mean frames."""
    used = set[int]()
    for clip in corpus.clips:
        used.update(corpus.measurements(clip)["symbol"].tolist())
    symbols = tuple(corpus.symbols[index] for index in sorted(used))
    speakers = measure_speakers(corpus)
    about = corpus.settings, corpus.language, symbols, speakers, corpus.filterbank
    voice = VoiceFile(config, *about, weights={})

    model = build_model(voice)
    table, profiles = model.speakers, []
    for number, clips in enumerate(_clips_by_speaker(corpus).values()):
        sample = clips[:: 1 + len(clips) // _CLIPS_FOR_MEAN]
        mean = _mean_frame(corpus, model.head.targets[0], sample)
        table.frame_mean.numpy()[number] = model.head.speaker_mean(mean)
        if config.profiles:
            profiles.append(
                profile_of(np.sum([totals_of(corpus, clip) for clip in sample], axis=0))
            )
    if table.profile is not None and (reader := model.profile_reader):
        table.profile.numpy()[:] = profiles
        reader.usual.numpy()[:] = usual_profile(np.stack(profiles))
    return replace(voice, weights={name: each.numpy() for name, each in model.state_dict().items()})


def totals_of(corpus: PreparedCorpus, clip: PreparedClip) -> np.ndarray:
    """Return the `sound_totals` of a prepared clip."""
    return sound_totals(corpus.mel(clip), corpus.array(FEATURES, clip).values)


def measure_speakers(corpus: PreparedCorpus) -> tuple[SpeakerInfo, ...]:
    """Return each speaker's name, pitch and energy, in the order of their names."""
    speakers = []
    for name, clips in _clips_by_speaker(corpus).items():
        phones = np.concatenate([corpus.measurements(clip) for clip in clips])
        pitch, energy = (_mean_and_deviation(phones[key]) for key in ("pitch", "energy"))
        speakers.append(SpeakerInfo(name, *pitch, *energy))
    return tuple(speakers)


def _clips_by_speaker(corpus: PreparedCorpus) -> dict[str, list[PreparedClip]]:
    clips = defaultdict(list)
    for clip in corpus.clips:
        clips[clip.speaker].append(clip)
    return dict(sorted(clips.items()))


def _mean_and_deviation(values: np.ndarray) -> tuple[float, float]:
    known = values[np.isfinite(values)].astype(np.float64)
    if not len(known):
        return 0.0, 1.0
    return float(known.mean()), max(float(known.std()), _MIN_DEVIATION)


def _mean_frame(corpus: PreparedCorpus, name: str, clips: Sequence[PreparedClip]) -> np.ndarray:
    """Return the mean of the frames of speech alone, since the share of pauses differs."""
    total, count = 0.0, 0
    for clip in clips:
        phones = corpus.measurements(clip)
        speech = corpus.array(name, clip).values[
            (phones["word"] != NO_WORD).repeat(phones["duration"])
        ]
        total, count = total + speech.sum(axis=0, dtype=np.float32), count + len(speech)
    return np.asarray(total) / count
