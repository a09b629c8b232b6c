"""Logging to standard error, and turning a user's mistake into a message and an exit code."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr
from pathlib import Path
from typing import Any, TextIO, cast

from fastspeech.errors import ConfigError, FastSpeechError

_KILLED_BY_SIGPIPE = 141  # as a shell reports that signal, which Windows lacks


class _TqdmHandler(logging.Handler):
    """A log handler that writes above any progress bars."""

    def emit(self, record: logging.LogRecord) -> None:
        bars = sys.modules.get("tqdm")  # it is slow to import, and without it there is no bar
        (bars.tqdm.write if bars else print)(record.getMessage(), file=sys.stderr)


class _TolerantStream:
    """A stream that discards its output once its reader has gone.

    Ctrl-C also ends a `tee` that reads standard error, and the run must still be saved.
    """

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:
            _discard(self._stream)
        return len(text)


def _discard(stream: TextIO) -> None:
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


class _Terminated(KeyboardInterrupt):
    """SIGTERM, as an exception."""


@contextmanager
def _cleaning_up_on_sigterm() -> Iterator[None]:
    """Make SIGTERM unwind a command as Ctrl-C does, so that no partial file stays."""

    def stop(*_: object) -> None:
        raise _Terminated

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, stop))
        yield


def exit_code_of(action: Callable[[], int]) -> int:
    """Run `action` with logging set up, report any expected error, and return the exit code.

    Calls may be nested: each job of a sweep makes one, perhaps in a process of its own.
    """
    log, handler = logging.getLogger("fastspeech"), _TqdmHandler()
    if not any(isinstance(other, _TqdmHandler) for other in log.handlers):
        log.setLevel(logging.INFO)
        log.addHandler(handler)
    try:
        with redirect_stderr(cast(TextIO, _TolerantStream(sys.stderr))), _cleaning_up_on_sigterm():
            code = action()
            sys.stdout.flush()
            return code
    except BrokenPipeError:  # the reader has what it wanted, as with `| head`
        _discard(sys.stdout)  # or Python would flush once more as it exits, and complain
        return _KILLED_BY_SIGPIPE
    except FastSpeechError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2 if isinstance(error, ConfigError) else 1
    except OSError as error:
        print(f"Error: {error}. Check the path, its permissions and free space.", file=sys.stderr)
        return 1
    except _Terminated:
        print("Terminated.", file=sys.stderr)
        return 128 + signal.SIGTERM
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    finally:
        log.removeHandler(handler)
