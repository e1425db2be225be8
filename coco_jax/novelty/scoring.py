"""An estimator as agents use it: on states, or states and actions, with its results checked."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from coco_jax.config import Config
from coco_jax.errors import UsageError
from coco_jax.novelty.base import Estimator
from coco_jax.types import Array, Key, Metrics, Spec, Transition, Tree

VIEWED_ROWS = 1_000


class Scorer:
    def __init__(self, config: Config, spec: Spec, factory: Callable[..., Estimator]) -> None:
        self._with_action = config.novelty_input == "state_action"
        self.size = spec.obs_size + spec.action_size * self._with_action
        self._estimator = factory(config, self.size)

    def init(self, key: Key, rows: int) -> tuple[Tree, Metrics]:
        """The state, and zeros for the metrics of a fit to this many rows."""
        state, sample = self._estimator.init(key), jnp.zeros((rows, self.size), jnp.float32)
        _, metrics = jax.eval_shape(self._estimator.fit, state, sample, key)
        return state, dict.fromkeys(metrics, jnp.float32(0))

    def inputs(self, obs: Array, action: Array) -> Array:
        return jnp.concatenate([obs, action], -1) if self._with_action else obs

    def observe(self, state: Tree, chunk: Transition) -> Tree:
        inputs = self.inputs(chunk.obs, chunk.action)
        return self._estimator.observe(state, inputs.reshape(-1, self.size))

    def fit(self, state: Tree, sample: Array, key: Key) -> tuple[Tree, Metrics]:
        state, metrics = self._estimator.fit(state, sample, key)
        return state, jax.tree.map(jnp.float32, metrics)

    def view(self, state: Tree, visited: Array) -> dict[str, Array]:
        """Arrays for the picture of exploration, from a uniform sample of the run's inputs."""
        visited = visited[:VIEWED_ROWS]
        scored = {"inputs": visited, "novelty": self.score(state, visited)}
        return scored | self._estimator.describe(state)

    def score(self, state: Tree, inputs: Array) -> Array:
        scores = self._estimator.score(state, inputs)
        if jnp.shape(scores) != (len(inputs),):
            raise UsageError(
                f"A novelty estimator scored {len(inputs)} rows with the shape "
                f"{jnp.shape(scores)}. It must give one number per row."
            )
        return scores.astype(jnp.float32)
