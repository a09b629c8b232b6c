"""A user's own pronunciations."""

import csv
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from fastspeech.common import files
from fastspeech.common.languages import code_page
from fastspeech.errors import TextError
from fastspeech.text.cleaning import clean, plain_punctuation
from fastspeech.text.decoding import decode
from fastspeech.text.document import Reading
from fastspeech.text.g2p.ipa import MAX_IPA_LENGTH, from_arpabet, has_phonemes

_FORM = 'Write one entry a line, such as "nginx = engine x" or "tomato = /təˈmɑːtoʊ/".'
_SEPARATOR = re.compile(r"[\t=|,;]|:(?= )")
_IPA = re.compile(r"/(.*)/|\[(.*)\]|(.*[\u0250-\u02b8ˈˌː].*|[a-zæðŋ ]*θ[a-zæðŋ ]*)")
_WITHIN_A_WORD = re.compile(r"(?<=[^\W\u3040-\u9fff])(?:[^\W\u3040-\u9fff]|'(?!s\b)\w)")
_HEADINGS = ("pronunciation", "ipa", "phonemes")
_LONGEST_INITIALISM = 3


class Lexicon:
    """A user's pronunciations of words and phrases, which override the rules and eSpeak NG.

    Case is ignored, except that a short entry in capitals, "US", leaves "us" alone.
    """

    def __init__(self, entries: Mapping[str, str]) -> None:
        """Take a mapping from words or phrases to a respelling, IPA in slashes, or ARPAbet."""
        self._exact: dict[str, Reading] = {}
        self._any_case: dict[str, Reading] = {}
        for written, said in entries.items():
            if not (isinstance(written, str) and isinstance(said, str) and written.strip()):
                raise TextError(f"The lexicon's entry {written!r} is not text for text. {_FORM}")
            word, said = plain_punctuation(clean(written)).strip(), clean(said).strip()
            if len(said) > MAX_IPA_LENGTH:
                limit = f"over {MAX_IPA_LENGTH} characters"
                raise TextError(f"The lexicon's entry {written[:40]!r} has {limit}. Shorten it.")
            arpabet = from_arpabet(said) if re.search(r"[A-Z][012]", said) else None
            marked = _IPA.fullmatch(said)
            ipa = arpabet or ("".join(marked.groups("")).strip() if marked else "")
            if not (has_phonemes(ipa) if arpabet or marked else re.search(r"[^\W_]", said)):
                raise TextError(f"The lexicon gives {written!r} no pronunciation. {_FORM}")
            self._exact[word] = Reading(0, said, ipa=ipa, raw=True)
            if arpabet or not word.isupper() or len(word) > _LONGEST_INITIALISM:
                self._any_case[word.lower()] = self._exact[word]
        self._lengths = sorted({len(word) for word in self._exact}, reverse=True)

    @classmethod
    def load(cls, path: str | Path, language: str = "en-us") -> "Lexicon":
        """Read a file that has a word and its pronunciation on each line, or a JSON object."""
        path = files.as_path(path)
        if not path.exists() or path.is_dir():
            raise TextError(f"{path} is not a file. Set lexicon to one. {_FORM}")
        text = decode(path.read_bytes(), str(path), code_page(language)).lstrip("\ufeff")
        if text.lstrip().startswith("<"):
            raise TextError(f"{path} is XML, which is not read as a lexicon. {_FORM}")
        try:
            entries = json.loads(text) if text.lstrip().startswith("{") else dict(_rows(text, path))
        except (json.JSONDecodeError, csv.Error) as error:
            raise TextError(f"{path} is malformed: {error}. {_FORM}") from error
        except RecursionError as error:
            raise TextError(f"{path} is nested too deeply for a lexicon. {_FORM}") from error
        if not entries:
            raise TextError(f"{path} has no entries. {_FORM}")
        return cls(entries)

    def read(self, text: str, start: int) -> Reading | None:
        """Return the reading of the longest entry that matches `text` at `start`, if any."""
        for length in self._lengths:
            written = text[start : start + length]
            word = written.replace("\n", " ")
            found = self._exact.get(word) or self._any_case.get(word.lower())
            if found and not _WITHIN_A_WORD.match(text, end := start + len(written)):
                return replace(found, end=end, text=word if found.ipa else found.text)
        return None


def _rows(text: str, path: Path) -> Iterator[tuple[str, str]]:
    """Yield each line's word and pronunciation, whichever separator and header the file has."""
    columns = None  # of the word and its pronunciation, if a header names them
    for number, line in enumerate(text.splitlines(), start=1):
        line = "\t".join(map(clean, line.split("\t"))).strip(" ")
        if not line.strip(',;|"\t ') or line.startswith(("#", ";;;", "sep=")):
            continue
        if separator := _SEPARATOR.search(re.sub(r'^"[^"]*"', "", line)):
            row = next(csv.reader([line], delimiter=separator[0], skipinitialspace=True))
        else:
            row = line.split(maxsplit=1)
        names = [cell.strip().lower() for cell in row]
        if "word" in names and (said := next((n for n in _HEADINGS if n in names), None)):
            columns = names.index("word"), names.index(said)
            continue
        row = [row[index] for index in columns if index < len(row)] if columns else row
        cells = [cell.strip() for cell in row if cell.strip()]
        if len(cells) != 2 or any(cell.count('"') % 2 for cell in cells):
            raise TextError(f"{path}, line {number}: not a word and its pronunciation. {_FORM}")
        yield cells[0], cells[1]
