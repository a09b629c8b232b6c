"""The `doctor` command, which reports what this machine supports."""

from collections.abc import Sequence

from fastspeech.cli.application import launch


def main(arguments: Sequence[str]) -> int:
    # With nothing to read, it does without Hydra, which a bare node may lack.
    return launch("doctor", _run, arguments) if arguments else _run()


def _run(*_: object) -> int:
    from fastspeech.doctor import examine

    return 0 if examine() else 1
