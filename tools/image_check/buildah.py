"""The equivalents of `docker build` and `docker run` in buildah, which needs no daemon."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from tools.host import run


class Buildah:
    def __init__(self, folder: Path) -> None:
        storage = f"--root={folder}/images", f"--runroot={folder}/run", "--storage-driver=vfs"
        self._program = "buildah", *storage

    def __call__(self, *arguments: object) -> str:
        return run(*self._program, *arguments).strip()

    def build(self, arguments: Sequence[str], context: Path) -> str:
        """Do what `docker build` would with these arguments, in the folder `context`."""
        return run(
            *self._program, "bud", "--pull-never", "--isolation=chroot", *arguments, cwd=context
        )

    def run_command(self, arguments: Sequence[str]) -> list[str]:
        """Return the command that does what `docker run` would, in a new container."""
        parser = argparse.ArgumentParser(prog="docker run")
        parser.add_argument("--user", required=True)
        parser.add_argument("-v", dest="volumes", action="append", default=[])
        parser.add_argument("-e", dest="variables", action="append", default=[])
        parser.add_argument("--rm", action="store_true")
        for needs_an_engine in ("--gpus", "--shm-size", "-p"):
            parser.add_argument(needs_an_engine)
        parser.add_argument("image")
        parser.add_argument("command", nargs=argparse.REMAINDER)
        given = parser.parse_args(arguments)

        options = [f"--volume={volume}" for volume in given.volumes]
        # Docker gives this home to a user id that has no account.
        options += [f"--env={variable}" for variable in ("HOME=/", *given.variables)]
        container = self("from", "--pull-never", given.image)
        start = "run", "--isolation=chroot", f"--user={given.user}"
        return [*self._program, *start, *options, container, "--", *given.command]
