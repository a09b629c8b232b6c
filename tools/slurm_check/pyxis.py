"""`srun` for a Slurm that lacks Pyxis: the command runs on the host, in the mounts' own folders.

python pyxis.py REAL_SRUN ARGUMENTS...
"""

import os
import sys


def main() -> None:
    srun, *arguments = sys.argv[1:]
    of_pyxis = dict(word.split("=", 1) for word in arguments if word.startswith("--container-"))
    words = [word for word in arguments if not word.startswith("--container-")]
    if of_pyxis:
        words.insert(0, f"--chdir={of_pyxis['--container-workdir']}")
        for mount in of_pyxis["--container-mounts"].split(","):
            source, target, *_ = mount.split(":")
            words = [word.replace(f"={target}", f"={source}") for word in words]
    os.execv(srun, [srun, *words])


if __name__ == "__main__":
    main()
