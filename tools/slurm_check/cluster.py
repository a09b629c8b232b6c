"""A Slurm controller and one node, which keep everything in one folder."""

import os
import re
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tools.host import leave_the_network, run

# Each job gets the whole node, as on many clusters, and it has CPUs for several tasks.
_CONFIGURATION = """
ClusterName=check
SlurmctldHost=localhost
SlurmUser=root
AuthType=auth/none
CredType=cred/none
AuthInfo=cred_expire=5
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SlurmdParameters=config_overrides
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MinJobAge=3600
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=16 Gres=gpu:2
PartitionName=all Nodes=localhost Default=YES OverSubscribe=EXCLUSIVE
"""
_GPUS = "Name=gpu File=/dev/full\nName=gpu File=/dev/zero\n"  # Slurm wants a device for each
_ENDED = ("COMPLETED", "FAILED", "TIMEOUT", "CANCELLED", "NODE_FAIL")


def _wait_until(condition: Callable[[], object], what: str, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"FAILED: {what} took more than {seconds:.0f} s.")
        time.sleep(1)


@contextmanager
def running(folder: Path) -> Iterator[None]:
    """Start Slurm in a network of its own. Slurm's commands reach it within this block."""
    leave_the_network()
    socket.sethostname("localhost")
    # With 127.0.0.1 alone, the resolver takes the machine to have no IPv4.
    run("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
    for name in ("state", "spool"):
        (folder / name).mkdir(parents=True)
    (folder / "slurm.conf").write_text(_CONFIGURATION.format(folder=folder))
    (folder / "gres.conf").write_text(_GPUS)
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    with ExitStack() as stack:
        for daemon in ("slurmctld", "slurmd"):
            log = stack.enter_context((folder / f"{daemon}.log").open("w"))
            process = stack.enter_context(subprocess.Popen([daemon, "-D"], stdout=log, stderr=log))
            stack.callback(process.terminate)
        _wait_until(lambda: "idle" in run("sinfo"), "Starting Slurm", 60)
        stack.callback(run, "scancel", "--signal=KILL", "--full", "--user=root")
        yield


def run_job(*arguments: object, folder: Path) -> dict[str, str]:
    """Submit a job from `folder` and wait for its end. Return what `scontrol` says of it."""
    number = run("sbatch", "--parsable", *arguments, cwd=folder).split()[-1]

    def facts() -> dict[str, str]:
        return dict(re.findall(r"(\w+)=(\S+)", run("scontrol", "show", "job", number)))

    _wait_until(lambda: facts()["JobState"] in _ENDED, f"Job {number}", 1800)
    return facts()
