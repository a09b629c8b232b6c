"""Subtitles of the text as it was written."""

import html
import re
import textwrap
from typing import TextIO

from fastspeech.text import Timing

_LINE = 42  # characters; a cue is at most two lines
_LONGEST_SECONDS = 7.0
_LONGEST_GAP = 1.0  # seconds of silence within a cue
_ENDS_CLAUSE = re.compile(r"[,;:—，、]\W*$")
_TAG = re.compile(r"<[^>]*>|<(?=[/A-Za-z])|\{[^}]*\}|\\(?=[Nnh])")
_FULL_WIDTH = str.maketrans("<>{}\\", "＜＞｛｝＼")


def _clock(seconds: float, point: str) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    whole, fraction = divmod(milliseconds, 1000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{whole:02}{point}{fraction:03}"


def _without_markup(text: str) -> str:
    """Give full-width brackets to what a player would take for a tag. SubRip has no escapes."""
    return _TAG.sub(lambda tag: tag[0].translate(_FULL_WIDTH), text.replace("-->", "→"))


def _lines(text: str) -> list[str]:
    return textwrap.wrap(" ".join(text.split()), _LINE, break_on_hyphens=False)


class Subtitles:
    """Writes SubRip and WebVTT, a cue at a time."""

    def __init__(self, srt: TextIO, vtt: TextIO) -> None:
        self._srt, self._vtt, self._count = srt, vtt, 0
        self._cue: Timing | None = None
        self._complete = False
        vtt.write("WEBVTT\n\n")

    def add(self, piece: Timing, ends_sentence: bool) -> None:
        """Add the next piece of `Speech.written`, first writing the open cue if that is full."""
        if self._cue and piece.text and (self._complete or not self._fits(self._cue, piece)):
            self.flush()
        start, text = (self._cue.start, self._cue.text) if self._cue else (piece.start, "")
        self._cue = Timing(text + piece.text, start, piece.end)
        clause = len(self._cue.text) > _LINE and _ENDS_CLAUSE.search(piece.text[-8:])
        self._complete = ends_sentence or bool(clause)

    @staticmethod
    def _fits(cue: Timing, piece: Timing) -> bool:
        brief = piece.end - cue.start <= _LONGEST_SECONDS and piece.start - cue.end <= _LONGEST_GAP
        return brief and len(_lines(cue.text + piece.text)) <= 2

    def flush(self) -> None:
        """Write the open cue."""
        cue, self._cue = self._cue, None
        if cue and (text := "\n".join(_lines(cue.text))):
            self._count += 1
            srt, vtt = (f"{_clock(cue.start, p)} --> {_clock(cue.end, p)}" for p in ",.")
            self._srt.write(f"{self._count}\n{srt}\n{_without_markup(text)}\n\n")
            self._vtt.write(f"{vtt}\n{html.escape(text, quote=False)}\n\n")
