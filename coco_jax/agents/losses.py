"""Soft actor-critic's losses (Haarnoja et al., 2018). Each gives one value per sample."""

from collections.abc import Sequence

import chex
import jax.numpy as jnp

from coco_jax.types import Array


def value(q: Array, bonuses: Sequence[Array]) -> Array:
    """`min_k Q_k`, of [critic, sample], plus bonuses such as `-alpha * log pi`."""
    chex.assert_rank(q, 2)
    chex.assert_equal_shape([q[0], *bonuses])
    return sum(bonuses, q.min(axis=0))


def bellman_target(reward: Array, terminated: Array, gamma: float, next_value: Array) -> Array:
    """`r + gamma * (1 - d) * v(s')`."""
    chex.assert_rank(reward, 1)
    chex.assert_equal_shape([reward, terminated, next_value])
    return reward + gamma * jnp.where(terminated, 0, next_value)


def td_error(q: Array, target: Array) -> Array:
    """`Q_k - y`, as [critic, sample]. The critics' loss is its weighted square."""
    chex.assert_rank(target, 1)
    chex.assert_shape(q, (None, len(target)))
    return q - target


def alpha_loss(log_alpha: Array, log_prob: Array, target_entropy: float) -> Array:
    """`-log alpha * (log pi + target)`: alpha rises while the entropy is below its target."""
    chex.assert_rank([log_alpha, log_prob], [0, 1])
    return -log_alpha * (log_prob + target_entropy)
