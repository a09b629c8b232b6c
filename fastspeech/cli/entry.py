"""Running a command, and turning a user's mistake into a few lines and an exit code."""

import logging
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any, TextIO, cast

from tqdm import tqdm

from fastspeech import files
from fastspeech.cli import commands
from fastspeech.cli.help import help_text
from fastspeech.errors import ConfigError, FastSpeechError

_COMMANDS = {
    "train": commands.train,
    "infer": commands.infer,
    "prepare": commands.prepare,
    "audit": commands.audit,
    "align": commands.align,
    "evaluate": commands.evaluate,
    "export": commands.export,
    "doctor": commands.doctor,
    "build": commands.build,
}
_HELP = {"--help", "-h"}


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(record.getMessage(), file=sys.stderr)


class _Unbreakable:
    """Ctrl-C also ends the `tee` that reads this stream, and a run must still be saved."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:
            with Path(os.devnull).open("w") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
        return len(text)


def _usage() -> str:
    lines = [f"  {name:9}{help_text(name).splitlines()[0]}" for name in _COMMANDS]
    return "\n".join(["Usage: fastspeech COMMAND [key=value ...] [--help]", "", *lines])


def _dispatch(argv: Sequence[str]) -> int:
    if not argv or argv[0] in _HELP:
        print(_usage())
        return 0
    name, arguments = argv[0], argv[1:]
    if name not in _COMMANDS:
        raise ConfigError(f"There is no command {name!r}. Choose from: {', '.join(_COMMANDS)}.")
    if _HELP & set(arguments):
        print(help_text(name))
        return 0
    files.move_unwritable_caches()
    return _COMMANDS[name](arguments)


def main(argv: Sequence[str] | None = None) -> int:
    """Run `COMMAND key=value ...`, and return the exit code."""
    log, handler = logging.getLogger("fastspeech"), _AboveProgressBars()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        with redirect_stderr(cast(TextIO, _Unbreakable(sys.stderr))):
            return _dispatch(sys.argv[1:] if argv is None else argv)
    except FastSpeechError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2 if isinstance(error, ConfigError) else 1
    except OSError as error:
        print(f"Error: {error}. Check the path, its permissions and free space.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    finally:
        log.removeHandler(handler)
