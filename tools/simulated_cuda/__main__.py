"""Run a script, or a module after `-m`, on the simulated device."""

import runpy
import sys
from pathlib import Path

from tools import simulated_cuda

match sys.argv[1:]:
    case ["-m", module, *arguments]:
        simulated_cuda.install()
        sys.argv = [module, *arguments]
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    case [script, *arguments] if not script.startswith("-"):
        sys.path.insert(0, str(Path(script).resolve().parent))
        simulated_cuda.install()
        sys.argv = [script, *arguments]
        runpy.run_path(script, run_name="__main__")
    case _:
        sys.exit(simulated_cuda.__doc__)
