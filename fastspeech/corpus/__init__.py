"""Corpora on disk: the layouts and formats that users bring, and the cache of their features."""

from fastspeech.corpus.cache.prepared import PreparedClip, PreparedCorpus
from fastspeech.corpus.clips import Clip, Skip
from fastspeech.corpus.mismatch import MISMATCH_LIMIT
