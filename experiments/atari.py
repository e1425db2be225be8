"""Atari: `python -m experiments.atari --algo=a2c_coco --env=Freeway-v5 --seeds=3`."""

import functools

from coco_jax import cli

if __name__ == "__main__":
    cli.run(functools.partial(cli.train, algo="a2c_coco", env="Freeway-v5"))
