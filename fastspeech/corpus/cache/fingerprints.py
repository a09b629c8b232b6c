"""A digest of each clip's audio, remembered so that a second run need not read it all again."""

import json
import time
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

from fastspeech.audio import MelSettings, read_recording
from fastspeech.audio.io import check_header
from fastspeech.common import files
from fastspeech.common.digests import digest, file_digest
from fastspeech.corpus.clips import Clip, Skip
from fastspeech.errors import AudioError

# A file younger than this could change again within one tick of its file system's clock.
_SETTLED_SECONDS = 3


def short_digest(value: object) -> str:
    """Return a digest of plain data, to name the folder of what is made from it."""
    return digest(value)[:24]


def _identity(clip: Clip) -> str | None:
    """Return a key that changes whenever the clip's file does, or None if there is no sure one.

    It includes the ctime, which unlike the mtime cannot be set back.
    """
    try:
        stat = clip.audio.stat()
    except OSError:
        return None
    if time.time() - stat.st_ctime < _SETTLED_SECONDS:
        return None
    place = f"{clip.audio} {clip.segment}" if clip.segment else clip.audio
    return f"{place} {stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


def _read(clip: Clip) -> str | Skip:
    """Return the digest of a clip's audio, or a skip if it is unreadable."""
    try:
        if clip.segment:  # its file may be hours long, and hold a thousand other clips
            return read_recording(clip.audio, MelSettings().sample_rate, clip.segment).digest
        check_header(clip.audio)
    except AudioError as error:
        return clip.skip(error.reason, error.detail)
    return file_digest(clip.audio)


def fingerprint(
    clips: Sequence[Clip], pool: Executor, memory: Path
) -> tuple[list[Clip], list[str], list[Skip]]:
    """Return the readable clips, a digest of each one's audio, and skips for the rest.

    The file `memory` keeps the digests for the next run.
    """
    try:
        known = dict(json.loads(memory.read_bytes()))
    except (OSError, TypeError, ValueError):
        known = {}
    keys = [_identity(clip) for clip in clips]
    fresh = pool.map(_read, [c for c, key in zip(clips, keys, strict=True) if key not in known])
    results = [known[key] if key in known else next(fresh) for key in keys]
    current = {k: r for k, r in zip(keys, results, strict=True) if k and isinstance(r, str)}
    if current != known:
        with files.replacing(memory) as partial:
            partial.write_text(json.dumps(current))
    passed = [clip for clip, result in zip(clips, results, strict=True) if isinstance(result, str)]
    digests = [result for result in results if isinstance(result, str)]
    return passed, digests, [result for result in results if isinstance(result, Skip)]
