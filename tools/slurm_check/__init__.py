"""Submit the scripts in slurm/ to a Slurm of one node, on loopback: `make slurm-check`.

The scripts are submitted as they are, with other resources on sbatch's command line. The node's
GPUs exist only in Slurm's books, so training is on the CPU. Pyxis is left out: see `pyxis.py`.

Each script runs twice, with the same settings. One job has all the time that it needs. The other
reaches its time limit, and must save, be requeued, resume, and end with the same weights.
"""
