"""The contents of scores.json, which the report also shows."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from statistics import fmean
from typing import Any

import numpy as np

from fastspeech.evaluation.distances import Distances
from fastspeech.evaluation.error_rates import Errors
from fastspeech.evaluation.scoring import AudioScores, PromptScores

SCORES_VERSION = 1
# Each measure's name, and how it is written.
MEASURES = {
    "mos": ("Predicted opinion score", "{:.2f}"),
    "vocoded_mos": ("The same, vocoded", "{:.2f}"),
    "wer": ("Word error rate", "{:.1%}"),
    "cer": ("Character error rate", "{:.1%}"),
    "mcd_db": ("Mel-cepstral distortion", "{:.2f} dB"),
    "pitch_error_semitones": ("Pitch error", "{:.2f} semitones"),
    "duration_error_ms": ("Duration error", "{:.1f} ms"),
    "median_pitch_hz": ("Median pitch", "{:.1f} Hz"),
}


@dataclass(frozen=True)
class EvaluationSetup:
    """What was scored, and with what."""

    ckpt: str
    language: str
    recogniser: str | None
    vocoder: str
    source: str  # the corpus or the file of sentences
    selection: str  # in words: which part of it, and whether the voice may have trained on that


def describe(
    setup: EvaluationSetup, results: Sequence[PromptScores], skipped: Mapping[str, str]
) -> dict[str, Any]:
    """Return the contents of `scores.json`."""
    speakers = sorted({result.prompt.speaker for result in results})
    held_out = [result for result in results if result.prompt.trained_on is False]
    return {
        "version": SCORES_VERSION,
        **asdict(setup),
        **_group(results),
        "held_out": _group(held_out) if held_out else None,
        "speakers": {
            name: _group([result for result in results if result.prompt.speaker == name])
            for name in speakers
        },
        "sentences": [_sentence(result) for result in results],
        "skipped": [{"id": name, "reason": reason} for name, reason in skipped.items()],
    }


def written(key: str, value: float | None) -> str:
    """Format one measure with its unit."""
    return "none" if value is None else MEASURES[key][1].format(value)


def as_table(scores: Mapping[str, Any]) -> str:
    """Format the overall measures in the result of `describe` for a terminal."""
    columns = {"Voice": scores["voice"], "Recordings": scores["recordings"]}
    columns = {name: column for name, column in columns.items() if column}
    rows = [("", list(columns))] + [
        (name, [written(key, column[key]) for column in columns.values()])
        for key, (name, _) in MEASURES.items()
        if any(column[key] is not None for column in columns.values())
    ]
    return "\n".join(f"{name:24}" + "".join(f"{c:>21}" for c in cells) for name, cells in rows)


def _group(results: Sequence[PromptScores]) -> dict[str, Any]:
    vocoded = [result.vocoded for result in results if result.vocoded]
    return {
        "count": len(results),
        "voice": _measures([result.voice for result in results]),
        "recordings": _measures(vocoded) if vocoded else None,
    }


def _sentence(result: PromptScores) -> dict[str, Any]:
    def own(scored: AudioScores | None) -> dict[str, Any] | None:
        return {"heard": scored.heard, **_measures([scored])} if scored else None

    about = {key: getattr(result.prompt, key) for key in ("id", "text", "speaker", "trained_on")}
    return {**about, "voice": own(result.voice), "recordings": own(result.vocoded)}


def _measures(scored_audio: Sequence[AudioScores]) -> dict[str, float | None]:
    """Pool the error rates and the pitch, and average each other measure."""
    found: dict[str, float | None] = dict.fromkeys([*MEASURES, *asdict(Errors())])
    if errors := [scored.errors for scored in scored_audio if scored.errors]:
        total = sum(errors, Errors())
        found |= {"wer": total.wer, "cer": total.cer, **asdict(total)}
    for name in (field.name for field in fields(Distances)):
        values = [getattr(scored.distances, name) for scored in scored_audio if scored.distances]
        if known := [value for value in values if value is not None]:
            found[name] = round(fmean(known), 3)
    for name in ("mos", "vocoded_mos"):
        if known := [
            value for scored in scored_audio if (value := getattr(scored, name)) is not None
        ]:
            found[name] = round(fmean(known), 3)
    if len(pitches := np.concatenate([scored.pitches for scored in scored_audio])):
        found["median_pitch_hz"] = round(float(np.median(pitches)), 1)
    return found
