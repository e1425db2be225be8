"""CoCo's confidence factor: more weight near an episode's end, and on rows seldom drawn."""

import jax.numpy as jnp

from coco_jax.config import Config
from coco_jax.replay import buffer
from coco_jax.types import Array, Metrics, Spec, Tree
from coco_jax.weighting.base import Batch, Weighting

_STEPS = {"to_end": buffer.steps_to_end, "from_start": buffer.steps_from_start}


def from_counts(steps_and_draws: Array, decay: float) -> Array:
    return jnp.exp(decay ** steps_and_draws.astype("float32"))


def confidence(config: Config, spec: Spec) -> Weighting:
    """`exp(decay ** (steps + draws))`. The state counts each slot's draws."""

    def update(draws: Array, batch: Batch, _: Tree) -> tuple[Array, Array, Metrics]:
        draws = draws.at[batch.slots].add(1)
        steps = _STEPS[config.confidence_steps](batch.replay, batch.slots)
        weights = from_counts(steps + draws[batch.slots], config.confidence_decay)
        return weights, draws, {"weight_confidence": weights.mean()}

    return Weighting(
        update,
        init=lambda key: jnp.zeros(config.rows(config.buffer_size), jnp.int32),
        observe=lambda draws, batch: draws.at[batch.slots].set(0),
    )
