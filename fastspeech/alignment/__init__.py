"""The built-in aligner: hidden Markov models of phones, which adapt to the corpus.

Importing this package does not import Numba, since speaking and training use only `network`.
"""
