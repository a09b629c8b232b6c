"""The layouts that corpora come in, a module each. `detection.LAYOUTS` lists them."""

from fastspeech.corpus.layouts.detection import read_corpus
