"""Each usable clip's measures, what is odd about them, and the order to listen in.

Hum is missed if it is nearly as loud as the speech, where it is taken for a held note, or in a clip
of under about half a second. A clip that sounds very unlike the others can count as a mismatch.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from fastspeech.audio.quality import MAX_CLIPPED_SHARE, MAX_HUM_DB, MAX_NOISE_DB, MIN_BANDWIDTH_HZ
from fastspeech.audit.conditions import Conditions, measure_conditions
from fastspeech.corpus import MISMATCH_LIMIT, PreparedClip, PreparedCorpus
from fastspeech.text.phones import NO_WORD

# The most severe first, each with its remedy.
FLAGS = {
    "mismatch": "The audio may not say the transcript. Correct the row, or remove it.",
    "duplicate audio": "Rows share one recording. Keep the one with the right transcript.",
    "clipping": "The recording is distorted at its peaks. Record it again, or remove it.",
    "hum": "The voice will learn the mains' hum. Mend the cable or its earth, or filter it out.",
    "noise": "The voice will learn the noise. Record in a quieter place, or nearer the microphone.",
    "narrow band": "The voice will sound muffled. Use the original, or a better microphone.",
    "unlike the rest": "Another microphone, room or filter makes the voice waver. Record it again.",
    "long silence": "The voice may learn the pause. Cut it out, or split the clip.",
    "odd rate": "Words may be missing from the transcript or from the audio.",
    "odd pitch": "This may be another speaker.",
    "odd loudness": "This may be another microphone, or mostly noise.",
    "duplicate text": "A second take does no harm, but a row copied by mistake does.",
}
_SEVERITY = {name: index for index, name in enumerate(FLAGS)}
_MAX_INNER_SILENCE = 1.5  # seconds
_MAX_END_SILENCE = 3.0  # more, since the ends are usually trimmed
# The least distance from the speaker's median that is flagged.
_ODD_COLOUR = 3.5  # dB
_ODD_DECAY = 1.7  # a factor
_ODD_RATE = 1.5  # a factor
_ODD_PITCH = 1.5  # a factor
_ODD_DECIBELS = 12.0
_ODD_DEVIATIONS = 4.0
_MIN_CLIPS_TO_COMPARE = 5
_MIN_REPEATED_WORDS = 3  # single words are repeated on purpose
_MIN_CLIPS_TO_CORRELATE = 20
_MIN_SPREAD = 0.2  # the lengths' standard deviation, as a share of their mean
_MIN_CORRELATION = 0.4


@dataclass(frozen=True)
class Flag:
    """One fault of one clip. `name` is a key of `FLAGS`."""

    name: str
    detail: str
    excess: float = 1.0  # as a multiple of its limit


@dataclass
class Finding:
    """A usable clip, with the audit's measures of it and its flags."""

    clip: PreparedClip
    sounds: int
    rate: float  # sounds a second, leaving out pauses
    end_silence: float  # seconds, at the end of the recording that has more
    flags: list[Flag] = field(default_factory=list)  # the most severe first
    conditions: Conditions | None = None


def examine(corpus: PreparedCorpus) -> list[Finding]:
    """Measure and flag each usable clip, and return the findings, the most suspect first."""
    findings = [_measure(corpus, clip) for clip in corpus.clips]
    for finding, conditions in zip(findings, measure_conditions(corpus), strict=True):
        finding.conditions = conditions
    return rank(findings)


def rank(findings: Sequence[Finding]) -> list[Finding]:
    """Flag the findings, and return them in the order of their most severe flags.

    Clips with no flag come last, the worst fit to its transcript first.
    """
    for finding in findings:
        finding.flags = list(_absolute_faults(finding))
    for finding, flag in (*_duplicates(findings), *_outliers(findings)):
        finding.flags.append(flag)

    def order(finding: Finding) -> tuple[float, ...]:
        finding.flags.sort(key=lambda flag: _SEVERITY[flag.name])
        if not finding.flags:
            return len(FLAGS), 0, -finding.clip.mismatch
        worst = finding.flags[0]
        return _SEVERITY[worst.name], -worst.excess, -finding.clip.mismatch

    return sorted(findings, key=order)


def lengths_disagree(findings: Sequence[Finding]) -> bool:
    """Return whether longer transcripts lack longer audio, as when every row is shifted by one.

    No single clip then stands out, since a mismatch is judged against the other clips.
    """
    if len(findings) < _MIN_CLIPS_TO_CORRELATE:
        return False
    lengths = np.array([(finding.sounds, finding.clip.seconds) for finding in findings])
    typical = np.median([finding.sounds / len(finding.clip.words) for finding in findings])
    varied = lengths.std(axis=0) > _MIN_SPREAD * lengths.mean(axis=0)
    sentences = lengths[:, 0].mean() > _MIN_REPEATED_WORDS * typical
    return bool(varied.all() and sentences and np.corrcoef(lengths.T)[0, 1] < _MIN_CORRELATION)


def _measure(corpus: PreparedCorpus, clip: PreparedClip) -> Finding:
    phones = corpus.measurements(clip)
    seconds = phones["duration"] * corpus.settings.frame_seconds
    sounds = np.flatnonzero(phones["word"] != NO_WORD)
    before = clip.offset + seconds[: sounds[0]].sum()
    after = clip.source_seconds - clip.offset - seconds[: sounds[-1] + 1].sum()
    rate = len(sounds) / seconds[sounds].sum()
    return Finding(clip, len(sounds), float(rate), float(max(before, after)))


def _absolute_faults(finding: Finding) -> Iterator[Flag]:
    """Yield the flags that need no comparison with other clips."""
    clip = finding.clip
    if clip.mismatch > MISMATCH_LIMIT:
        detail = f"fits its transcript {clip.mismatch:.1f} times worse than usual"
        yield Flag("mismatch", detail, clip.mismatch / MISMATCH_LIMIT)
    if clip.clipped > MAX_CLIPPED_SHARE:
        yield Flag(
            "clipping", f"{clip.clipped:.1%} of its samples", clip.clipped / MAX_CLIPPED_SHARE
        )
    if clip.hum is not None and clip.hum > MAX_HUM_DB:
        detail = f"{clip.mains} Hz, {-clip.hum:.0f} dB below the speech"
        yield Flag("hum", detail, 10 ** ((clip.hum - MAX_HUM_DB) / 20))
    if clip.noise is not None and clip.noise > MAX_NOISE_DB:
        detail = f"{-clip.noise:.0f} dB below the speech"
        yield Flag("noise", detail, 10 ** ((clip.noise - MAX_NOISE_DB) / 20))
    if clip.bandwidth and clip.bandwidth < MIN_BANDWIDTH_HZ:
        detail = f"nothing above {clip.bandwidth / 1000:.1f} kHz"
        yield Flag("narrow band", detail, MIN_BANDWIDTH_HZ / clip.bandwidth)
    if clip.longest_silence > _MAX_INNER_SILENCE:
        detail = f"{clip.longest_silence:.1f} s inside it"
        yield Flag("long silence", detail, clip.longest_silence / _MAX_INNER_SILENCE)
    elif finding.end_silence > _MAX_END_SILENCE:
        yield Flag("long silence", f"{finding.end_silence:.1f} s at one end of its file")


def _groups(
    findings: Sequence[Finding], key: Callable[[PreparedClip], Hashable]
) -> list[list[Finding]]:
    groups = defaultdict(list)
    for finding in findings:
        groups[key(finding.clip)].append(finding)
    return list(groups.values())


def _duplicates(findings: Sequence[Finding]) -> Iterator[tuple[Finding, Flag]]:
    """Flag every clip that shares its audio or text: the first is no likelier to be right."""
    worded = [finding for finding in findings if len(finding.clip.words) >= _MIN_REPEATED_WORDS]
    kinds = {
        "duplicate audio": _groups(findings, lambda clip: clip.digest),
        "duplicate text": _groups(worded, lambda c: (c.speaker, " ".join(c.words).casefold())),
    }
    for name, groups in kinds.items():
        for group in groups:
            more = f" and {len(group) - 2} more" if len(group) > 2 else ""
            for finding in group if len(group) > 1 else ():
                other = group[1] if finding is group[0] else group[0]
                yield finding, Flag(name, f'the same as "{other.clip.id}"{more}')


def _outliers(findings: Sequence[Finding]) -> Iterator[tuple[Finding, Flag]]:
    """Flag the clips that lie far from their own speaker's median."""
    for group in _groups(findings, lambda clip: clip.speaker):
        voiced = [(finding, finding.clip.pitch) for finding in group if finding.clip.pitch]
        rates = [(finding, finding.rate) for finding in group]
        levels = [(finding, finding.clip.loudness) for finding in group]
        yield from _far_from_median(
            "odd rate", "sounds a second", rates, math.log, math.log(_ODD_RATE)
        )
        yield from _far_from_median("odd pitch", "Hz", voiced, math.log, math.log(_ODD_PITCH))
        yield from _far_from_median("odd loudness", "dB", levels, float, _ODD_DECIBELS)
        yield from _odd_conditions([(f, f.conditions) for f in group if f.conditions])


def _odd_conditions(
    measured: Sequence[tuple[Finding, Conditions]],
) -> Iterator[tuple[Finding, Flag]]:
    """Flag the clips whose tone or echo is unlike that of the speaker's other clips."""
    if len(measured) < _MIN_CLIPS_TO_COMPARE:
        return
    colours = np.array([conditions.colour for _, conditions in measured])
    decays = np.log([conditions.decay for _, conditions in measured])
    tones = np.linalg.norm(colours - np.median(colours, axis=0), axis=1)
    echoes = np.median(decays) - decays
    # A distance in several dimensions is never near 0, so its spread is taken about its median.
    tone_limit = max(
        _ODD_COLOUR, np.median(tones) + _outlier_limit(abs(tones - np.median(tones)), 0)
    )
    echo_limit = _outlier_limit(abs(echoes), math.log(_ODD_DECAY))
    for (finding, _), tone, echo in zip(measured, tones.tolist(), echoes.tolist(), strict=True):
        details = []
        if tone > tone_limit:
            details.append(f"its tone is {tone:.1f} dB from its speaker's")
        if abs(echo) > echo_limit:
            details.append(f"it has {'more' if echo > 0 else 'less'} echo or noise than is usual")
        if details:
            excess = float(max(tone / tone_limit, abs(echo) / echo_limit))
            yield finding, Flag("unlike the rest", ", and ".join(details), excess)


def _outlier_limit(distances: Sequence[float] | np.ndarray, minimum: float) -> float:
    """Return the distance from the median that makes an outlier, which is at least `minimum`.

    For a normal distribution, the standard deviation is 1.48 times the median distance.
    """
    return max(minimum, _ODD_DEVIATIONS * 1.48 * float(np.median(distances)))


def _far_from_median(
    name: str,
    unit: str,
    values: Sequence[tuple[Finding, float]],
    scale: Callable[[float], float],
    minimum: float,
) -> Iterator[tuple[Finding, Flag]]:
    """Flag the values that are outliers once `scale` is applied. `minimum` is on that scale."""
    if len(values) < _MIN_CLIPS_TO_COMPARE:
        return
    centre = median(value for _, value in values)
    distances = [abs(scale(value) - scale(centre)) for _, value in values]
    limit = _outlier_limit(distances, minimum)
    for (finding, value), distance in zip(values, distances, strict=True):
        if distance > limit:
            detail = f"{value:.1f} {unit}, where its speaker has {centre:.1f}"
            yield finding, Flag(name, detail, distance / limit)
