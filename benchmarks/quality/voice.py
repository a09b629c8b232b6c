"""A voice's predicted opinion score and error rates, beside those of its variants and of Piper.

pip install ".[asr,mos,demo-corpus]"
python -m benchmarks.quality.voice runs/mine --show
python -m benchmarks.quality.voice starter --parts own exported --all-speakers

Each part speaks the same sentences on the CPU, and is scored with the models that `evaluate` uses:

    own          the voice itself
    exported     the voice exported with format=piper, and run by piper-tts
    griffin_lim  the voice's mel through Griffin-Lim
    shifts       the voice four semitones lower and higher
    piper        Piper's own en_US-ljspeech-medium

For a Dutch voice, give --sentences benchmarks/data/dutch_sentences.txt. To choose settings, use
benchmarks/data/sentences_tuning.txt, so that the bundled sentences stay unseen.
"""

from collections.abc import Collection, Iterator
from pathlib import Path
from statistics import fmean, stdev

from benchmarks.helpers import speech
from benchmarks.helpers.reporting import parser_for, print_header, print_row
from fastspeech import Voice
from fastspeech.evaluation.mos import MosPredictor

_PARTS = ("own", "exported", "griffin_lim", "shifts", "piper")


def _synthesizers(
    path: Path, voice: Voice, parts: Collection[str], all_speakers: bool
) -> Iterator[tuple[str, speech.Synthesizer]]:
    exported = speech.export_to_piper(path) if "exported" in parts else None
    for index, name in enumerate(voice.speakers if all_speakers else voice.speakers[:1]):
        if "own" in parts:
            yield name, speech.our_synthesizer(voice, index)
        if exported:
            yield f"{name}, in Piper", speech.piper_synthesizer(exported, index)
        if "griffin_lim" in parts:
            vocoded = Voice.load(path, device="cpu", vocoder="griffin_lim")
            yield f"{name}, through Griffin-Lim", speech.our_synthesizer(vocoded, index)
        if "shifts" in parts:
            for pitch in (-4, 4):
                yield f"{name}, pitch={pitch:+}", speech.our_synthesizer(voice, index, pitch)
    if "piper" in parts:
        yield "Piper's own voice", speech.piper_synthesizer()


def main() -> None:
    parser = parser_for(__doc__)
    speech.add_voice_arguments(parser)
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=["own"])
    parser.add_argument("--all-speakers", action="store_true", help="not only the first speaker")
    parser.add_argument("--show", action="store_true", help="print each sentence that is misheard")
    given = parser.parse_args()
    voice, sentences = Voice.load(given.voice, device="cpu"), speech.read_sentences(given.sentences)
    predictor, counter = MosPredictor(), speech.ErrorCounter(voice.language, given.show)

    print_header("Speech", "Predicted MOS", "Its standard error", "WER", "CER")
    for name, synthesize in _synthesizers(given.voice, voice, given.parts, given.all_speakers):
        spoken = [synthesize(sentence) for sentence in sentences]
        scores = [predictor.score(*audio) for audio in spoken]
        error = f"{stdev(scores) / len(scores) ** 0.5:.2f}" if len(scores) > 1 else ""
        total = counter.count(sentences, spoken)
        print_row(name, f"{fmean(scores):.2f}", error, f"{total.wer:.1%}", f"{total.cer:.1%}")


if __name__ == "__main__":
    main()
