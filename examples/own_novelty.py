"""A novelty estimator of your own: the distance to the nearest of some remembered states.

python -m experiments.mujoco --algo=acre --novelty=examples.own_novelty:nearest --beta=0.01
"""

import jax.numpy as jnp

from coco_jax import Config, Estimator
from coco_jax.types import Array, Key, Metrics


def nearest(config: Config, size: int) -> Estimator:
    """The state is a few hundred rows of the replay. Each input has `size` values."""
    remembered = min(256, config.novelty_sample)

    def init(key: Key) -> Array:
        return jnp.zeros((remembered, size))

    def fit(memory: Array, inputs: Array, key: Key) -> tuple[Array, Metrics]:
        memory = inputs[:remembered]  # The inputs are a uniform sample already.
        return memory, {"spread": memory.std(axis=0).mean()}

    def score(memory: Array, inputs: Array) -> Array:
        gaps = (inputs[:, None] - memory) / (memory.std(axis=0) + 1e-3)
        return jnp.linalg.norm(gaps, axis=-1).min(axis=1)

    return Estimator(init, fit, score)
