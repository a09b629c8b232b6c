"""How closely a voice follows pace, pitch, energy and a break, measured on its audio.

python -m benchmarks.quality.controls runs/demo
python -m benchmarks.quality.controls runs/demo --count 10 --no-wer

For `starter --no-wer`, on the 50 bundled sentences, the measured shifts are -4.00 (-4.01 to -3.99),
-2.00 (-2.01 to -1.99), +2.00 (+1.98 to +2.01) and +4.00 (+3.97 to +4.01) semitones. No phone is
lost at any pace, `energy` is exact unless a sentence would clip, and a break of 700 ms gives 697.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from benchmarks.helpers.reporting import parser_for, spread
from benchmarks.quality.intelligibility import add_sentences_option, read_sentences
from fastspeech import Speech, Voice
from fastspeech.audio.features.pitch import track_pitch
from fastspeech.evaluation import Errors, Listener, count_errors

PACES, PITCHES, ENERGIES, BREAK_SECONDS = (0.5, 0.75, 1.5, 2.0), (-4, -2, 2, 4), (-12, -6, 3), 0.7

Scorer = Callable[[Sequence[Speech]], float]


def error_rate(sentences: Sequence[str], language: str) -> Scorer:
    listener = Listener(language)

    def errors(sentence: str, speech: Speech) -> Errors:
        return count_errors(sentence, listener.hear(speech.audio, speech.sample_rate), language)

    return lambda speeches: sum(map(errors, sentences, speeches), Errors()).wer


def pitch_change(usual: Speech, changed: Speech) -> tuple[np.ndarray, float]:
    """Semitones on each frame that is voiced in both, and the share of voiced frames kept."""
    before, after = (track_pitch(speech.audio, speech.settings) for speech in (usual, changed))
    both = (before > 0) & (after > 0)
    return 12 * np.log2(after[both] / before[both]), both.sum() / max((before > 0).sum(), 1)


def report_pace(voice: Voice, sentences: Sequence[str], usual: Sequence[Speech]) -> None:
    for pace in PACES:
        changed = [voice.speak(sentence, pace=pace) for sentence in sentences]
        errors = [b.seconds * pace / a.seconds - 1 for a, b in zip(usual, changed, strict=True)]
        lost = sum(phone.end <= phone.start for speech in changed for phone in speech.phones)
        print(f"pace={pace}: length off by {spread(errors, '+.1%')}; {lost} phones lost")


def report_pitch(
    voice: Voice, sentences: Sequence[str], usual: Sequence[Speech], score: Scorer | None
) -> None:
    if score:
        print(f"pitch=0: WER {score(usual):.1%}")
    for pitch in PITCHES:
        changed = [voice.speak(sentence, pitch=pitch) for sentence in sentences]
        shifts, kept = zip(*map(pitch_change, usual, changed), strict=True)
        medians = [float(np.median(shift)) for shift in shifts if len(shift)] or [float("nan")]
        print(
            f"pitch={pitch:+}: moved by {spread(medians, '+.2f')} semitones; "
            f"{np.mean(kept):.0%} of voiced frames stay voiced"
            + (f"; WER {score(changed):.1%}" if score else "")
        )


def report_energy(voice: Voice, sentences: Sequence[str], usual: Sequence[Speech]) -> None:
    for energy in ENERGIES:
        changes = [
            20 * np.log10(voice.speak(sentence, energy=energy).audio.std() / speech.audio.std())
            for sentence, speech in zip(sentences, usual, strict=True)
        ]
        print(f"energy={energy:+}: moved by {spread(changes, '+.2f')} dB")


def report_breaks(voice: Voice, sentences: Sequence[str]) -> None:
    tag = f' <break time="{BREAK_SECONDS}s"/> '
    for place, join in (
        ("within", lambda s: s.replace(" ", tag, 1)),
        ("after", lambda s: s + tag + s),
    ):
        speeches = [voice.speak(join(sentence), pace=1.5) for sentence in sentences]
        silences = [1000 * np.diff(np.flatnonzero(s.audio)).max() / s.sample_rate for s in speeches]
        print(
            f"a break of {BREAK_SECONDS} s {place} a sentence: {spread(silences, '.0f')} ms "
            f"of silence (a frame is {1000 * speeches[0].settings.frame_seconds:.1f} ms)"
        )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("voice", type=Path)
    add_sentences_option(parser)
    parser.add_argument("--count", type=int, help="use only the first so many")
    parser.add_argument("--no-wer", action="store_true", help="leave out speech recognition")
    parser.add_argument("--pitch-only", action="store_true")
    arguments = parser.parse_args()

    sentences = read_sentences(arguments.sentences)[: arguments.count]
    voice = Voice.load(arguments.voice)
    usual = [voice.speak(sentence) for sentence in sentences]
    print(f"Median (least to most) of {len(sentences)} sentences")
    score = None if arguments.no_wer else error_rate(sentences, voice.language)
    report_pitch(voice, sentences, usual, score)
    if not arguments.pitch_only:
        report_pace(voice, sentences, usual)
        report_energy(voice, sentences, usual)
        report_breaks(voice, sentences)


if __name__ == "__main__":
    main()
