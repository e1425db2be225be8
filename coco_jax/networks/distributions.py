"""Policies' distributions over actions. Callers draw the noise, and so can draw it in bulk."""

import math
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp

from coco_jax.types import Array


def _log_normal(noise: Array, log_std: Array) -> Array:
    return -0.5 * noise**2 - log_std - 0.5 * math.log(2 * math.pi)


class TanhGaussian(NamedTuple):
    """tanh of a diagonal Gaussian."""

    mean: Array
    log_std: Array

    def action(self, noise: Array) -> Array:
        """The action for standard normal `noise`. Zeros give the deterministic action."""
        return jnp.tanh(self._unsquashed(noise))

    def log_prob(self, noise: Array) -> Array:
        """The log-density of `action(noise)`, finite also where tanh saturates."""
        log_slope = self._log_slope(self._unsquashed(noise))
        return jnp.sum(_log_normal(noise, self.log_std) - log_slope, axis=-1)

    def uncertainty(self) -> Array:
        return self.log_std.mean(axis=-1)

    def _log_slope(self, u: Array) -> Array:
        return 2 * (math.log(2) - u - jax.nn.softplus(-2 * u))

    def _unsquashed(self, noise: Array) -> Array:
        chex.assert_equal_shape([self.mean, self.log_std, noise])
        return self.mean + jnp.exp(self.log_std) * noise


class FlooredTanhGaussian(TanhGaussian):
    """As Tonic has it, with `log(1 - a**2 + 1e-6)` for the squashing term."""

    def _log_slope(self, u: Array) -> Array:
        return jnp.logaddexp(super()._log_slope(u), math.log(1e-6))


class Deterministic(NamedTuple):
    mean: Array  # In [-1, 1].

    def uncertainty(self) -> Array:
        return jnp.zeros_like(self.mean[..., 0])

    def action(self, noise: Array) -> Array:
        """`noise` is in the units of actions."""
        return jnp.clip(self.mean + noise, -1, 1)


class Gaussian(NamedTuple):
    """A diagonal Gaussian. Its actions are clipped only where they meet the task."""

    mean: Array
    log_std: Array

    def action(self, noise: Array) -> Array:
        return self.mean + jnp.exp(self.log_std) * noise

    def log_density(self, action: Array) -> Array:
        chex.assert_equal_shape([self.mean, action])
        noise = (action - self.mean) * jnp.exp(-self.log_std)
        return jnp.sum(_log_normal(noise, self.log_std), axis=-1)

    def divergence(self, other: "Gaussian") -> Array:
        """KL(self || other)."""
        log_ratio, gap = self.log_std - other.log_std, self.mean - other.mean
        terms = jnp.expm1(2 * log_ratio) + gap**2 * jnp.exp(-2 * other.log_std) - 2 * log_ratio
        return 0.5 * jnp.sum(terms, axis=-1)


class Categorical(NamedTuple):
    """Its actions are one-hot."""

    logits: Array

    def action(self, noise: Array) -> Array:
        """A draw for standard normal `noise`, made into Gumbel noise. Zeros give the likeliest."""
        gumbel = -jnp.log(-jax.scipy.special.log_ndtr(noise))
        return jax.nn.one_hot(jnp.argmax(self.logits + gumbel, axis=-1), self.logits.shape[-1])

    def log_density(self, action: Array) -> Array:
        chex.assert_equal_shape([self.logits, action])
        return jnp.sum(jax.nn.log_softmax(self.logits) * action, axis=-1)

    def uncertainty(self) -> Array:
        """The entropy."""
        return -self.log_density(jax.nn.softmax(self.logits))
