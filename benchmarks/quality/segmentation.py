"""How right `split` is, and its time and memory, on a folder that long_recording.py has made.

python -m benchmarks.quality.segmentation FOLDER
python -m benchmarks.quality.segmentation FOLDER --text subtitles --language nl --out clips
python -m benchmarks.quality.segmentation FOLDER --times 10

A clip is right if its text has just the words whose middles it holds, and it cuts none of them.
With `--times`, the recording and its script are then repeated so many times, and split again.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np

from benchmarks.helpers.reporting import parser_for, peak_bytes
from fastspeech.evaluation import Errors, count_errors
from fastspeech.segmentation.records import SEGMENTS, read_pieces
from fastspeech.text import split_words

_TEXTS = {"script": "script.txt", "subtitles": "rough.srt", "none": None}
_SLACK = 0.05  # seconds of a word that may lie outside: its true times are an aligner's


def split(recording: Path, text: Path | None, language: str, out: Path) -> tuple[float, float]:
    """The seconds and megabytes that the command takes."""
    with tempfile.TemporaryDirectory() as alone:  # with no script beside it
        (path := Path(alone) / recording.name).symlink_to(recording.resolve())
        keys = [f"data.path={path}", f"data.language={language}", f"out={out}"]
        keys.append(f"data.script={text}" if text else "data.transcribe=true")
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", "fastspeech", "split", *keys])
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The split failed.")
    seconds, megabytes = time.perf_counter() - start, peak_bytes(usage) / 1e6
    print(f"{seconds:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} CPU s, {megabytes:.0f} MB")
    return seconds, megabytes


def _letters(words: Iterable[str]) -> str:
    """A word that was broken off ends in a hyphen, and equals no word."""
    return "".join(re.sub(r"[\W_]", "", word.lower()) + "-" * word.endswith("-") for word in words)


def score(folder: Path, out: Path, language: str) -> None:
    truth = json.loads((folder / "truth.json").read_text())
    starts, ends = np.array([word[:2] for word in truth]).T
    clips, found, wrong, errors = read_pieces(out / SEGMENTS), set(), 0, Errors()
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
    """The same packets again and again, which saves encoding them."""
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
    parser.add_argument("--times", type=int)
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
