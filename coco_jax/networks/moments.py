"""Running means and variances, to normalise a network's inputs."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp

from coco_jax.types import Array

_MIN_DEVIATION = 0.01


class Moments(NamedTuple):
    mean: Array
    variance: Array
    rows: Array  # A float. Should it stop growing, the moments become very slow moving averages.

    @staticmethod
    def init(size: int) -> "Moments":
        return Moments(jnp.zeros(size, "float32"), jnp.ones(size, "float32"), jnp.float32(0))

    def updated(self, values: Array) -> "Moments":
        """With `values` included. One column of moments pools all dimensions."""
        values = values.reshape(-1, len(self.mean))
        rows = self.rows + len(values)
        share, shift = len(values) / rows, jnp.mean(values - self.mean, axis=0)
        within = (1 - share) * self.variance + share * values.var(axis=0)
        return Moments(self.mean + share * shift, within + share * (1 - share) * shift**2, rows)

    @property
    def deviation(self) -> Array:
        return jnp.maximum(jnp.sqrt(self.variance), _MIN_DEVIATION)

    def normalise(self, values: Array) -> Array:
        return (values - self.mean) / self.deviation


def normaliser(moments: Moments | None) -> Callable[[Array], Array]:
    return moments.normalise if moments else lambda obs: obs
