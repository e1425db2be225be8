"""CoCo's entropy factor: more weight where the policy is less sure."""

import jax.numpy as jnp

from coco_jax.config import Config
from coco_jax.types import Array, Metrics, Spec, Tree
from coco_jax.weighting.base import Batch, Weighting


def min_max_scaled(values: Array) -> Array:
    """`values` stretched onto [0, 1]. If all are equal, 1."""
    span = values.max() - values.min()
    return jnp.where(span == 0, 1, (values - values.min()) / jnp.where(span == 0, 1, span))


def entropy(config: Config, spec: Spec) -> Weighting:
    """The policy's mean log deviation or entropy, now or when stored, scaled over the batch."""
    stored = config.entropy_from == "stored"

    def update(state: Tree, batch: Batch, _: Tree) -> tuple[Array, Tree, Metrics]:
        weights = min_max_scaled(state[batch.slots] if stored else batch.policy.uncertainty())
        return weights, state, {"weight_entropy": weights.mean()}

    if not stored:
        return Weighting(update)
    return Weighting(
        update,
        init=lambda key: jnp.zeros(config.rows(config.buffer_size), jnp.float32),
        observe=lambda state, batch: state.at[batch.slots].set(batch.policy.uncertainty()),
    )
