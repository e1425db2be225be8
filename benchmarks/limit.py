"""The arithmetic limit: how many SAC updates a second the machine's float32 products allow."""

import itertools
import timeit

import jax
import numpy as np

from coco_jax import Config
from coco_jax.types import Spec


def update_flops(config: Config, spec: Spec) -> int:
    """The floating-point operations in the matrix products of one SAC update."""

    def products(inputs: int, outputs: int) -> list[int]:
        return [a * b for a, b in itertools.pairwise((inputs, *config.hidden, outputs))]

    actor = products(spec.obs_size, 2 * spec.action_size)
    critic = products(spec.obs_size + spec.action_size, 1)
    # Training a network takes three passes, less the gradient of its input. Besides that the
    # actor acts at s', and a critic runs as a target and, there and back, in the actor's loss.
    per_sample = 4 * sum(actor) - actor[0] + 2 * (6 * sum(critic) - critic[0])
    return 2 * per_sample * config.batch_size


def matmul_flops_per_second() -> float:
    """The best rate on large float32 products, by NumPy or by JAX on the CPU."""
    square = jax.jit(lambda x: x @ x)
    rates = []
    for size in (1024, 2048, 4096):
        matrix = np.random.default_rng(0).normal(size=(size, size)).astype(np.float32)
        placed = jax.device_put(matrix, jax.devices("cpu")[0])
        for run in (lambda x=placed: square(x).block_until_ready(), lambda x=matrix: x @ x):
            rates.append(2 * size**3 / min(timeit.repeat(run, number=1, repeat=5)))
    return max(rates)
