"""The policy's distribution over actions in [-1, 1]."""

import math
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp

from coco_jax.types import Array


class TanhGaussian(NamedTuple):
    """tanh of a diagonal Gaussian. Callers draw the noise, so that they can draw it in bulk."""

    mean: Array
    log_std: Array

    def action(self, noise: Array) -> Array:
        """The action for standard normal `noise`. Zeros give the deterministic action."""
        return jnp.tanh(self._unsquashed(noise))

    def log_prob(self, noise: Array) -> Array:
        """The log-density of `action(noise)`, finite also where tanh saturates."""
        u = self._unsquashed(noise)
        gaussian = -0.5 * noise**2 - self.log_std - 0.5 * math.log(2 * math.pi)
        log_slope = 2 * (math.log(2) - u - jax.nn.softplus(-2 * u))
        return jnp.sum(gaussian - log_slope, axis=-1)

    def _unsquashed(self, noise: Array) -> Array:
        chex.assert_equal_shape([self.mean, self.log_std, noise])
        return self.mean + jnp.exp(self.log_std) * noise
