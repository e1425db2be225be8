"""Continuous control: `python -m experiments.mujoco --algo=coco --seeds=10`."""

from coco_jax import cli

if __name__ == "__main__":
    cli.run(cli.train)
