"""The entry point, which runs the command that a command line names."""

import sys
from collections.abc import Sequence
from importlib import import_module

from fastspeech.cli.application import launch
from fastspeech.cli.console import exit_code_of
from fastspeech.cli.help import help_text, usage, version
from fastspeech.common import files, user_data
from fastspeech.common.caches import move_unwritable_caches
from fastspeech.config.conf_files import SCHEMAS
from fastspeech.errors import ConfigError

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
    move_unwritable_caches()
    user_data.move_out_of(files.cache_root())
    command = import_module(f"fastspeech.cli.commands.{name}")
    if hasattr(command, "main"):
        return command.main(arguments)
    return launch(name, command.run, arguments)


def main(argv: Sequence[str] | None = None) -> int:
    """Run `COMMAND key=value ...`, and return the exit code."""
    return exit_code_of(lambda: _dispatch(sys.argv[1:] if argv is None else argv))
