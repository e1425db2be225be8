"""How A2C, PPO and TRPO each move the actor, given one chunk's actions and their advantages."""

from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree

from coco_jax.agents import losses
from coco_jax.config import Config
from coco_jax.networks import Gaussian, Trainable
from coco_jax.types import Array, Metrics, Tree

_DAMPING, _CONJUGATE_GRADIENT_STEPS = 0.1, 10
_BACKTRACK, _BACKTRACK_STEPS = 0.8, 10


class Problem(NamedTuple):
    policy: Callable[[Tree], Gaussian]  # At the chunk's states, under given parameters.
    action: Array
    advantage: Array
    old_log_density: Array

    def log_ratio(self, params: Tree) -> Array:
        chex.assert_equal_shape([self.advantage, self.old_log_density])
        return self.policy(params).log_density(self.action) - self.old_log_density

    def surrogate(self, params: Tree) -> Array:
        """`-mean(q A)`. At the old parameters its gradient is that of `-mean(A log pi)`."""
        return -jnp.mean(jnp.exp(self.log_ratio(params)) * self.advantage)


def a2c(config: Config, actor: Trainable, problem: Problem) -> tuple[Trainable, Metrics]:
    return actor.fit(problem.surrogate, config.learning_rate, steps=1)[0], {}


def ppo(config: Config, actor: Trainable, problem: Problem) -> tuple[Trainable, Metrics]:
    """Clipped steps, until one finds the policy past `kl_limit`."""

    def loss(params: Tree) -> tuple[Array, Array]:
        log_ratio = problem.log_ratio(params)
        gain = losses.clipped_objective(jnp.exp(log_ratio), problem.advantage, config.clip_ratio)
        return -gain.mean(), -log_ratio.mean() > config.kl_limit

    def step(carry: tuple[Trainable, Array, Array]) -> tuple[Trainable, Array, Array]:
        actor, steps, _ = carry
        stepped, _, past = actor.step(loss, config.learning_rate)
        if config.kl_stop == "before":
            return optax.tree.where(past, actor, stepped), steps + ~past, past
        return stepped, steps + 1, past

    actor, steps, _ = jax.lax.while_loop(
        lambda carry: (carry[1] < config.actor_steps) & ~carry[2],
        step,
        (actor, jnp.int32(0), jnp.bool(False)),
    )
    return actor, {"steps_taken": steps}


def trpo(config: Config, actor: Trainable, problem: Problem) -> tuple[Trainable, Metrics]:
    """The longest of a few natural-gradient steps that is within `kl_limit` and does no harm."""
    old, (start, unflatten) = problem.policy(actor.params), ravel_pytree(actor.params)

    def divergence(flat: Array) -> Array:
        return problem.policy(unflatten(flat)).divergence(old).mean()

    def loss(flat: Array) -> Array:
        return problem.surrogate(unflatten(flat))

    _, hessian = jax.linearize(jax.grad(divergence), start)

    def curvature(x: Array) -> Array:
        return hessian(x) + _DAMPING * x

    before, gradient = jax.value_and_grad(loss)(start)
    x, _ = jax.scipy.sparse.linalg.cg(curvature, gradient, maxiter=_CONJUGATE_GRADIENT_STEPS)
    longest = jnp.sqrt(2 * config.kl_limit / jnp.vdot(x, curvature(x))) * x

    def moved(tries: Array) -> Array:
        return start - _BACKTRACK**tries * longest

    def rejected(tries: Array) -> Array:
        sound = (divergence(moved(tries)) <= config.kl_limit) & (loss(moved(tries)) <= before)
        return (tries < _BACKTRACK_STEPS) & ~sound

    tries = jax.lax.while_loop(rejected, lambda tries: tries + 1, jnp.float32(0))
    flat = jnp.where(tries < _BACKTRACK_STEPS, moved(tries), start)
    return actor._replace(params=unflatten(flat)), {"backtracks": tries}


STEPS = {"a2c": a2c, "ppo": ppo, "trpo": trpo}
