"""The word error rate of a voice, as the evaluate command counts it, with no files written.

pip install ".[asr]"
python benchmarks/intelligibility.py runs/demo
python benchmarks/intelligibility.py runs/lj --sentences LJSpeech/metadata.csv
"""

import argparse
from pathlib import Path

from fastspeech import Voice
from fastspeech.evaluation import (
    EVERYDAY_SENTENCES,
    Errors,
    Listener,
    count_errors,
    read_lines,
    words,
)

__all__ = ["Listener", "words"]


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
    parser = argparse.ArgumentParser(description=__doc__)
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
