"""Knowing a corpus again: on another process, and when a run resumes."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fastspeech.config import DataConfig
from fastspeech.corpus import PreparedCorpus
from fastspeech.engine.distributed.group import Group
from fastspeech.errors import TrainingError

_COUNTS = ("clips", "speakers", "words", "seconds")


def facts(corpus: PreparedCorpus, data: DataConfig) -> dict[str, Any]:
    """Return the corpus's digests, and enough counts to say how another differs."""
    return {
        "digest": corpus.content,
        "alignments": bool(data.alignments),
        "boundaries": corpus.boundaries,
        "clips": len(corpus.clips),
        "speakers": len({clip.speaker for clip in corpus.clips}),
        "words": sum(len(clip.words) for clip in corpus.clips),
        "seconds": round(corpus.seconds, 2),
    }


def require_same(run_dir: Path, was: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    """Raise `TrainingError` if a run's `facts` have changed. A fact that is `None` is unknown."""
    anew = f"start a new run from its voice: init_from={run_dir}, with another run_dir."
    if was["digest"] != now["digest"]:
        changed = [f"{k} {was[k]}, now {now[k]}" for k in _COUNTS if was[k] not in (None, now[k])]
        how = "; ".join(changed) or "a recording, a name or a transcript has changed"
        raise TrainingError(
            f"{run_dir} was trained on other audio or texts: {how}.\n"
            f"It resumes only on that corpus. To train on this one, {anew}"
        )
    if was["alignments"] != now["alignments"]:
        how = f"{'with' if was['alignments'] else 'without'} data.alignments"
    elif len({was["boundaries"], now["boundaries"]} - {None}) > 1:
        how = "with other TextGrids than those in data.alignments"
    else:
        return
    raise TrainingError(f"{run_dir} was trained {how}.\nKeep that to resume it, or {anew}")


def require_one(group: Group, corpus: PreparedCorpus) -> None:
    """Raise `TrainingError` unless all processes have one corpus: each plans every batch."""
    if group.size > 1:
        sizes = [(clip.frames, clip.phones) for clip in corpus.clips]
        digest = zlib.crc32(repr([corpus.content, sizes]).encode())
        if group.all_max([digest, -digest]) != [digest, -digest]:
            raise TrainingError(
                "The processes have different corpora. Give every node the same data.path, "
                "and a data.cache_dir that they share."
            )
