"""The networks: a perceptron, and the actors and critics made of it."""

import dataclasses
import functools
from collections.abc import Callable
from operator import itemgetter
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from coco_jax.config import Config, PolicyKind
from coco_jax.networks.distributions import (
    Deterministic,
    FlooredTanhGaussian,
    Gaussian,
    TanhGaussian,
)
from coco_jax.types import Array, Key, Tree

LOG_STD_RANGE = (-20.0, 2.0)


class MLP(nn.Module):
    """Hidden layers and a linear head. Parameters and the head are float32 at any `precision`."""

    hidden: tuple[int, ...]
    outputs: int = 1
    precision: str = "float32"
    initialiser: str = "xavier"
    activation: Callable[[Array], Array] = nn.relu

    @nn.compact
    def __call__(self, x: Array) -> Array:
        for width in self.hidden:
            x = self.activation(nn.Dense(width, dtype=self.precision, **self._start(x))(x))
        # Stored as [output, input]: a narrow kernel's gradient is then much faster on a CPU.
        shape = (self.outputs, x.shape[-1])
        return nn.Einsum(shape, "...i,oi->...o", dtype=jnp.float32, **self._start(x))(x)

    def _start(self, x: Array) -> dict[str, Any]:
        """Xavier-uniform weights and zero biases, or both uniform within 1/sqrt(fan-in)."""
        if self.initialiser == "xavier":
            return {"kernel_init": nn.initializers.xavier_uniform()}
        bound = x.shape[-1] ** -0.5
        uniform = functools.partial(jax.random.uniform, minval=-bound, maxval=bound)
        return {"kernel_init": uniform, "bias_init": uniform}


def perceptron(config: Config, outputs: int = 1) -> Any:
    """A network of the size and kind that `config` gives the actor and the critics."""
    activation = getattr(nn, config.activation)
    return MLP(config.hidden, outputs, config.precision, config.initialiser, activation)


class Actor(nn.Module):
    """A policy whose `body` gives the means, then the deviations if those depend on the state."""

    body: MLP
    kind: PolicyKind

    @staticmethod
    def of(config: Config, action_size: int) -> Any:
        outputs = action_size * (2 if config.policy.startswith("squashed") else 1)
        return Actor(perceptron(config, outputs), config.policy)

    @nn.compact
    def __call__(self, obs: Array) -> TanhGaussian | Deterministic | Gaussian:
        x = self.body(obs)

        def spread(start: float) -> Array:
            return self.param("spread", nn.initializers.constant(start), x.shape[-1:])

        match self.kind:
            case "squashed":
                mean, log_std = jnp.split(x, 2, axis=-1)
                return TanhGaussian(mean, jnp.clip(log_std, *LOG_STD_RANGE))
            case "squashed_softplus":
                mean, raw = jnp.split(x, 2, axis=-1)
                return FlooredTanhGaussian(mean, _log_softplus(raw))
            case "deterministic":
                return Deterministic(jnp.tanh(x))
            case "gaussian":
                return Gaussian(jnp.tanh(x), _log_softplus(spread(0)))
            case _:
                return Gaussian(x, spread(-0.5))


def _log_softplus(x: Array) -> Array:
    return jnp.log(jnp.clip(nn.softplus(x), 1e-4, 1))


def mean_layers(actor: Tree, action_size: int) -> list[tuple[Array, Array]]:
    """The kernels, as [input, output], and biases from which an `Actor` computes its means."""
    layers = actor["params"]["body"]
    hidden, head = [layers[f"Dense_{i}"] for i in range(len(layers) - 1)], layers["Einsum_0"]
    means = head["kernel"][:action_size].T, head["bias"][:action_size]
    return [(x["kernel"], x["bias"]) for x in hidden] + [means]


class Values(nn.Module):
    """State values as [head, ...]. The heads share all hidden layers but the last."""

    body: MLP
    heads: int

    @nn.compact
    def __call__(self, obs: Array) -> Array:
        if self.heads == 1:
            return self.body(obs)[None, ..., 0]

        body, shared, own = self.body, self.body.hidden[:-1], self.body.hidden[-1:]
        kind = body.precision, body.initialiser, body.activation
        if shared:
            obs = body.activation(MLP(shared[:-1], shared[-1], *kind)(obs))
        return jnp.stack([MLP(own, 1, *kind)(obs)[..., 0] for _ in range(self.heads)])


@dataclasses.dataclass(frozen=True)
class Critics:
    """`count` separately initialised copies of `body`, with their parameters stacked."""

    body: MLP
    count: int = 2

    def init(self, key: Key, obs: Array, action: Array) -> Tree:
        inputs = jnp.concatenate([obs, action], axis=-1)
        return jax.vmap(lambda key: self.body.init(key, inputs))(jax.random.split(key, self.count))

    def apply(self, params: Tree, obs: Array, action: Array) -> Array:
        """Q as [critic, sample]."""
        inputs = jnp.concatenate([obs, action], axis=-1)

        def one(params: Tree) -> Any:
            return self.body.apply(params, inputs)

        def in_turn(params: Tree) -> Array:
            count = len(jax.tree.leaves(params)[0])
            return jnp.stack([one(jax.tree.map(itemgetter(k), params)) for k in range(count)])

        # A CPU is faster without batched products, and an accelerator with fewer kernels.
        q = jax.lax.platform_dependent(params, cpu=in_turn, default=jax.vmap(one))
        return jnp.squeeze(q, -1)
