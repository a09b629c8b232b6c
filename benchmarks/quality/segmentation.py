"""The accuracy, time and memory of `split`, on a folder from benchmarks.helpers.long_recording.

python -m benchmarks.quality.segmentation FOLDER
python -m benchmarks.quality.segmentation FOLDER --text subtitles --language nl --out clips
python -m benchmarks.quality.segmentation FOLDER --times 10

A clip is right if its text has just the words whose middles it holds, and it cuts none of them.
With --times, the recording and its script are then repeated that many times, and split again.
"""

import json
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np

from benchmarks.helpers.processes import run_fastspeech
from benchmarks.helpers.reporting import parser_for
from fastspeech.evaluation import Errors, count_errors
from fastspeech.segmentation.cuts import SEGMENTS, read_cuts
from fastspeech.text import split_words

_TEXTS = {"script": "script.txt", "subtitles": "rough.srt", "none": None}
_SLACK = 0.05  # seconds of a word that may lie outside: its true times are an aligner's


def split(recording: Path, text: Path | None, language: str, out: Path) -> tuple[float, float]:
    """Run the command, and return its seconds and peak megabytes."""
    with tempfile.TemporaryDirectory() as alone:  # with no script beside it
        (path := Path(alone) / recording.name).symlink_to(recording.resolve())
        keys = [f"data.path={path}", f"data.language={language}", f"out={out}"]
        keys.append(f"data.script={text}" if text else "data.transcribe=true")
        seconds, cpu_seconds, peak = run_fastspeech("split", *keys)
    print(f"{seconds:.1f} s, {cpu_seconds:.1f} CPU s, {peak / 1e6:.0f} MB")
    return seconds, peak / 1e6


def _letters(words: Iterable[str]) -> str:
    """Join the words' letters. A cut word keeps its final hyphen, so it matches no whole word."""
    return "".join(
        re.sub(r"[\W_]", "", w.lower()) + ("-" if w.endswith("-") else "") for w in words
    )


def score(folder: Path, out: Path, language: str) -> None:
    """Print how the clips in `out` compare with the truth."""
    truth = json.loads((folder / "truth.json").read_text())
    starts, ends = np.array([word[:2] for word in truth]).T
    clips, found, wrong, errors = read_cuts(out / SEGMENTS), set(), 0, Errors()
    for clip in clips:
        overlap = np.minimum(ends, clip.end or 0) - np.maximum(starts, clip.start or 0)
        inside = overlap > (ends - starts) / 2
        cut = np.where(inside, ends - starts - overlap, overlap).max() > _SLACK
        said = [truth[number] for number in np.flatnonzero(inside)]
        written = [word.text for word in split_words(clip.text, language)[0]]
        if not cut and _letters(written) == _letters(word[2] for word in said):
            found |= {word[3] for word in said}
        else:
            wrong += 1
        errors += count_errors(" ".join(word[2] for word in said), clip.text, language)
    wanted = {word[3] for word in truth} - {None}
    lengths = [clip.seconds for clip in clips]
    print(
        f"{len(found & wanted) / len(wanted):.1%} of {len(wanted)} words are in right clips; "
        f"{wrong} of {len(clips)} clips are wrong ({wrong / len(clips):.1%}), with a word error "
        f"rate of {errors.wer:.1%} in all. They have {sum(lengths) / 60:.1f} of the "
        f"{ends[-1] / 60:.1f} minutes, and last {min(lengths):.1f} to {max(lengths):.1f} s."
    )


def repeat(recording: Path, times: int, path: Path) -> None:
    """Write the recording several times over, copying its packets to save encoding them."""
    with av.open(str(path), "w") as output:
        stream, clock = None, 0
        for _ in range(times):
            with av.open(str(recording)) as source:
                stream = stream or output.add_stream_from_template(source.streams.audio[0])
                for packet in filter(lambda packet: packet.size, source.demux(audio=0)):
                    packet.stream, packet.pts, packet.dts = stream, clock, clock
                    clock += packet.duration or 0
                    output.mux(packet)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--language", default="en-us")
    parser.add_argument("--text", choices=_TEXTS, default="script")
    parser.add_argument("--out", type=Path, help="keep the clips here, to train on")
    parser.add_argument("--times", type=int, help="also split the recording repeated this often")
    given = parser.parse_args()
    [recording], name = given.folder.glob("recording.*"), _TEXTS[given.text]
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        out = given.out or scratch / "once"
        once = split(recording, given.folder / name if name else None, given.language, out)
        score(given.folder, out, given.language)
        if given.times:
            repeat(recording, given.times, long := scratch / recording.name)
            script = (given.folder / "script.txt").read_bytes() + b"\n\n"
            (text := scratch / "script.txt").write_bytes(script * given.times)
            seconds, memory = np.divide(split(long, text, given.language, scratch / "all"), once)
            print(f"{given.times} times: {seconds:.1f} times the time, {memory:.2f} the memory")


if __name__ == "__main__":
    main()
