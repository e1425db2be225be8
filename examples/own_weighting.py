"""A replay weight of your own: more weight on samples with a large Bellman error.

python -m experiments.mujoco --algo=sac --weighting=examples.own_weighting:surprise --seeds=10
"""

import jax.numpy as jnp

from coco_jax import Config, Weighting
from coco_jax.types import Array, Key, Metrics, Spec
from coco_jax.weighting import Batch


def surprise(config: Config, spec: Spec) -> Weighting:
    """Weights of 1 to 2, by each error's size against the running mean, which is the state."""

    def init(key: Key) -> Array:
        return jnp.float32(1)

    def update(usual: Array, batch: Batch, key: Key) -> tuple[Array, Array, Metrics]:
        assert batch.td_error is not None
        error = abs(batch.td_error).mean(axis=0)  # Over the two critics.
        usual = 0.99 * usual + 0.01 * error.mean()
        weights = 1 + error / (error + usual + 1e-8)
        return weights, usual, {"usual_error": usual}

    return Weighting(update, init)
