# A search over settings. A trial's objective is the mean final return of all its seeds.
#   wandb sweep experiments/sweep_settings.yaml
#   wandb agent <the id that it prints>
program: experiments.mujoco
project: coco-jax
command: ["${env}", "${interpreter}", "-m", "${program}", "--wandb=online", "${args}"]
method: bayes
run_cap: 30
metric: {name: objective, goal: maximize}
parameters:
  algo: {value: coco}
  env: {value: Hopper-v4}
  seeds: {value: 10}
  steps: {value: 300000}
  learning_rate: {distribution: log_uniform_values, min: 0.0001, max: 0.003}
  gamma: {values: [0.98, 0.99, 0.995]}
  hidden: {values: [[128, 128], [256, 256]]}
  normalise_obs: {values: [false, true]}
