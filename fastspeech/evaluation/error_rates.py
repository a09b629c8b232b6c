"""How many words, and how many characters, were misheard."""

from dataclasses import astuple, dataclass

from fastspeech.evaluation.normalizer import characters, words


@dataclass(frozen=True)
class Errors:
    """Counts of errors, which add up so that a rate weighs each sentence by its length."""

    word_errors: int = 0  # substitutions, deletions and insertions
    words: int = 0
    character_errors: int = 0
    characters: int = 0

    def __add__(self, other: "Errors") -> "Errors":
        return Errors(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def wer(self) -> float:
        return self.word_errors / max(self.words, 1)

    @property
    def cer(self) -> float:
        return self.character_errors / max(self.characters, 1)


def count_errors(text: str, heard: str, language: str) -> Errors:
    """Count the edits from `text` to what a recogniser `heard`, once both are normalised."""
    from rapidfuzz.distance import Levenshtein

    meant, found = words(text, language), words(heard, language)
    return Errors(
        Levenshtein.distance(meant, found),
        len(meant),
        Levenshtein.distance(characters(meant), characters(found)),
        len(characters(meant)),
    )
