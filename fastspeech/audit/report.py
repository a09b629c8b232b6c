"""The audit's HTML page. Each list in it has a limit, and says how much it leaves out."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from fastspeech.audit import coverage
from fastspeech.audit.findings import FLAGS, Finding, lengths_disagree
from fastspeech.audit.histograms import Histogram
from fastspeech.corpus import PreparedCorpus, Skip
from fastspeech.errors import AudioError
from fastspeech.pages import audio_url, fill_template, spectrogram_url
from fastspeech.preparation import clip_audio
from fastspeech.text import Timing

_LIMITS = {"speakers": 30, "sounds": 100, "skips": 20, "listed": 200}
# Clips with a player: the most suspect, a few of each flag so that one fault cannot hide the
# others, and in a clean corpus those that fit worst.
_TOP_CARDS = 20
_CARDS_PER_FLAG = 2
_MIN_CARDS = 8


@dataclass(frozen=True)
class _SpeakerTotals:
    name: str
    clips: int
    seconds: float
    flagged: int
    pitch: float | None


@dataclass(frozen=True)
class _Card:
    """A suspect clip as the page shows it, with data URLs of its picture and audio."""

    rank: int
    finding: Finding
    words: list[Timing]
    picture: str
    audio: str  # empty if the file can no longer be read


def render(corpus: PreparedCorpus, findings: Sequence[Finding], title: str) -> str:
    """Return the page's HTML. `findings` come from `examine`."""
    skips: dict[str, list[Skip]] = defaultdict(list)
    for skip in sorted(corpus.skips, key=lambda skip: (skip.source, skip.line)):
        skips[skip.reason].append(skip)
    flagged = [(rank, finding) for rank, finding in enumerate(findings, start=1) if finding.flags]
    shown = _choose_cards(findings)
    return fill_template(
        Path(__file__).with_name("report.html"),
        title=title,
        corpus=corpus,
        limits=_LIMITS,
        remedies=FLAGS,
        shifted=lengths_disagree(findings),
        flagged=len(flagged),
        flag_counts=Counter(flag.name for _, finding in flagged for flag in finding.flags),
        cards=[_card(corpus, index + 1, findings[index]) for index in sorted(shown)],
        others=[(rank, finding) for rank, finding in flagged if rank - 1 not in shown],
        skips=sorted(skips.items(), key=lambda item: -len(item[1])),
        speakers=_speakers(findings),
        histograms=_histograms(findings),
        sounds=coverage.scarce_phones(corpus) if findings else [],
        rare=coverage.RARE,
        searched_for=coverage.describe_search(corpus.language),
    )


def _choose_cards(findings: Sequence[Finding]) -> set[int]:
    """Return the indices of the findings that get a picture and a player."""
    shown = set(range(min(_MIN_CARDS, len(findings))))
    seen: Counter[str] = Counter()
    for index, finding in enumerate(findings):
        names = [flag.name for flag in finding.flags]
        if any(index < _TOP_CARDS or seen[name] < _CARDS_PER_FLAG for name in names):
            shown.add(index)
            seen.update(names)
    return shown


def _card(corpus: PreparedCorpus, rank: int, finding: Finding) -> _Card:
    clip, settings = finding.clip, corpus.settings
    words, _ = corpus.timings(clip)
    try:
        audio = audio_url(clip_audio(corpus, clip), settings.sample_rate)
    except AudioError:
        audio = ""
    return _Card(rank, finding, words, spectrogram_url(corpus.mel(clip)), audio)


def _speakers(findings: Sequence[Finding]) -> list[_SpeakerTotals]:
    """Return each speaker's totals, the speaker with the most audio first."""
    by_name = defaultdict(list)
    for finding in findings:
        by_name[finding.clip.speaker].append(finding)
    speakers = []
    for name, group in by_name.items():
        pitches = [finding.clip.pitch for finding in group if finding.clip.pitch]
        seconds, flagged = sum(f.clip.seconds for f in group), sum(bool(f.flags) for f in group)
        pitch = median(pitches) if pitches else None
        speakers.append(_SpeakerTotals(name, len(group), seconds, flagged, pitch))
    return sorted(speakers, key=lambda speaker: -speaker.seconds)


def _histograms(findings: Sequence[Finding]) -> list[Histogram]:
    clips = [finding.clip for finding in findings]
    measures = [
        ("Length", "seconds, as trained on", [clip.seconds for clip in clips]),
        ("Speaking rate", "sounds a second, without pauses", [f.rate for f in findings]),
        ("Pitch", "Hz, each clip's median", [clip.pitch for clip in clips if clip.pitch]),
        ("Loudness", "dB of full scale, as recorded", [clip.loudness for clip in clips]),
    ]
    return [Histogram.of(title, unit, values) for title, unit, values in measures if values]
