#!/usr/bin/env bash
# One study on two GPUs of each of two nodes, which survives pre-emption and the time limit:
#   sbatch experiments/slurm.sh --algo=sac,coco --seeds=40
# Submit it from a folder that all nodes share, with coco-jax's environment active.
#SBATCH --job-name=coco-jax
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --gpus-per-node=2
#SBATCH --cpus-per-task=16
#SBATCH --mem-per-cpu=4G
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=TERM@120

# SLURM sends the tasks SIGTERM two minutes before the limit, and when it pre-empts them. Each
# then saves and exits with 143. A requeued job runs this same command, which goes on from there.
srun --kill-on-bad-exit=0 python -m experiments.mujoco --distributed "$@"
status=$?
if [[ $status == 143 ]]; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
