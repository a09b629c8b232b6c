#!/bin/bash
# Train on several GPUs, with one process for each. The arguments are those of train.py:
#
#     sbatch slurm/torchrun.sbatch data.path=my_recordings
#
# Two minutes before its time limit, the job saves and is requeued. It then resumes by itself.
#SBATCH --nodes=2 --ntasks-per-node=1 --gpus-per-node=8 --cpus-per-task=32 --time=04:00:00
#SBATCH --requeue --open-mode=append --signal=B:USR1@120

# This script takes the signal, because torchrun hides the trainers' exit code.
save_and_requeue() {
    scancel --signal=TERM "$SLURM_JOB_ID"
    wait
    scontrol requeue "$SLURM_JOB_ID"
}
trap save_and_requeue USR1

first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
port=$((20000 + SLURM_JOB_ID % 10000)) # jobs may share a node
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=1 \
    torchrun --nnodes="$SLURM_NNODES" --nproc-per-node="$SLURM_GPUS_ON_NODE" --max-restarts=3 \
    --rdzv-backend=c10d --rdzv-endpoint="$first_node:$port" --rdzv-id="$SLURM_JOB_ID" \
    -m fastspeech train "$@" &
wait $!
