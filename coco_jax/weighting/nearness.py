"""ReMERT's factor (Liu et al., 2021): more weight near an episode's end, and less so with time."""

import jax.numpy as jnp

from coco_jax.config import Config
from coco_jax.replay import buffer
from coco_jax.types import Array, Metrics, Spec, Tree
from coco_jax.weighting.base import Batch, Weighting

_FLATTENING_UPDATES = 1_000_000


def nearness(config: Config, spec: Spec) -> Weighting:
    """The state counts updates, as far as they matter."""

    def update(updates: Array, batch: Batch, _: Tree) -> tuple[Array, Array, Metrics]:
        steps = buffer.steps_to_end(batch.replay, batch.slots)
        if config.nearness_form == "hard":
            weights = jnp.where(steps < jnp.median(steps), 0.6, 0.4)
        else:
            near, flat = 1 - steps / jnp.maximum(steps.max(), 1), updates / _FLATTENING_UPDATES
            weights = jnp.clip(3 * near - 0.3, 0.4 + 0.4 * flat, 1.6 - 0.4 * flat)
        updates = jnp.minimum(updates + 1, _FLATTENING_UPDATES)
        return weights, updates, {"weight_nearness": weights.mean()}

    return Weighting(update, init=lambda key: jnp.int32(0))
