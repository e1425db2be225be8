"""A classifier that tells one set of (state, action) pairs from the replay's."""

import chex
import jax
import jax.numpy as jnp

from coco_jax.config import Config
from coco_jax.networks import MLP, Trainable
from coco_jax.types import Array, Key, Spec, Tree
from coco_jax.weighting.base import Batch

# The ratio exp(z/T) is scaled to mean 1 as a softmax, which cannot overflow.
FORMS = {"sigmoid": jax.nn.sigmoid, "ratio": lambda x: len(x) * jax.nn.softmax(x)}


def classifier_loss(replay_logits: Array, example_logits: Array) -> Array:
    """Cross-entropy per pair of samples. At its minimum a logit is the log of the density ratio."""
    chex.assert_rank(replay_logits, 1)
    chex.assert_equal_shape([replay_logits, example_logits])
    return jax.nn.softplus(replay_logits) + jax.nn.softplus(-example_logits)


class Classifier:
    def __init__(self, config: Config, spec: Spec) -> None:
        self._network = MLP(config.classifier_hidden, precision=config.precision)
        self._config = config
        # The agents for discrete actions show it their network's last hidden layer.
        seen = config.hidden[-1] if spec.discrete else spec.obs_size
        self._input_size = seen + spec.action_size

    def init(self, key: Key) -> Trainable:
        return Trainable.of(self._network.init(key, jnp.zeros(self._input_size)))

    def weigh(
        self, state: Trainable, batch: Batch, examples: tuple[Array, Array]
    ) -> tuple[Array, Trainable, Array]:
        """Takes one step. Gives the batch's weights after it, the state, and the loss before it."""
        config = self._config
        replayed, wanted = (
            jnp.concatenate([batch.normalise(obs), action], axis=-1)
            for obs, action in (batch.transitions[:2], examples)
        )

        def loss(params: Tree) -> tuple[Array, None]:
            logits = self._logits(params, jnp.concatenate([replayed, wanted]))
            return classifier_loss(*jnp.split(logits, 2)).mean(), None

        state, value, _ = state.step(loss, config.classifier_learning_rate)
        logits = self._logits(state.params, replayed)
        return FORMS[config.classifier_form](logits / config.classifier_temperature), state, value

    def _logits(self, params: Tree, inputs: Array) -> Array:
        return jnp.squeeze(self._network.apply(params, inputs), -1)  # type: ignore[arg-type]
