import os
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.helpers.processes import read_metrics
from fastspeech.voice import VoiceFile
from tools.host import ROOT, copy_demo_corpus, install_programs, require
from tools.slurm_check import cluster

_PROGRAMS = {
    "slurmctld": "slurmctld",
    "slurmd": "slurmd",
    "sbatch": "slurm-client",
    "ip": "iproute2",
}
# The scripts ask for their signal two minutes ahead, and Slurm looks at the clock twice a minute.
# So with this limit, the signal comes after 30 to 60 s.
_SHORT_LIMIT = "--time=3"
_SECONDS_OF_TRAINING = 75
_TRIAL_STEPS = 60
_BATCH_FRAMES = 1600


class Case(NamedTuple):
    script: str
    processes: int
    resources: tuple[str, ...]
    keys: tuple[str, ...]
    runs: str  # the folder that its runs go to


_CASES = [
    Case("pyxis.sbatch", 1, (), (), "work/runs"),
    Case(
        "torchrun.sbatch",
        2,
        ("--nodes=1", "--gpus-per-node=2"),
        ("data.path=my_recordings",),
        "runs",
    ),
]


class FinishedJob(NamedTuple):
    run_dir: Path
    restarts: int
    log: str


def _submit(case: Case, folder: Path, steps: int, *limit: str) -> FinishedJob:
    resources = *case.resources, "--cpus-per-task=2", *limit
    keys = (
        "init_from=null",
        "precision=fp16_master",
        f"train.max_steps={steps}",
        f"train.batch_frames={_BATCH_FRAMES}",
    )
    script = ROOT / "slurm" / case.script
    facts = cluster.run_job(*resources, script, *case.keys, *keys, folder=folder)
    log = Path(facts["StdOut"]).read_text()
    require(facts["JobState"] == "COMPLETED", f"job {facts['JobId']} completes {steps} steps", log)
    return FinishedJob(folder / case.runs / facts["JobId"], int(facts["Restarts"]), log)


def _check(case: Case, folder: Path) -> None:
    print(f"\n{case.script}, with {case.processes} of the node's GPUs", flush=True)
    trial = _submit(case, folder, _TRIAL_STEPS)
    rate = max(line["frames_per_second"] for line in read_metrics(trial.run_dir))
    steps = round(_SECONDS_OF_TRAINING * rate / (_BATCH_FRAMES * case.processes))

    whole = _submit(case, folder, steps)
    trainers = re.findall(r"processes=(\d+)", whole.log), whole.log.count("Corpus: ")
    require(trainers == ([str(case.processes)], 1), "it starts one run, of that size", whole.log)

    cut = _submit(case, folder, steps, _SHORT_LIMIT)
    saved = re.findall(r"Saved at step (\d+)", cut.log)
    resumed = re.findall(r"Resuming \S+ from step (\d+)", cut.log)
    # A signal as Python starts or exits also requeues the job, with nothing to save.
    require(0 < len(saved) <= cut.restarts, "it saves and is requeued at its limit", cut.log)
    require([*dict.fromkeys(resumed)] == saved, f"it resumes from step {', '.join(saved)}", cut.log)
    first, second = (VoiceFile.load(job.run_dir).weights for job in (whole, cut))
    same = first.keys() == second.keys() and all(
        (first[name] == second[name]).all() for name in first
    )
    require(same, "its weights are, bit for bit, those of the uninterrupted job", cut.log)


def _stand_in_for_pyxis(folder: Path) -> None:
    folder.mkdir()
    command = [sys.executable, str(Path(__file__).with_name("pyxis.py")), str(shutil.which("srun"))]
    (folder / "srun").write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    (folder / "srun").chmod(0o755)


def main() -> None:
    install_programs(_PROGRAMS)
    with tempfile.TemporaryDirectory(prefix="slurm-check-") as name:
        folder = Path(name)
        copy_demo_corpus(folder / "my_recordings", 40)
        (folder / "work").mkdir()
        _stand_in_for_pyxis(folder / "bin")
        path = [folder / "bin", Path(sys.executable).parent, os.environ["PATH"]]
        os.environ["PATH"] = os.pathsep.join(map(str, path))
        os.environ["FASTSPEECH_CACHE"] = str(folder / "work/cache")
        os.environ["FASTSPEECH_DATA"] = str(folder / "work/data")
        with cluster.running(folder / "slurm"):
            for case in _CASES:
                _check(case, folder)
    print("\nslurm-check passed.")


main()
