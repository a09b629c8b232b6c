"""Writing `scores.json` and `report.html`. Each list on the page says what lies past its limit."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from rapidfuzz.distance import Levenshtein

from fastspeech.evaluation.distances import TimedAudio
from fastspeech.evaluation.normalizer import words
from fastspeech.evaluation.scores import MEASURES, EvaluationSetup, describe, written
from fastspeech.evaluation.scoring import RECORDING, VOCODED, VOICE, PromptScores
from fastspeech.pages import REPORT_NAME, audio_url, fill_template, spectrogram_url, write_text

SCORES_NAME = "scores.json"
LIMITS = {"bytes": 20_000_000, "seconds": 60, "words": 300, "listed": 200, "speakers": 30}
_OF_THE_ORIGINAL = "mos", "similarity", "pitch_range"  # the recordings' other scores are vocoded


@dataclass(frozen=True)
class _Panel:
    caption: str
    seconds: float
    picture: str
    audio: str
    heard: list[tuple[str, str]] | None  # from `marked`
    measures: Mapping[str, Any]


def write_scores(
    folder: Path,
    setup: EvaluationSetup,
    results: Sequence[PromptScores],
    skipped: Mapping[str, str],
) -> dict[str, Any]:
    """Write both files from the `results`, worst first. Return what `scores.json` holds."""
    scores = describe(setup, results, skipped)
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / SCORES_NAME, [json.dumps(scores, ensure_ascii=False, indent=1), "\n"])
    write_text(folder / REPORT_NAME, [_render(scores, results)])
    return scores


def _render(scores: Mapping[str, Any], results: Sequence[PromptScores]) -> str:
    return fill_template(
        Path(__file__).with_name("scores.html"),
        scores=scores,
        cards=list(_cards(results, scores)),
        measures={key: name for key, (name, _) in MEASURES.items()},
        written=written,
        limits=LIMITS,
    )


def _cards(results: Sequence[PromptScores], scores: Mapping[str, Any]) -> Iterator[list[_Panel]]:
    size = 0
    shown = takewhile(lambda result: result.sounds, results)
    for result, sentence in zip(shown, scores["sentences"], strict=False):
        panels = []
        for caption, measures in _by_caption(sentence).items():
            heard = marked(result.reference, measures.get("heard"), scores["language"])
            panels.append(_panel(caption, result.sounds[caption], heard, measures))
        size += sum(len(panel.picture) + len(panel.audio) for panel in panels)
        if size > LIMITS["bytes"]:
            return
        yield panels


def _by_caption(sentence: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    """Return a sentence's scores by the sound that each was measured on, in the page's order."""
    if not (both := sentence["recordings"]):
        return {VOICE: sentence["voice"]}
    original = {key: both[key] for key in _OF_THE_ORIGINAL}
    vocoded = both | {key: both.get(f"vocoded_{key}") for key in _OF_THE_ORIGINAL}
    vocoded = {key: value for key, value in vocoded.items() if not key.startswith("vocoded_")}
    return {VOICE: sentence["voice"], RECORDING: original, VOCODED: vocoded}


def _panel(
    caption: str,
    sound: TimedAudio,
    heard: list[tuple[str, str]] | None,
    measures: Mapping[str, Any],
) -> _Panel:
    rate, most = sound.settings.sample_rate, LIMITS["seconds"]
    picture = spectrogram_url(sound.mel[: most * rate // sound.settings.hop])
    audio = audio_url(sound.audio[: most * rate], rate)
    return _Panel(caption, len(sound.audio) / rate, picture, audio, heard, measures)


def marked(text: str, heard: str | None, language: str) -> list[tuple[str, str]] | None:
    """Mark each word as "right", "missed" (only in the text) or "added" (only heard)."""
    if heard is None:
        return None
    meant, found, marks = words(text, language), words(heard, language), []
    for edit in Levenshtein.opcodes(meant, found):
        right = edit.tag == "equal"
        marks += [("right" if right else "missed", w) for w in meant[edit.src_start : edit.src_end]]
        marks += [("added", w) for w in found[edit.dest_start : edit.dest_end] if not right]
    return marks
