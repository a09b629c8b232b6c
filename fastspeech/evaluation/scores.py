"""The contents of scores.json, which the report also shows."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from statistics import fmean
from typing import Any

import numpy as np

from fastspeech.evaluation.distances import Distances
from fastspeech.evaluation.error_rates import Errors
from fastspeech.evaluation.pitch import pitch_range
from fastspeech.evaluation.scoring import AudioScores, PromptScores

SCORES_VERSION = 1
# Each measure's name, and how it is written.
MEASURES = {
    "mos": ("Predicted opinion score", "{:.2f}"),
    "vocoded_mos": ("The same, vocoded", "{:.2f}"),
    "similarity": ("Speaker similarity", "{:.3f}"),
    "vocoded_similarity": ("The same, vocoded", "{:.3f}"),
    "pitch_range": ("Pitch range", "{:.0%}"),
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
    return {"count": len(results), **_columns(results)}


def _sentence(result: PromptScores) -> dict[str, Any]:
    about = {key: getattr(result.prompt, key) for key in ("id", "text", "speaker", "trained_on")}
    columns = _columns([result])
    for name, scored in (("voice", result.voice), ("recordings", result.vocoded)):
        if scored:
            columns[name] = {"heard": scored.heard, **columns[name]}
    return about | columns


def _columns(results: Sequence[PromptScores]) -> dict[str, Any]:
    """Return the measures of the voice, and of the recordings if there are any."""
    voice = _measures([result.voice for result in results])
    vocoded = [result.vocoded for result in results if result.vocoded]
    if not vocoded:
        return {"voice": voice, "recordings": None}
    recordings = _measures(vocoded)
    ours = [result.voice.pitches for result in results if result.recorded_pitches is not None]
    theirs = [result.recorded_pitches for result in results if result.recorded_pitches is not None]
    if (share := pitch_range(ours, theirs)) is not None:
        voice["pitch_range"], recordings["pitch_range"] = round(share, 3), 1.0
    return {"voice": voice, "recordings": recordings}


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
    for name in ("mos", "vocoded_mos", "similarity", "vocoded_similarity"):
        if known := [
            value for scored in scored_audio if (value := getattr(scored, name)) is not None
        ]:
            found[name] = round(fmean(known), 3)
    if len(pitches := np.concatenate([scored.pitches for scored in scored_audio])):
        found["median_pitch_hz"] = round(float(np.median(pitches)), 1)
    return found
