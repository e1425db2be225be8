"""A classifier that tells one set of (state, action) pairs from the replay's."""

import chex
import jax
import jax.numpy as jnp

from coco_jax.config import Config
from coco_jax.networks import MLP, Trainable
from coco_jax.types import Array, Key, Spec, Tree


def classifier_loss(replay_logits: Array, example_logits: Array) -> Array:
    """Cross-entropy per pair of samples. At its minimum a logit is the log of the density ratio."""
    chex.assert_rank(replay_logits, 1)
    chex.assert_equal_shape([replay_logits, example_logits])
    return jax.nn.softplus(replay_logits) + jax.nn.softplus(-example_logits)


class Classifier:
    """Its inputs are observations and actions, joined along the last axis."""

    def __init__(self, config: Config, spec: Spec) -> None:
        self._network = MLP(config.classifier_hidden, precision=config.precision)
        self._learning_rate = config.classifier_learning_rate
        self._input_size = spec.obs_size + spec.action_size

    def init(self, key: Key) -> Trainable:
        return Trainable.of(self._network.init(key, jnp.zeros(self._input_size)))

    def logits(self, params: Tree, inputs: Array) -> Array:
        return jnp.squeeze(self._network.apply(params, inputs), -1)  # type: ignore[arg-type]

    def step(self, state: Trainable, replayed: Array, examples: Array) -> tuple[Trainable, Array]:
        """One step, and the loss before it."""

        def loss(params: Tree) -> tuple[Array, None]:
            logits = self.logits(params, jnp.concatenate([replayed, examples]))
            return classifier_loss(*jnp.split(logits, 2)).mean(), None

        state, value, _ = state.step(loss, self._learning_rate)
        return state, value
