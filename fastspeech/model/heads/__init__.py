"""The output heads, by the name that `model.output` gives each."""

from fastspeech.model.heads.base import Head
from fastspeech.model.heads.mel import MelHead
from fastspeech.model.heads.source_filter import SourceFilterHead

HEADS: dict[str, type[Head]] = {"source_filter": SourceFilterHead, "mel": MelHead}
