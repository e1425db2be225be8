"""The protocol of a weighting, and the product that composes them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp

from coco_jax.errors import UsageError
from coco_jax.networks import Categorical, Deterministic, TanhGaussian
from coco_jax.replay import Replay
from coco_jax.types import Array, Key, Metrics, Transition, Tree


class Batch(NamedTuple):
    """Rows of the replay, as a weighting sees them. What it does not read is not computed."""

    replay: Replay
    slots: Array
    transitions: Transition
    policy: TanhGaussian | Deterministic | Categorical  # At `obs`, before this update's steps.
    normalise: Callable[[Array], Array] = lambda obs: obs  # Observations as networks see them.
    td_error: Array | None = None  # Q - y as [critic, sample]; in `update` only.
    next_action: Callable[[Array], Array] | None = None  # The target's a', from noise; likewise.


class Weighting(NamedTuple):
    """Pure functions of one seed's state. A weighting without state gives `update` alone.

    update: `(state, batch, drawn) -> (weights, state, metrics)`, once per update. Weights are
        not negative, of any scale, and of shape [sample] or [critic, sample].
    init: `(key) -> state`.
    observe: `(state, batch) -> state`, with each chunk just stored, as [tick, env].
    draw: `(state, key) -> drawn`, an update's random numbers; by default the key itself.
        It runs for all the updates of a chunk at once, which is faster than one by one.
    """

    update: Callable[[Tree, Batch, Tree], tuple[Array, Tree, Metrics]]
    init: Callable[[Key], Tree] = lambda key: ()
    observe: Callable[[Tree, Batch], Tree] = lambda state, batch: state
    draw: Callable[[Tree, Key], Tree] = lambda state, key: key


def normalised(weights: Array) -> Array:
    """Weights with mean 1 over the batch. If all are zero, they count alike."""
    mean = weights.mean(axis=-1, keepdims=True)
    return jnp.where(mean == 0, 1, weights / jnp.where(mean == 0, 1, mean))


def effective_sample_size(weights: Array) -> Array:
    """How many equally weighted samples the batch is worth."""
    return jnp.mean(weights.sum(axis=-1) ** 2 / jnp.sum(weights**2, axis=-1))


def product(factors: Sequence[Weighting]) -> Weighting:
    """The normalised product of `factors`. With none, every weight is 1."""

    def init(key: Key) -> Tree:
        return [f.init(jax.random.fold_in(key, i)) for i, f in enumerate(factors)]

    def observe(states: Tree, batch: Batch) -> Tree:
        return [f.observe(state, batch) for f, state in zip(factors, states, strict=True)]

    def draw(states: Tree, key: Key) -> Tree:
        return [f.draw(states[i], jax.random.fold_in(key, i)) for i, f in enumerate(factors)]

    def update(states: Tree, batch: Batch, drawn: Tree) -> tuple[Array, Tree, Metrics]:
        weights, new_states = jnp.ones(batch.slots.shape), []
        metrics: Metrics = {}
        for factor, state, its_drawn in zip(factors, states, drawn, strict=True):
            its_weights, state, its_metrics = factor.update(state, batch, its_drawn)
            _check_shape(its_weights, batch)
            weights *= its_weights
            new_states.append(state)
            metrics |= its_metrics
        if factors:
            weights = normalised(weights)
            metrics["effective_sample_size"] = effective_sample_size(weights)
        return weights, new_states, metrics

    return Weighting(update, init, observe, draw)


def _check_shape(weights: Array, batch: Batch) -> None:
    per_critic = None if batch.td_error is None else batch.td_error.shape
    if jnp.shape(weights) not in (batch.slots.shape, per_critic):
        raise UsageError(
            f"A weighting returned the shape {jnp.shape(weights)}. It must give one weight per "
            f"sample, {batch.slots.shape}, or per critic and sample, {per_critic}."
        )
