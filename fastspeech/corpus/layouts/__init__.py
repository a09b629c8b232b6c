"""The layouts that corpora come in. Each reader gives a `Clip` or a `Skip` for every row."""

from fastspeech.corpus.layouts.detection import read_corpus

__all__ = ["read_corpus"]
