"""Writing an audit's two files: clips.jsonl and report.html."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fastspeech.audit.findings import Finding, examine, lengths_disagree
from fastspeech.audit.report import render
from fastspeech.common import files, ownership
from fastspeech.corpus import PreparedCorpus
from fastspeech.pages import REPORT_NAME, write_text
from fastspeech.pages.templates import json_line

log = logging.getLogger(__name__)

AUDIT_VERSION = 2
CLIPS_NAME = "clips.jsonl"


@dataclass(frozen=True)
class AuditRow:
    """A line of clips.jsonl. A skipped row has no measures. Version 1 lacked the last three."""

    id: str
    speaker: str
    text: str
    source: str | None  # the metadata file, in a corpus with several
    line: int | None
    status: str
    reason: str | None = None
    detail: str | None = None
    flags: tuple[str, ...] = ()
    rank: int | None = None  # 1 for the most suspect clip
    audio: str | None = None
    seconds: float | None = None  # before trimming
    kept_seconds: float | None = None  # after trimming
    mismatch: float | None = None  # the score behind that flag; about 1 is usual
    rate: float | None = None  # phones a second, leaving out pauses
    pitch: float | None = None  # the median in hertz; None if nothing is voiced
    loudness: float | None = None  # of the speech as recorded, in dBFS
    clipped: float | None = None  # a share of the samples
    longest_silence: float | None = None  # seconds
    noise: float | None = None  # dB relative to the speech
    hum: float | None = None  # likewise, if there is any; below about -38 it may be chance
    bandwidth: float | None = None  # hertz
    version: int = AUDIT_VERSION


def write_audit(corpus: PreparedCorpus, folder: str | Path, title: str) -> None:
    """Audit `corpus`, write clips.jsonl and report.html in `folder`, and log the flags.

    `corpus` must come from `prepare`, which knows its rows and where their recordings are.
    """
    findings, folder = examine(corpus), files.as_path(folder)
    rows = sorted(
        _rows(corpus, findings), key=lambda row: (row.source or "", row.line or 0, row.id)
    )
    ownership.require_replaceable([folder / CLIPS_NAME, folder / REPORT_NAME])
    page = render(corpus, findings, title)
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / CLIPS_NAME, (json_line(vars(row)) for row in rows))
    write_text(folder / REPORT_NAME, [page])

    counts = Counter(flag.name for finding in findings for flag in finding.flags)
    flags = ", ".join(f"{name}: {count}" for name, count in counts.items())
    log.info(f"Flagged: {flags}." if flags else "No clip is flagged.")
    if lengths_disagree(findings):
        log.warning("Longer transcripts do not have longer audio. Most rows may be mixed up.")
    log.info(f"Wrote {folder / REPORT_NAME} and {folder / CLIPS_NAME}.")


def _rows(corpus: PreparedCorpus, findings: Sequence[Finding]) -> Iterator[AuditRow]:
    for skip in corpus.skips:
        place = skip.source or None, skip.line or None
        yield AuditRow(
            skip.id, skip.speaker, skip.text, *place, "skipped", skip.reason, skip.detail
        )
    for rank, finding in enumerate(findings, start=1):
        clip, source = finding.clip, corpus.sources[finding.clip.id]
        yield AuditRow(
            id=clip.id,
            speaker=clip.speaker,
            text=source.text,
            source=source.source or None,
            line=source.line or None,
            status="ok",
            detail="; ".join(f"{flag.name}: {flag.detail}" for flag in finding.flags) or None,
            flags=tuple(flag.name for flag in finding.flags),
            rank=rank,
            audio=str(source.audio),
            seconds=round(clip.source_seconds, 3),
            kept_seconds=round(clip.seconds, 3),
            mismatch=round(clip.mismatch, 3),
            rate=round(finding.rate, 2),
            pitch=clip.pitch and round(clip.pitch, 1),
            loudness=round(clip.loudness, 1),
            clipped=round(clip.clipped, 5),
            longest_silence=round(clip.longest_silence, 2),
            noise=clip.noise and round(clip.noise, 1),
            hum=clip.hum and round(clip.hum, 1),
            bandwidth=clip.bandwidth,
        )
