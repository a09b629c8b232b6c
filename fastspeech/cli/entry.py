"""The entry point, which runs the command that a command line names."""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib import import_module

from fastspeech.cli.application import launch
from fastspeech.cli.console import exit_code_of
from fastspeech.cli.help import help_text, usage, version
from fastspeech.common import files, user_data
from fastspeech.common.caches import move_unwritable_caches
from fastspeech.common.extras import is_installed
from fastspeech.config.conf_files import SCHEMAS
from fastspeech.errors import ConfigError

_SPEAKING = {"infer", "info", "serve"}  # the commands of a speaking-only install
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_HELP = {"--help", "-h"}


def _dispatch(argv: Sequence[str]) -> int:
    if "--version" in argv:
        print(version())
        return 0
    if not argv or argv[0] in _HELP:
        print(usage())
        return 0
    name, arguments = argv[0], argv[1:]
    if name not in SCHEMAS:
        raise ConfigError(f"There is no command {name!r}. Choose from: {', '.join(SCHEMAS)}.")
    if _HELP & set(arguments):
        print(help_text(name))
        return 0
    if name not in _SPEAKING and not (is_installed("torch") or is_installed("librosa")):
        raise ConfigError(
            f"{name} needs the whole package, and this install only speaks. Run: pip install ."
        )
    move_unwritable_caches()
    user_data.move_out_of(files.cache_root())
    command = import_module(f"fastspeech.cli.commands.{name}")
    if hasattr(command, "main"):
        return command.main(arguments)
    return launch(name, command.run, arguments)


def main(argv: Sequence[str] | None = None) -> int:
    """Run `COMMAND key=value ...`, and return the exit code."""
    # Imports make many objects and no garbage, and what is left at the exit need not be searched.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    return exit_code_of(lambda: _dispatch(sys.argv[1:] if argv is None else argv))
