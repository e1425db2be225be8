"""The one update of actor and critics, for one seed and one batch."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from coco_jax import weighting
from coco_jax.agents import losses
from coco_jax.config import Config
from coco_jax.networks import MLP, Actor, Critics, Trainable
from coco_jax.replay import Replay, buffer, ring
from coco_jax.types import Array, Key, Metrics, Spec, Tree
from coco_jax.weighting import Batch


class Learned(NamedTuple):
    """All that an update changes."""

    actor: Trainable
    critics: Trainable
    target_critics: Tree
    log_alpha: Trainable
    weighting: Tree


class Drawn(NamedTuple):
    """All of an update's random numbers."""

    slots: Array
    noise: Array
    next_noise: Array
    weighting: Tree


class ActorCritic:
    """Soft actor-critic, with a weight on each sample's Bellman error."""

    def __init__(self, config: Config, spec: Spec) -> None:
        self.config, self.spec = config, spec
        self.actor: Any = Actor(MLP(config.hidden, 2 * spec.action_size, config.precision))
        self.critics: Any = Critics(MLP(config.hidden, 1, config.precision))
        self.weighting = weighting.build(config, spec)

    def init(self, key: Key) -> Learned:
        actor_key, critics_key, weighting_key = jax.random.split(key, 3)
        blank = self.spec.zeros()
        critics = self.critics.init(critics_key, blank.obs, blank.action)
        return Learned(
            actor=Trainable.of(self.actor.init(actor_key, blank.obs)),
            critics=Trainable.of(critics),
            target_critics=critics,
            log_alpha=Trainable.of(jnp.log(jnp.float32(self.config.initial_alpha))),
            weighting=self.weighting.init(weighting_key),
        )

    def draw(self, learned: Learned, replay: Replay, key: Key) -> Drawn:
        slots_key, noise_key, weighting_key = jax.random.split(key, 3)
        size = self.config.batch_size
        noise, next_noise = jax.random.normal(noise_key, (2, size, self.spec.action_size))
        slots = ring.sample(replay.ring, slots_key, size)
        return Drawn(
            slots, noise, next_noise, self.weighting.draw(learned.weighting, weighting_key)
        )

    def batch(self, learned: Learned, replay: Replay, slots: Array) -> Batch:
        transitions = buffer.transitions(replay, slots)
        policy = self.actor.apply(learned.actor.params, transitions.obs)
        return Batch(replay, slots, transitions, policy)

    def update(self, learned: Learned, replay: Replay, drawn: Drawn) -> tuple[Learned, Metrics]:
        batch = self.batch(learned, replay, drawn.slots)
        learned, actor_metrics = self._update_actor(learned, batch, drawn)
        learned, critic_metrics = self._update_critics(learned, batch, drawn)
        return learned, actor_metrics | critic_metrics

    def _update_actor(
        self, learned: Learned, batch: Batch, drawn: Drawn
    ) -> tuple[Learned, Metrics]:
        """Steps the actor, then alpha."""
        config, obs = self.config, batch.transitions.obs

        def actor_loss(params: Tree) -> tuple[Array, Array]:
            value, log_prob = self._value(learned, params, learned.critics.params, obs, drawn.noise)
            return -value.mean(), log_prob

        actor, loss, log_prob = learned.actor.step(actor_loss, config.learning_rate)
        target = -self.spec.action_size if config.target_entropy is None else config.target_entropy
        log_alpha, _, _ = learned.log_alpha.step(
            lambda log_alpha: (losses.alpha_loss(log_alpha, log_prob, target).mean(), None),
            config.learning_rate,
        )
        alpha = jnp.exp(log_alpha.params)
        metrics = {"actor_loss": loss, "entropy": -log_prob.mean(), "alpha": alpha}
        return learned._replace(actor=actor, log_alpha=log_alpha), metrics

    def _update_critics(
        self, learned: Learned, batch: Batch, drawn: Drawn
    ) -> tuple[Learned, Metrics]:
        """Steps the weighting, the critics, then their targets."""
        config, rows = self.config, batch.transitions
        next_value, _ = self._value(
            learned, learned.actor.params, learned.target_critics, rows.next_obs, drawn.next_noise
        )
        target = losses.bellman_target(rows.reward, rows.terminated, config.gamma, next_value)

        def critic_loss(params: Tree) -> tuple[Array, tuple[Tree, Metrics]]:
            q = self.critics.apply(params, rows.obs, rows.action)
            error = losses.td_error(q, target)
            seen = batch._replace(td_error=jax.lax.stop_gradient(error))
            weights, state, metrics = self.weighting.update(
                learned.weighting, seen, drawn.weighting
            )
            return (weights * error**2).mean(axis=1).sum(), (state, metrics | {"q": q.mean()})

        critics, loss, (state, metrics) = learned.critics.step(critic_loss, config.learning_rate)
        targets = optax.incremental_update(critics.params, learned.target_critics, config.polyak)
        learned = learned._replace(critics=critics, target_critics=targets, weighting=state)
        return learned, metrics | {"critic_loss": loss}

    def _value(
        self, learned: Learned, actor: Tree, critics: Tree, obs: Array, noise: Array
    ) -> tuple[Array, Array]:
        """The soft value of `obs` under one sampled action, and that action's log-density."""
        policy = self.actor.apply(actor, obs)
        q = self.critics.apply(critics, obs, policy.action(noise))
        log_prob = policy.log_prob(noise)
        return losses.soft_value(q, jnp.exp(learned.log_alpha.params) * log_prob), log_prob
