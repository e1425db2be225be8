"""ACRE's estimator: a state is novel where a Gaussian mixture of the replay is thin."""

import jax
import jax.numpy as jnp

from coco_jax import lockstep
from coco_jax.config import Config
from coco_jax.novelty import mixture
from coco_jax.novelty.base import Estimator
from coco_jax.novelty.mixture import Mixture
from coco_jax.types import Array, Key, Metrics

LOG_DENSITY_RANGE = (-20.0, 2.0)


def density(config: Config, size: int) -> Estimator:
    """`-clip(log p)`. The first fit starts from k-means, and each later one from the last."""

    def start(key: Key, inputs: Array) -> Mixture:
        return mixture.from_kmeans(
            key, inputs, config.mixture_components, config.mixture_covariance
        )

    def init(key: Key) -> Mixture:
        shapes = jax.eval_shape(start, key, jnp.zeros((1, size), jnp.float32))
        return jax.tree.map(jnp.zeros_like, shapes)

    def fit(state: Mixture, inputs: Array, key: Key) -> tuple[Mixture, Metrics]:
        fitted_before = lockstep.largest(state.weights.any())
        state = jax.lax.cond(fitted_before, lambda: state, lambda: start(key, inputs))
        fitted = mixture.fit(state, inputs, config.mixture_iterations)
        return fitted.mixture, {"log_density": fitted.log_likelihood}

    def score(state: Mixture, inputs: Array) -> Array:
        return -jnp.clip(mixture.log_density(state, inputs), *LOG_DENSITY_RANGE)

    return Estimator(init, fit, score, describe=Mixture._asdict)
