"""Parsing SSML into a document."""

import logging
import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple
from xml.parsers import expat

from fastspeech.common.notices import notify
from fastspeech.errors import TextError
from fastspeech.text.cleaning import clean
from fastspeech.text.document import BREAK, EDGE, SENTENCE, Document, Reading, Style
from fastspeech.text.g2p.ipa import MAX_IPA_LENGTH, from_arpabet, has_phonemes
from fastspeech.text.markup.footnotes import remove_footnote_marks
from fastspeech.text.markup.plain_text import dehyphenate
from fastspeech.text.markup.ssml import attribute_values
from fastspeech.text.markup.ssml.say_as import say_as

log = logging.getLogger(__name__)

# Returns a named speaker's typical pitch in hertz, and raises an error for an unknown name.
SpeakerPitch = Callable[[str | None], float]

_ATTRIBUTES = {
    "speak": {"version"},
    "p": set(),
    "s": set(),
    "break": {"time", "strength"},
    "prosody": {"rate", "pitch", "range", "volume"},
    "emphasis": {"level"},
    "voice": {"name"},
    "phoneme": {"ph", "alphabet"},
    "sub": {"alias"},
    "say-as": {"interpret-as", "format"},
}
_SUBSTITUTING = {"phoneme": "ph", "sub": "alias", "say-as": "interpret-as"}  # tag: its required key
_BOUNDARIES = {"p": "\n\n", "s": SENTENCE}
_MARKUP = re.compile(
    rf"<(?:{'|'.join(_ATTRIBUTES)})(?:\s*>|\s+[-\w:]+\s*=)|<\?xml|<!DOCTYPE|<!ENTITY"
    r"|</[A-Za-z][-\w:.]*\s*>|<[A-Za-z][-\w:.]*(?:\s[^<>]*)?/>"
)
_ROOTED = re.compile(r"\s*(?:<!--.*?-->\s*)?<(?:\?xml|!DOCTYPE)", re.DOTALL)
_WRAPPER = "<speak>"
_MAX_SILENT_HOURS = 10
# Outside <speak>, a sign that starts no markup stands for itself. These hide it from the parser.
_STRAY = re.compile(r"&(?!#?\w+;)|<(?![A-Za-z/!?])")
_HIDDEN = {"&": "\ufdd0", "<": "\ufdd1"}
_SHOWN = str.maketrans({hidden: sign for sign, hidden in _HIDDEN.items()})


class _Element(NamedTuple):
    name: str
    attributes: dict[str, str]
    style: Style
    first_piece: int
    start: int


def is_ssml(text: str) -> bool:
    """Return whether the text holds a supported SSML tag, any closing tag or any empty tag."""
    return bool(_MARKUP.search(text))


def parse_ssml(text: str, language: str, speaker_pitch: SpeakerPitch) -> Document:
    """Parse cleaned text as SSML. A `TextError` gives the line and column of a fault."""
    return _Parser(language, speaker_pitch).parse(text)


class _Parser:
    def __init__(self, language: str, speaker_pitch: SpeakerPitch) -> None:
        self._language, self._speaker_pitch = language, speaker_pitch
        self._document = Document("")
        self._pieces: list[str] = []  # of the document's text
        self._length = 0  # of the pieces together
        self._at_tag = False  # whether a tag came after the latest text
        self._open = [_Element("", {}, Style(), 0, 0)]
        self._tag_at = 0  # the byte at which the latest tag starts
        self._noticed: set[str] = set()
        self._silence = 0.0  # seconds
        self._expat = expat.ParserCreate()
        self._expat.buffer_text = True
        self._expat.StartElementHandler = self._start
        self._expat.EndElementHandler = self._end
        self._expat.CharacterDataHandler = self._text
        self._expat.SkippedEntityHandler = self._undefined

    def parse(self, text: str) -> Document:
        # Entities can expand without bound and read files. Expat takes them in this spelling only.
        if (place := text.find("<!ENTITY")) >= 0:
            problem = "entity declarations are refused. Write the entity's text in its place"
            raise _error(text, place, problem)
        source, rooted = text, _ROOTED.match(text)
        if not rooted and not text.lstrip().startswith("<speak"):
            source = _STRAY.sub(lambda sign: _HIDDEN[sign[0]], text)
        # The wrapper allows text with no root. XML allows nothing before its declaration.
        source = source.lstrip() if rooted else f"{_WRAPPER}{source}</speak>"
        shift = len(text) - len(source) if rooted else -len(_WRAPPER)
        try:
            self._expat.Parse(source, True)
        except (expat.ExpatError, ValueError) as error:
            index, problem = self._tag_at, str(error)
            if isinstance(error, expat.ExpatError):
                index, problem = self._expat.ErrorByteIndex, self._explain(error.code)
            place = len(source.encode()[: max(index, 0)].decode(errors="ignore")) + shift
            raise _error(text, min(max(place, 0), len(text)), problem) from error
        return replace(self._document, text="".join(self._pieces))

    def _explain(self, code: int) -> str:
        reason, inner = expat.ErrorString(code), self._open[-1].name
        if reason == expat.errors.XML_ERROR_TAG_MISMATCH and inner != "speak":
            return f"<{inner}> is not closed. Add </{inner}>, or end an empty tag with />"
        return f"{reason}. Close every tag, quote every value, and write < as &lt; and & as &amp;"

    def _undefined(self, name: str, is_parameter: bool) -> None:
        self._tag_at = self._expat.CurrentByteIndex
        raise ValueError(f"&{name}; is not defined. Write the character itself")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._tag_at, style = self._expat.CurrentByteIndex, self._open[-1].style
        attributes = {key: clean(value.translate(_SHOWN)) for key, value in attributes.items()}
        if name not in _ATTRIBUTES:
            self._notice(f"The SSML tag <{name}> is not supported; its text is spoken as it is.")
        for key in attributes:
            if key not in _ATTRIBUTES.get(name, attributes) and not key.startswith(("xml", "xsi")):
                self._notice(f"The SSML attribute {key} of <{name}> is not supported; ignoring it.")
        if name in _SUBSTITUTING and _SUBSTITUTING[name] not in attributes:
            raise ValueError(f'<{name}> needs {_SUBSTITUTING[name]}="..."')

        if name == "prosody":
            style = attribute_values.prosody(style, attributes, self._speaker_pitch(style.speaker))
        elif name == "emphasis":
            style = attribute_values.emphasis(style, attributes.get("level", "moderate"))
        elif name == "voice" and "name" in attributes:
            style = replace(style, speaker=attributes["name"])
            self._speaker_pitch(style.speaker)
        elif name == "break":
            seconds = attribute_values.break_seconds(attributes)
            self._document.breaks[self._length] = seconds
            self._silence += seconds
            if self._silence > 3600 * _MAX_SILENT_HOURS:
                limit = f"{_MAX_SILENT_HOURS} hours, the most for one text"
                raise ValueError(f"the breaks add up to over {limit}. Shorten them, or split it")
            self._add(BREAK)
        self._add(EDGE if name in _SUBSTITUTING else _BOUNDARIES.get(name, ""))
        self._open.append(_Element(name, attributes, style, len(self._pieces), self._length))
        self._record_style()

    def _end(self, name: str) -> None:
        self._tag_at, element = self._expat.CurrentByteIndex, self._open.pop()
        if name in _SUBSTITUTING:
            inside = "".join(self._pieces[element.first_piece :])
            if BREAK in inside or EDGE in inside or SENTENCE in inside:
                raise ValueError(f"<{name}> may hold only text. Move the other tags out of it")
            reading = self._reading(element, inside.strip())
            lead = len(inside) - len(inside.lstrip())
            if not inside.strip():  # a reading needs some text to stand for
                self._add(reading.text)
            self._document.readings[element.start + lead] = replace(reading, end=self._length)
        self._add(EDGE if name in _SUBSTITUTING else _BOUNDARIES.get(name, ""))
        self._record_style()

    def _reading(self, element: _Element, text: str) -> Reading:
        value = element.attributes[_SUBSTITUTING[element.name]].strip()
        if element.name == "sub":
            return Reading(0, value, raw=True)
        if element.name == "say-as":
            reading, met = say_as(value, text, element.attributes.get("format", ""), self._language)
            if not met:
                self._notice(f'Cannot say {text[:20]!r} as "{value}"; reading it in the usual way.')
            return reading
        if len(value) > MAX_IPA_LENGTH:
            raise ValueError(f"ph has over {MAX_IPA_LENGTH} characters. Give each word its own tag")
        alphabet = element.attributes.get("alphabet", "ipa").lower()
        ipa = value if alphabet == "ipa" else from_arpabet(value) if "arpabet" in alphabet else ""
        if not ipa or not has_phonemes(ipa):
            raise ValueError(
                f'ph="{value}" cannot be read. Give alphabet="ipa" or "arpabet" phones'
            )
        return Reading(0, " ".join(text.split()) or value, ipa=ipa)

    def _text(self, text: str) -> None:
        text = clean(text.translate(_SHOWN))
        if self._open[-1].name not in _SUBSTITUTING:
            text = remove_footnote_marks(text)
        # Lines that only indent the markup must not add up to a blank line, which is a paragraph.
        paragraphs = re.split(r"\n\s*\n", dehyphenate(text, self._language))
        text = "\n\n".join(paragraph.replace("\n", " ") for paragraph in paragraphs)
        if self._at_tag and text[:1].isalnum() and self._pieces and self._pieces[-1][-1].isalnum():
            self._add(EDGE)  # a tag ends a word
        self._add(text)
        self._at_tag = False

    def _add(self, text: str) -> None:
        if text:
            self._pieces.append(text)
            self._length += len(text)

    def _record_style(self) -> None:
        self._document.styles.append((self._length, self._open[-1].style))
        self._at_tag = True

    def _notice(self, message: str) -> None:
        notify(log, "unsupported SSML", message, self._noticed)


def _error(text: str, place: int, problem: str) -> TextError:
    line, column = text.count("\n", 0, place) + 1, place - text.rfind("\n", 0, place)
    return TextError(f"SSML, line {line}, column {column}: {problem}.")
