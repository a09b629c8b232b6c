"""The word error rate of a voice, as the evaluate command counts it, with no files written.

pip install ".[asr]"
python -m benchmarks.quality.intelligibility runs/demo
python -m benchmarks.quality.intelligibility runs/lj --sentences LJSpeech/metadata.csv

The parts of the recipe, each left out in turn. Each run trained `small` with model.output=mel on
80 LJSpeech clips for 2,500 steps on a Zen 4, from one seed, with the phones of commit 7686381. It
was scored through Griffin-Lim on the 50 bundled sentences, which have 469 words.

    The default              18.8%
    train.optimizer=adamw    16.4%
    train.shuffle_words=0    16.8%
    train.detail_weight=0    17.7%
    train.averaging=0        20.3%

These differences are close to the noise, and only averaging looks helpful at this length. The
default was chosen on runs of 800 steps, where the four together took the rate from 27.2% to 16.7%
on sentences_tuning.txt and 30 of the demo's sentences. Muon makes a step about a quarter longer.

Other corpora, from data/piper_corpus.py and espeak_corpus.py, also with model.output=mel:

- Two Piper voices, 280 clips, 2,000 steps of 800 frames: 6.5% (207 Hz) and 10.1% (116 Hz) on 30
  of the bundled sentences.
- 14 minutes of eSpeak NG's German, trained likewise: 57.5% by openai/whisper-base on 30 other
  sentences. eSpeak NG's own readings of them score 61.4% through the same vocoder.
- 3,000 one-word clips at 8 kHz by five eSpeak NG voices, with the defaults: median pitches of 75,
  100, 164, 172 and 186 Hz on the held-out words, for the recordings' 82, 99, 165, 172 and 187.

The starter voice, fine-tuned in 21 s on 2 minutes of Piper's en_GB-cori-high, has a rate of 2.1%
and a predicted MOS of 3.98. Those recordings score 4.34, and the 2 minutes of LJSpeech 4.38.
"""

import argparse
from pathlib import Path

from benchmarks.helpers.reporting import parser_for
from fastspeech import Voice
from fastspeech.evaluation import EVERYDAY_SENTENCES, Errors, Listener, count_errors, read_lines


def add_sentences_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--sentences",
        type=Path,
        default=EVERYDAY_SENTENCES,
        help="one a line; of a line with | in it, the last column",
    )


def read_sentences(path: Path) -> list[str]:
    return [line.rpartition("|")[2] for line in read_lines(path).values()]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("voice", type=Path)
    add_sentences_option(parser)
    parser.add_argument("--show", action="store_true", help="print each sentence that is misheard")
    arguments = parser.parse_args()

    voice, sentences = Voice.load(arguments.voice), read_sentences(arguments.sentences)
    listener, total = Listener(voice.language), Errors()
    for sentence in sentences:
        speech = voice.speak(sentence)
        heard = listener.hear(speech.audio, speech.sample_rate)
        total += (errors := count_errors(sentence, heard, voice.language))
        if errors.word_errors and arguments.show:
            print(f"{errors.word_errors}  {sentence}\n   {heard.lower()}")
    print(
        f"WER {total.wer:.1%}: {total.word_errors} errors in {total.words} words, "
        f"{len(sentences)} sentences"
    )


if __name__ == "__main__":
    main()
