"""The agents' losses and targets. Each gives one value per sample."""

from collections.abc import Sequence

import chex
import jax
import jax.numpy as jnp

from coco_jax.networks import Categorical
from coco_jax.replay import episodes
from coco_jax.types import Array, Transition

_IMITATION_VALUE_COST = 0.005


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


def lambda_returns(chunk: Transition, next_value: Array, gamma: float, weight: float) -> Array:
    """`G = r + gamma (1 - d) ((1 - lambda) V(s') + lambda G')`, as [tick, env].

    At the end of an episode or of the chunk, `V(s')` stands in for `G'`.
    """
    chex.assert_equal_shape([chunk.reward, next_value])
    ahead = jnp.where(jnp.asarray(chunk.ended).at[-1].set(True), 0, weight)
    terms = chunk.reward + gamma * jnp.where(chunk.terminated, 0, (1 - ahead) * next_value)
    return episodes.accumulate(jnp.float32(0), terms[::-1], gamma * ahead[::-1])[::-1]


def clipped_objective(ratio: Array, advantage: Array, clip: float) -> Array:
    """PPO's `min(q A, clip(q) A)` (Schulman et al., 2017)."""
    chex.assert_equal_shape([ratio, advantage])
    return jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - clip, 1 + clip) * advantage)


def a2c_loss(
    policy: Categorical, value: Array, action: Array, returns: Array, costs: tuple[float, float]
) -> Array:
    """`-A log pi - entropy_cost H + value_cost (V - R)**2`, with `A = R - V` a constant."""
    chex.assert_equal_shape([value, returns, action[..., 0]])
    (entropy_cost, value_cost), advantage = costs, jax.lax.stop_gradient(returns - value)
    gain = advantage * policy.log_density(action) + entropy_cost * policy.uncertainty()
    return value_cost * (value - returns) ** 2 - gain


def imitation_loss(
    policy: Categorical, value: Array, action: Array, returns: Array, entropy_cost: float
) -> Array:
    """Self-imitation (Oh et al., 2018): only returns above the value count, and at most by 1."""
    chex.assert_equal_shape([value, returns, action[..., 0]])
    advantage = jax.lax.stop_gradient(jnp.clip(returns - value, 0, 1))
    gain = advantage * (policy.log_density(action) + _IMITATION_VALUE_COST * value)
    return -gain - entropy_cost * (advantage > 0) * policy.uncertainty()
