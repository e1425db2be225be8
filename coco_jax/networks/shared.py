"""The network for discrete actions: one torso, under a policy and a value."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from coco_jax.networks.distributions import Categorical
from coco_jax.types import Array, Spec

CONVOLUTIONS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))  # Channels, side and stride.
_HIDDEN_START = nn.initializers.orthogonal(math.sqrt(2))


class Outputs(NamedTuple):
    policy: Categorical
    value: Array
    features: Array  # The last hidden layer.


def _convolve(x: Array, kernel: Array, stride: int) -> Array:
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(
        x.astype(kernel.dtype), kernel, (stride,) * 2, "VALID", dimension_numbers=layout
    )


def _multiply_patches(x: Array, kernel: Array, stride: int) -> Array:
    """The same convolution as one matrix product, which is faster on a CPU.

    The kernel's side is a multiple of `stride`. The barriers keep XLA from fusing the copies, which
    it would then make one element at a time.
    """

    def blocks(y: Array) -> Array:
        """Folds each `stride` by `stride` square of [count, row, column, channel] into channels."""
        count, rows, columns, channels = y.shape
        rows, columns = rows // stride, columns // stride
        y = y[:, : rows * stride, : columns * stride]
        y = y.reshape(count, rows, stride, columns, stride, channels)
        # The few channels of frames came first, and copy faster if they stay so.
        order = (0, 1, 3, 5, 2, 4) if channels < 16 else (0, 1, 3, 2, 4, 5)
        y = jax.lax.optimization_barrier(y.transpose(order))
        return y.reshape(count, rows, columns, stride**2 * channels)

    x, kernel = blocks(jax.lax.optimization_barrier(x)), blocks(jnp.moveaxis(kernel, -1, 0))
    side = kernel.shape[1]
    rows, columns = x.shape[1] - side + 1, x.shape[2] - side + 1
    shifted = [x[:, i : i + rows, j : j + columns] for i in range(side) for j in range(side)]
    patches = jax.lax.optimization_barrier(jnp.concatenate(shifted, axis=-1))
    return patches.astype(kernel.dtype) @ kernel.reshape(len(kernel), -1).T


class Convolution(nn.Module):
    channels: int
    side: int
    stride: int
    precision: str

    @nn.compact
    def __call__(self, x: Array) -> Array:
        """Takes floats, or pixels of 0 to 255, which it scales to 1."""
        shape = (self.side, self.side, x.shape[-1], self.channels)
        kernel = self.param("kernel", _HIDDEN_START, shape) / (255 if x.dtype == jnp.uint8 else 1)
        bias = self.param("bias", nn.initializers.zeros, self.channels)
        return bias.astype(self.precision) + jax.lax.platform_dependent(
            x,
            kernel.astype(self.precision),
            cpu=functools.partial(_multiply_patches, stride=self.stride),
            default=functools.partial(_convolve, stride=self.stride),
        )


class Shared(nn.Module):
    """Takes rows of flat observations. Frames pass through `CONVOLUTIONS` first."""

    spec: Spec
    hidden: tuple[int, ...]
    activation: Callable[[Array], Array]
    precision: str = "float32"

    @nn.compact
    def __call__(self, obs: Array) -> Outputs:
        x = obs
        if self.spec.frames:
            x = jnp.moveaxis(obs.reshape(-1, *self.spec.frames), 1, -1).astype(jnp.uint8)
            for index, sizes in enumerate(CONVOLUTIONS):
                x = nn.relu(Convolution(*sizes, self.precision, name=f"convolution{index}")(x))
            x = x.reshape(*obs.shape[:-1], math.prod(x.shape[1:]))
        for index, width in enumerate(self.hidden):
            layer = nn.Dense(
                width, dtype=self.precision, kernel_init=_HIDDEN_START, name=f"hidden{index}"
            )
            x = self.activation(layer(x))

        def head(name: str, outputs: int, gain: float) -> Array:
            start = nn.initializers.orthogonal(gain)
            return nn.Dense(outputs, dtype=jnp.float32, kernel_init=start, name=name)(x)

        logits, value = head("logits", self.spec.action_size, 0.01), head("value", 1, 1)
        return Outputs(Categorical(logits), value[..., 0], x.astype(jnp.float32))
