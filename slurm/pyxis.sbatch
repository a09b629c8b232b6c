#!/bin/bash
# Train on one GPU in the Docker image, through the Pyxis plugin. The working folder must have
# fastspeech.sqsh, the corpus in my_recordings/, and work/ for the run and the cache.
# The arguments are further ones of train.py:
#
#     sbatch slurm/pyxis.sbatch precision=fp16_master
#
# Two minutes before its time limit, the job saves and is requeued. It then resumes by itself.
#SBATCH --nodes=1 --ntasks=1 --gpus=1 --cpus-per-task=8 --time=04:00:00
#SBATCH --requeue --open-mode=append --signal=USR1@120

srun --ntasks=1 --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    --container-image="$PWD/fastspeech.sqsh" \
    --container-mounts="$PWD/my_recordings:/data:ro,$PWD/work:/workspace" \
    --container-workdir=/workspace \
    fastspeech train data.path=/data "$@"
code=$?
if [ $code = 138 ]; then # stopped by SIGUSR1
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $code
