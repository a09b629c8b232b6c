"""Whether a voice's questions rise, its statements fall, and its emphasis is heard.

python -m benchmarks.quality.melody starter
python -m benchmarks.quality.melody starter --references me.m4a you.m4a

All is measured on the audio. A sentence's ending is the median pitch of its last 100 ms of voicing,
less that of the whole sentence. For emphasis, each statement is spoken with and without stars round
its longest word. The sentences of benchmarks/data/questions.tsv are model-written.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.helpers.reporting import parser_for, print_header, print_row
from fastspeech import Speech, Voice
from fastspeech.audio.features.pitch import track_pitch

SENTENCES = Path(__file__).parent.parent / "data" / "questions.tsv"
RISE_SEMITONES = 2
_ENDING_SECONDS = 0.1
COLUMNS = (
    "Yes-or-no questions that rise",
    '"Wh" questions that fall',
    "Statements that fall",
    "Emphasis, semitones",
    "Emphasis, length",
)


def ending(speech: Speech) -> float:
    """Return the semitones by which a sentence ends above its median pitch."""
    hertz = track_pitch(speech.audio, speech.settings)
    semitones = 12 * np.log2(hertz[hertz > 0])
    last = semitones[-round(_ENDING_SECONDS / speech.settings.frame_seconds) :]
    return float(np.median(last) - np.median(semitones))


def _word(speech: Speech, index: int) -> tuple[float, float]:
    """Return a word's high pitch in semitones, and its seconds."""
    word, frame = speech.words[index], speech.settings.frame_seconds
    hertz = track_pitch(speech.audio, speech.settings)[
        int(word.start / frame) : int(word.end / frame)
    ]
    high = np.percentile(hertz[hertz > 0], 75) if hertz.any() else np.nan
    return float(12 * np.log2(high)), word.end - word.start


def measure(voice: Voice, seeds: Sequence[int], **options: Any) -> list[str]:
    """Return the voice's figure for each of `COLUMNS`."""
    endings, gains, stretches = defaultdict(list), [], []
    for kind, text in (line.split("\t") for line in SENTENCES.read_text("utf-8").splitlines()):
        for seed in seeds:
            plain = voice.speak(text, seed=seed, **options)
            endings[kind].append(ending(plain))
            if kind == "statement":
                words = text.removesuffix(".").split()
                index = words.index(max(words, key=len))
                words[index] = f"*{words[index]}*"
                stressed = voice.speak(" ".join(words) + ".", seed=seed, **options)
                (low, short), (high, long) = _word(plain, index), _word(stressed, index)
                gains.append(high - low)
                stretches.append(long / short - 1)
    shares = (
        np.greater_equal(endings["rise"], RISE_SEMITONES),
        np.less(endings["wh"], 0),
        np.less(endings["statement"], 0),
    )
    emphasis = f"{np.nanmedian(gains):+.1f}", f"{np.median(stretches):+.0%}"
    return [*(f"{share.mean():.0%}" for share in shares), *emphasis]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("voice", type=Path, help="a run folder, a voice file, or starter")
    parser.add_argument("--references", type=Path, nargs="*", default=[], help="to clone too")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="of the takes")
    given = parser.parse_args()

    voice = Voice.load(given.voice)
    print_header("Speaker", *COLUMNS)
    for speaker in voice.speakers:
        print_row(speaker, *measure(voice, given.seeds, speaker=speaker))
    for reference in given.references:
        print_row(reference.name, *measure(voice.clone(reference), given.seeds))


if __name__ == "__main__":
    main()
