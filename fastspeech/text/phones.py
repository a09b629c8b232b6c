"""Words to phones, with a record of which word each phone belongs to."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from fastspeech.errors import TextError
from fastspeech.text import espeak
from fastspeech.text.ipa import split_ipa
from fastspeech.text.languages import CHARACTERS, family, letters
from fastspeech.text.words import MAX_WORD_LENGTH, Word

START = "<start>"  # the silence before the first word
PAUSE = "<pause>"  # a silence that no punctuation explains
PAUSES = (START, PAUSE, ",", ".", "?", "!")
NO_WORD = -1

# eSpeak NG silently cuts a word short at about 130 sounds, and a clause at about 1,000 bytes.
_MAX_WORD_SOUNDS, _MAX_PHRASE_SOUNDS = 100, 200
# eSpeak NG's English has rare compounds of common sounds. A small corpus learns the parts better.
_ENGLISH_PARTS = {
    "ɑːɹ": "ɑː ɹ",
    "ɔːɹ": "ɔː ɹ",
    "oːɹ": "ɔː ɹ",
    "ɛɹ": "ɛ ɹ",
    "ɪɹ": "ɪ ɹ",
    "ʊɹ": "ʊ ɹ",
    "aɪɚ": "aɪ ɚ",
    "aɪə": "aɪ ə",
    "iə": "i ə",
    "əl": "ə l",
    "n̩": "ə n",
    "oː": "ɔː",
    "ɔ": "ɔː",
    "ʔ": "t",
}

Sound = tuple[str, int]  # a symbol and its stress
_GAP: Sound = (" ", 0)


@dataclass(frozen=True)
class Phone:
    symbol: str
    stress: int = 0  # 0 none, 1 primary, 2 secondary
    word: int = NO_WORD  # an index into the transcript's words; pauses have none


@dataclass(frozen=True)
class Transcript:
    words: tuple[str, ...]
    phones: tuple[Phone, ...]


def compounds(language: str) -> Mapping[str, str]:
    """The phonemes of eSpeak NG that we replace, each with its parts between spaces."""
    return _ENGLISH_PARTS if family(language) == "en" else {}


def _sounds(phrase: str, language: str) -> list[Sound]:
    """The sounds of a phrase, with a gap after each of eSpeak NG's groups."""
    parts = compounds(language)
    sounds: list[Sound] = []
    for group in espeak.pronounce(phrase, language):
        for phoneme in group:
            stress = 1 if "ˈ" in phoneme else 2 if "ˌ" in phoneme else 0
            symbol = phoneme.replace("ˈ", "").replace("ˌ", "")
            for part in parts.get(symbol, symbol).split():
                if not (part == "ɹ" and sounds[-1:] == [("ɹ", 0)]):  # a linking r, written twice
                    sounds.append((part, stress))
                stress = 0
        sounds.append(_GAP)
    return sounds


@lru_cache(maxsize=65_536)
def _word_sounds(word: str, language: str) -> tuple[Sound, ...]:
    """The sounds of a word said alone. One too long for that goes by halves, or by digits."""
    sounds = tuple(sound for sound in _sounds(word, language) if sound != _GAP)
    if len(sounds) <= _MAX_WORD_SOUNDS or len(word) == 1:
        return sounds
    middle = len(word) // 2
    pieces = [word[:middle], word[middle:]] if word.isalpha() else list(word)
    return tuple(sound for piece in pieces for sound in _word_sounds(piece, language))


def _phrase_sounds(words: Sequence[str], language: str) -> list[list[Sound]]:
    """The sounds of each word, as said in this phrase.

    A whole phrase gets weak forms and stress right, but eSpeak NG joins some of its words ("of
    the") and splits others ("42"). Matching it with the words said alone finds the boundaries.
    """
    from rapidfuzz.distance import Levenshtein  # not needed to train on prepared features

    alone = [_word_sounds(word, language) for word in words]
    if len(alone[0]) > _MAX_WORD_SOUNDS:
        return [list(alone[0])]
    expected = [(sound[0], i) for i, sounds in enumerate(alone) for sound in (*sounds, _GAP)]
    said = _sounds(" ".join(words), language)

    owners: dict[int, int] = {}
    for edit in Levenshtein.opcodes([s for s, _ in expected], [s for s, _ in said]):
        pairs = zip(
            range(edit.src_start, edit.src_end), range(edit.dest_start, edit.dest_end), strict=False
        )
        for source, destination in pairs:
            symbol, word = expected[source]
            # What follows a matched gap opens the next word.
            owners[destination] = word + (symbol == " " and said[destination] == _GAP)

    result: list[list[Sound]] = [[] for _ in words]
    owner = 0
    for position, sound in enumerate(said):
        owner = min(owners.get(position, owner), len(words) - 1)
        if sound != _GAP:
            result[owner].append(sound)
    return [sounds or list(fallback) for sounds, fallback in zip(result, alone, strict=True)]


def _phrases(words: Sequence[Word], sizes: Sequence[int]) -> Iterator[range]:
    """Runs of words between pauses, cut to what eSpeak NG says whole. A long word stands alone."""
    start = 0
    for end, word in enumerate(words, start=1):
        long_word = max(sizes[end - 1 : end + 1]) > _MAX_WORD_SOUNDS
        full = sum(sizes[start : end + 1]) > _MAX_PHRASE_SOUNDS
        if _pause_after(word) or end == len(words) or long_word or full:
            yield range(start, end)
            start = end


def _pause_after(word: Word) -> str:
    return word.pause or ("," if word.silence_after else "")


def _pronounce(words: Sequence[Word], language: str) -> Iterator[list[Sound]]:
    if language == CHARACTERS:
        yield from ([(letter, 0) for letter in letters(word.text)] for word in words)
        return
    # A word with sounds of its own only gives its neighbours their context.
    spellings = [word.text[:MAX_WORD_LENGTH] if word.ipa else word.text for word in words]
    # In a text that is all capitals, "IT" and "US" are not initialisms.
    if sum(len(text) > 1 for text in spellings) > 1 and "".join(spellings).isupper():
        spellings = [text.lower() for text in spellings]
    for phrase in _phrases(words, [len(_word_sounds(word, language)) for word in spellings]):
        yield from _phrase_sounds([spellings[i] for i in phrase], language)


def transcribe(words: Sequence[Word], language: str, symbols: Collection[str] = ()) -> Transcript:
    """Pronounce every word. The phones open and close with a pause.

    A word's own IPA is split into a voice's `symbols` where it can be.
    """
    phones = [Phone(START)]
    for index, (word, sounds) in enumerate(zip(words, _pronounce(words, language), strict=True)):
        if word.ipa:
            known = [symbol for symbol in symbols if symbol not in PAUSES]
            sounds = split_ipa(word.ipa, known, family(language) == "en")
        if not sounds:
            raise TextError(f"{word.text!r} has no pronunciation. Spell it out in letters.")
        phones += [Phone(symbol, stress, index) for symbol, stress in sounds]
        if pause := _pause_after(word):
            phones.append(Phone(pause))
    if phones[-1].word != NO_WORD:
        phones.append(Phone(PAUSE))
    return Transcript(tuple(word.text for word in words), tuple(phones))
