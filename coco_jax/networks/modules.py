"""The networks: a perceptron, and the actor and twin critics made of it."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from coco_jax.networks.distributions import TanhGaussian
from coco_jax.types import Array

LOG_STD_RANGE = (-20.0, 2.0)


class MLP(nn.Module):
    """ReLU layers and a linear head. Parameters and the head are float32 at any `precision`."""

    hidden: tuple[int, ...]
    outputs: int = 1
    precision: str = "float32"

    @nn.compact
    def __call__(self, x: Array) -> Array:
        xavier = nn.initializers.xavier_uniform()
        for width in self.hidden:
            x = nn.relu(nn.Dense(width, dtype=self.precision, kernel_init=xavier)(x))
        # Stored as [output, input]: a narrow kernel's gradient is then much faster on a CPU.
        shape = (self.outputs, x.shape[-1])
        return nn.Einsum(shape, "...i,oi->...o", dtype=jnp.float32, kernel_init=xavier)(x)


class Actor(nn.Module):
    """A policy whose `body` gives the means, then the log deviations."""

    body: MLP

    def __call__(self, obs: Array) -> TanhGaussian:
        mean, log_std = jnp.split(self.body(obs), 2, axis=-1)
        return TanhGaussian(mean, jnp.clip(log_std, *LOG_STD_RANGE))


class Critics(nn.Module):
    """`count` separately initialised copies of `body`. Gives Q as [critic, sample]."""

    body: MLP
    count: int = 2

    def __call__(self, obs: Array, action: Array) -> Array:
        each = nn.vmap(
            lambda body, x: body(x),
            variable_axes={"params": 0},
            split_rngs={"params": True},
            in_axes=None,
            axis_size=self.count,
        )
        return jax.lax.squeeze(each(self.body, jnp.concatenate([obs, action], axis=-1)), [-1])
