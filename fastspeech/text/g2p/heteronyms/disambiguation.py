"""Choosing the pronunciation of a heteronym that fits its sentence, by the cues in words.toml."""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from fastspeech.text.g2p.heteronyms import tagger
from fastspeech.text.normalization.numbers import is_american
from fastspeech.text.pauses import SENTENCE_ENDS
from fastspeech.text.words import Word

_PHRASE_FACTOR = 200.0  # multiplies a sense's score if one of its phrases matches
_NEAR_FACTOR = 12.0  # multiplies it for each of its related words in the sentence
_MAX_NEAR_WORDS = 2
_WITH_S = {"noun": "plural", "verb": "verbs"}
_ENDING = re.compile(r"(?<=\w\w\w)(?:'s|e?s|ed|ing|e)$")


@dataclass(frozen=True)
class _Sense:
    """One pronunciation of a heteronym, with the cues for it. words.toml explains the fields."""

    say: str
    tags: Mapping[str, float]
    near: frozenset[str] = frozenset()
    phrases: str | None = None

    def with_s(self) -> "_Sense":
        """Return the sense of the word's form in -s: a plural, or a verb's third person."""
        tags = {_WITH_S[tag]: weight for tag, weight in self.tags.items() if tag in _WITH_S}
        endings = {**dict.fromkeys("szSZ", "I#z"), **dict.fromkeys("ptkfT", "s")}
        say = " ".join(form + endings.get(form[-1], "z") for form in self.say.split())
        return replace(self, say=say, tags=tags)

    def score(self, odds: Mapping[str, float], stems: set[str], sentence: str) -> float:
        score = sum(weight * odds[tag] for tag, weight in self.tags.items())
        score *= _NEAR_FACTOR ** min(len(self.near & stems), _MAX_NEAR_WORDS)
        return score * (_PHRASE_FACTOR if self.phrases and re.search(self.phrases, sentence) else 1)


def _stem(word: str) -> str:
    return _ENDING.sub("", word)


def _parse_sense(entry: dict[str, Any], parts: Mapping[str, str]) -> _Sense:
    say, near = entry.pop("say"), entry.pop("near", "").split()
    phrases = "|".join(entry.pop("phrases", ())).format_map(parts)
    pattern = rf"(?<!\S)(?:{phrases})(?!\S)" if phrases else None
    return _Sense(say, entry, frozenset(map(_stem, near)), pattern)


@cache
def senses() -> dict[str, list[_Sense]]:
    """Return the senses of each heteronym, by its spelling in lower case."""
    table = tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8"))
    parts = {name: f"(?:{'|'.join(words.split())})" for name, words in table.pop("parts").items()}
    words, one_reading = {}, table.pop("one_reading")
    for word, (say, verb, weights) in table.pop("pairs").items():
        words[word] = [_Sense(say, weights), _Sense(verb, {"verb": 1})]
    for word, entries in table.items():
        words[word] = [_parse_sense(entry, parts) for entry in entries]
    for word, uninflected in list(words.items()):
        if inflected := [sense for sense in map(_Sense.with_s, uninflected) if sense.tags]:
            ending = "es" if word.endswith(("s", "sh", "x")) else "s"
            words.setdefault(word + ending, inflected)
    return {word: choices for word, choices in words.items() if word not in one_reading}


def _choose(words: Sequence[Word], index: int, choices: Sequence[_Sense]) -> _Sense:
    """Return the sense that scores highest in the sentence around `words[index]`."""
    ends = [place for place, word in enumerate(words) if word.pause in SENTENCE_ENDS]
    start = max((end + 1 for end in ends if end < index), default=0)
    stop = min((end + 1 for end in ends if end >= index), default=len(words))
    before, after = _words_and_pauses(words[start:index]), _words_and_pauses(words[index:stop])
    if after[-1] not in SENTENCE_ENDS:
        after.append(".")
    odds = tagger.tag_odds(before + after, len(before))
    sentence = " ".join([*before, "_", *after[1:]])
    if before and words[index].text.istitle():
        sentence += " NAME"
    stems = set(map(_stem, before + after[1:]))
    return max(choices, key=lambda sense: sense.score(odds, stems, sentence))


def _words_and_pauses(words: Sequence[Word]) -> list[str]:
    return [text for word in words for text in (word.text.lower(), word.pause) if text]


def respellings(words: Sequence[Word], language: str) -> Iterator[tuple[int, str]]:
    """Yield the index of each heteronym, with its pronunciation in eSpeak NG's mnemonics."""
    for index, word in enumerate(words):
        if not word.ipa and (choices := senses().get(word.text.lower())):
            forms = (_choose(words, index, choices) if choices[1:] else choices[0]).say.split()
            yield index, f"[[{forms[0 if is_american(language) else -1]}]]"
