# Forty seeds, in four blocks that agents can take on different machines:
#   wandb sweep experiments/sweep_seeds.yaml
#   wandb agent <the id that it prints>
# `coco-jax report runs` then merges the blocks.
program: experiments.mujoco
project: coco-jax
command: ["${env}", "${interpreter}", "-m", "${program}", "--wandb=online", "${args}"]
method: grid
metric: {name: objective, goal: maximize}
parameters:
  algo: {value: coco}
  env: {value: HalfCheetah-v4}
  seeds: {value: 10}
  first_seed: {values: [0, 10, 20, 30]}
