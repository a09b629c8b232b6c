"""The `info` command, which describes a voice without loading its model."""

import sys
from pathlib import Path

from fastspeech.cli.application import Job
from fastspeech.common.terminal import printable
from fastspeech.config.info import InfoConfig
from fastspeech.voice import VoiceFile

_NOT_STATED = "(not stated)"
_LABEL_WIDTH = 12


def _describe(voice: VoiceFile) -> dict[str, list[str]]:
    """Return the lines to print, by their label."""
    info, size = voice.info, Path(voice.source).stat().st_size
    return {
        "Name": [info.name or _NOT_STATED],
        "Author": [info.author or _NOT_STATED],
        "Licence": [info.licence or _NOT_STATED],
        "Credits": list(info.credits) or [_NOT_STATED],
        "Language": [voice.language],
        "Can clone": ["yes" if voice.can_clone else "no"],
        "Speakers": [speaker.name for speaker in voice.speakers],
        "Parameters": [f"{sum(weight.size for weight in voice.weights.values()):,}"],
        "Size": [f"{size:,} bytes ({size / 1e6:.1f} MB)"],
    }


def run(job: Job[InfoConfig]) -> int:
    encoding = sys.stdout.encoding or "utf-8"  # a pipe on Windows has a code page
    for label, lines in _describe(VoiceFile.load(job.config.ckpt)).items():
        for index, line in enumerate(lines):
            start = "" if index else f"{label}:"
            shown = printable(line).encode(encoding, "backslashreplace").decode(encoding)
            print(f"{start:{_LABEL_WIDTH}}{shown}")
    return 0
