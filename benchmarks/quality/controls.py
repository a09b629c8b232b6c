"""How closely a voice follows pace, pitch, energy and a break, measured on its audio.

python -m benchmarks.quality.controls runs/demo
python -m benchmarks.quality.controls starter --count 10 --no-wer

Each sentence is spoken with one control changed, and compared with its unchanged reading.
"""

from collections.abc import Callable, Sequence

import numpy as np

from benchmarks.helpers.reporting import median_and_range, parser_for
from benchmarks.helpers.speech import ErrorCounter, add_voice_arguments, read_sentences
from fastspeech import Speech, Voice
from fastspeech.audio.features.pitch import track_pitch

PACES = (0.5, 0.75, 1.5, 2.0)
PITCHES = (-4, -2, 2, 4)
ENERGIES = (-12, -6, 3)
BREAK_SECONDS = 0.7

Scorer = Callable[[Sequence[Speech]], float]


def word_error_scorer(sentences: Sequence[str], language: str) -> Scorer:
    counter = ErrorCounter(language)
    return lambda spoken: counter.count(sentences, [(s.audio, s.sample_rate) for s in spoken]).wer


def pitch_change(baseline: Speech, changed: Speech) -> tuple[np.ndarray, float]:
    """Return the shift in semitones of each frame voiced in both, and the share still voiced."""
    before, after = (track_pitch(speech.audio, speech.settings) for speech in (baseline, changed))
    both = (before > 0) & (after > 0)
    return 12 * np.log2(after[both] / before[both]), both.sum() / max((before > 0).sum(), 1)


def report_pace(voice: Voice, sentences: Sequence[str], baseline: Sequence[Speech]) -> None:
    for pace in PACES:
        changed = [voice.speak(sentence, pace=pace) for sentence in sentences]
        errors = [b.seconds * pace / a.seconds - 1 for a, b in zip(baseline, changed, strict=True)]
        lost = sum(phone.end <= phone.start for speech in changed for phone in speech.phones)
        print(f"pace={pace}: length off by {median_and_range(errors, '+.1%')}; {lost} phones lost")


def report_pitch(
    voice: Voice, sentences: Sequence[str], baseline: Sequence[Speech], score: Scorer | None
) -> None:
    if score:
        print(f"pitch=0: WER {score(baseline):.1%}")
    for pitch in PITCHES:
        changed = [voice.speak(sentence, pitch=pitch) for sentence in sentences]
        shifts, kept = zip(*map(pitch_change, baseline, changed), strict=True)
        medians = [float(np.median(shift)) for shift in shifts if len(shift)] or [float("nan")]
        print(
            f"pitch={pitch:+}: moved by {median_and_range(medians, '+.2f')} semitones; "
            f"{np.mean(kept):.0%} of voiced frames stay voiced"
            + (f"; WER {score(changed):.1%}" if score else "")
        )


def report_energy(voice: Voice, sentences: Sequence[str], baseline: Sequence[Speech]) -> None:
    for energy in ENERGIES:
        changes = [
            20 * np.log10(voice.speak(sentence, energy=energy).audio.std() / speech.audio.std())
            for sentence, speech in zip(sentences, baseline, strict=True)
        ]
        print(f"energy={energy:+}: moved by {median_and_range(changes, '+.2f')} dB")


def report_breaks(voice: Voice, sentences: Sequence[str]) -> None:
    tag = f' <break time="{BREAK_SECONDS}s"/> '
    for place, join in (
        ("within", lambda s: s.replace(" ", tag, 1)),
        ("after", lambda s: s + tag + s),
    ):
        speeches = [voice.speak(join(sentence), pace=1.5) for sentence in sentences]
        silences = [1000 * np.diff(np.flatnonzero(s.audio)).max() / s.sample_rate for s in speeches]
        print(
            f"a break of {BREAK_SECONDS} s {place} a sentence: "
            f"{median_and_range(silences, '.0f')} ms of silence "
            f"(a frame is {1000 * speeches[0].settings.frame_seconds:.1f} ms)"
        )


def main() -> None:
    parser = parser_for(__doc__)
    add_voice_arguments(parser)
    parser.add_argument("--count", type=int, help="use only this many sentences")
    parser.add_argument("--no-wer", action="store_true", help="leave out speech recognition")
    parser.add_argument("--pitch-only", action="store_true")
    arguments = parser.parse_args()

    sentences = read_sentences(arguments.sentences)[: arguments.count]
    voice = Voice.load(arguments.voice)
    baseline = [voice.speak(sentence) for sentence in sentences]
    print(f"Median (range) of {len(sentences)} sentences")
    score = None if arguments.no_wer else word_error_scorer(sentences, voice.language)
    report_pitch(voice, sentences, baseline, score)
    if not arguments.pitch_only:
        report_pace(voice, sentences, baseline)
        report_energy(voice, sentences, baseline)
        report_breaks(voice, sentences)


if __name__ == "__main__":
    main()
