"""The voice that a run starts from: random weights, and what is measured on its corpus."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastspeech.config import ModelConfig
from fastspeech.corpus import PreparedClip, PreparedCorpus
from fastspeech.model.loading import build_model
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
    for number, clips in enumerate(_clips_by_speaker(corpus).values()):
        mean = _mean_frame(corpus, model.head.targets[0], clips)
        model.speakers.frame_mean.numpy()[number] = model.head.speaker_mean(mean)
    return replace(voice, weights={name: each.numpy() for name, each in model.state_dict().items()})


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
    sample = clips[:: 1 + len(clips) // _CLIPS_FOR_MEAN]
    means = [corpus.array(name, clip).values.mean(axis=0, dtype=np.float32) for clip in sample]
    return np.mean(means, axis=0)
