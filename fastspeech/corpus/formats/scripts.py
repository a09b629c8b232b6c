"""Reading a long recording's script: prose, subtitles, Audacity's labels or a TextGrid."""

import re
from itertools import islice
from pathlib import Path

from fastspeech.corpus.formats.cue import Cue
from fastspeech.corpus.formats.labels import read_labels
from fastspeech.corpus.formats.subtitles import read_subtitles
from fastspeech.corpus.formats.textgrid import read_intervals
from fastspeech.corpus.limits import read_text
from fastspeech.errors import CorpusError
from fastspeech.text.decoding import split_lines

MAX_BYTES = 64_000_000
_LINE = re.compile(r"(?m)^([^\S\n]*\S.*)\n(?=\s*(\S.*))")
_TITLE_LINES = 5
_MAX_TITLE_LENGTH = 45  # characters a line
_MAX_TITLE_SENTENCE = 20  # of a line that ends as a sentence does, such as "Chapter 1."
_RAGGED = 20  # characters


def read_cues(path: Path, encoding: str | None = None) -> list[Cue]:
    """Return the cues of a script. Its format is told by its contents, and not by its suffix."""
    text = "\n".join(split_lines(read_text(path, MAX_BYTES, encoding)))
    if (header := text.find('File type = "ooTextFile', 0, 1000)) >= 0:
        return read_intervals(re.sub(r"\n{3,}", "\n\n", text[header:]), path)
    if (cues := read_subtitles(text)) is not None:
        return cues
    if text.strip() and path.suffix.lower() in (".srt", ".vtt", ".textgrid"):
        raise CorpusError(f"{path} has no times. Export it again, or name it .txt if it is prose.")
    return read_labels(text, path) or _prose(text)


def _prose(text: str) -> list[Cue]:
    """Return prose as one cue, after a cue for its title if it has one.

    A title is the short lines at the top that are no sentence, nor the start of one.
    """
    end = 0
    for line in islice(_LINE.finditer(text), _TITLE_LINES):
        is_sentence = bool(re.search(r"[.!?。！？]\W*$", line[1]))
        # Wrapping fills a line, so one far shorter than the next does not run on into it.
        runs_on = line[2][0].islower() and len(line[2]) < len(line[1]) + _RAGGED
        limit = _MAX_TITLE_SENTENCE if is_sentence else _MAX_TITLE_LENGTH
        if len(line[1]) > limit or runs_on or 4 * line.end() > len(text):
            break
        end = line.end()
    body = Cue(text[end:])
    return [Cue(text[:end], is_title=True), body] if end else [body]
