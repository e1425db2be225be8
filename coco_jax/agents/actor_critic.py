"""The one update of actor and critics, for one seed and one batch."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from coco_jax import novelty, weighting
from coco_jax.agents import losses
from coco_jax.config import Config
from coco_jax.networks import Actor, Critics, Moments, Trainable, perceptron
from coco_jax.replay import Replay, buffer, ring
from coco_jax.types import Array, Key, Metrics, Spec, Tree
from coco_jax.weighting import Batch


class Learned(NamedTuple):
    """An agent's state, but for its replay. A part that is off is None."""

    actor: Trainable
    critics: Trainable
    target_critics: Tree
    log_alpha: Trainable | None
    weighting: Tree
    novelty: Tree
    moments: Moments | None


class Drawn(NamedTuple):
    """All of an update's random numbers."""

    slots: Array
    noise: Array
    next_noise: Array
    weighting: Tree


def normaliser(moments: Moments | None) -> Callable[[Array], Array]:
    return moments.normalise if moments else lambda obs: obs


class ActorCritic:
    """Twin critics and a stochastic actor. Entropy, a weighting and a novelty bonus plug in."""

    def __init__(self, config: Config, spec: Spec) -> None:
        self.config, self.spec = config, spec
        self.actor: Any = Actor(perceptron(config, 2 * spec.action_size))
        self.critics = Critics(perceptron(config))
        self.weighting = weighting.build(config, spec)
        self.novelty = novelty.build(config, spec)

    def init(self, key: Key) -> Learned:
        actor_key, critics_key, weighting_key, novelty_key = jax.random.split(key, 4)
        config, blank = self.config, self.spec.zeros()
        critics = self.critics.init(critics_key, blank.obs, blank.action)
        log_alpha = jnp.log(jnp.float32(config.initial_alpha))
        return Learned(
            actor=Trainable.of(self.actor.init(actor_key, blank.obs)),
            critics=Trainable.of(critics),
            target_critics=critics,
            log_alpha=Trainable.of(log_alpha) if config.entropy_term else None,
            weighting=self.weighting.init(weighting_key),
            novelty=self.novelty.init(novelty_key) if self.novelty else None,
            moments=Moments.init(self.spec.obs_size) if config.normalise_obs else None,
        )

    def draw(self, learned: Learned, replay: Replay, key: Key) -> Drawn:
        slots_key, noise_key, weighting_key = jax.random.split(key, 3)
        size = self.config.batch_size
        noise, next_noise = jax.random.normal(noise_key, (2, size, self.spec.action_size))
        for_weighting = self.weighting.draw(learned.weighting, weighting_key)
        return Drawn(ring.sample(replay.ring, slots_key, size), noise, next_noise, for_weighting)

    def batch(self, learned: Learned, replay: Replay, slots: Array) -> Batch:
        transitions, normalise = buffer.transitions(replay, slots), normaliser(learned.moments)
        policy = self.actor.apply(learned.actor.params, normalise(transitions.obs))
        return Batch(replay, slots, transitions, policy, normalise)

    def update(self, learned: Learned, replay: Replay, drawn: Drawn) -> tuple[Learned, Metrics]:
        batch = self.batch(learned, replay, drawn.slots)
        steps = [self._step_actor, self._step_critics]
        metrics: Metrics = {}
        for step in steps if self.config.first_to_step == "actor" else reversed(steps):
            learned, its_metrics = step(learned, batch, drawn)
            metrics |= its_metrics
        return learned, metrics

    def _step_actor(self, learned: Learned, batch: Batch, drawn: Drawn) -> tuple[Learned, Metrics]:
        """Steps the actor, then alpha."""
        config, obs = self.config, batch.normalise(batch.transitions.obs)

        def actor_loss(params: Tree) -> tuple[Array, Array]:
            action, log_prob, bonuses = self._sample(learned, params, obs, drawn.noise)
            if config.novelty_input == "state":
                bonuses.pop("novelty", None)  # No action changes it.
            q = self.critics.apply(learned.critics.params, obs, action)
            return -losses.value(q, list(bonuses.values())).mean(), log_prob

        actor, loss, log_prob = learned.actor.step(actor_loss, config.learning_rate)
        learned = learned._replace(actor=actor)
        metrics = {"actor_loss": loss, "entropy": -log_prob.mean()}
        if not learned.log_alpha:
            return learned, metrics
        target = -self.spec.action_size if config.target_entropy is None else config.target_entropy
        log_alpha, _, _ = learned.log_alpha.step(
            lambda log_alpha: (losses.alpha_loss(log_alpha, log_prob, target).mean(), None),
            config.learning_rate,
        )
        return learned._replace(log_alpha=log_alpha), metrics | {"alpha": jnp.exp(log_alpha.params)}

    def _step_critics(
        self, learned: Learned, batch: Batch, drawn: Drawn
    ) -> tuple[Learned, Metrics]:
        """Steps the weighting, the critics, then their targets."""
        config, rows = self.config, batch.transitions
        obs, next_obs = batch.normalise(rows.obs), batch.normalise(rows.next_obs)
        action, _, bonuses = self._sample(learned, learned.actor.params, next_obs, drawn.next_noise)
        next_q = self.critics.apply(learned.target_critics, next_obs, action)
        next_value = losses.value(next_q, list(bonuses.values()))
        target = losses.bellman_target(rows.reward, rows.terminated, config.gamma, next_value)

        def critic_loss(params: Tree) -> tuple[Array, tuple[Tree, Metrics]]:
            q = self.critics.apply(params, obs, rows.action)
            error = losses.td_error(q, target)
            seen = batch._replace(td_error=jax.lax.stop_gradient(error))
            omega, state, metrics = self.weighting.update(learned.weighting, seen, drawn.weighting)
            return (omega * error**2).mean(axis=1).sum(), (state, metrics | {"q": q.mean()})

        critics, loss, (state, metrics) = learned.critics.step(critic_loss, config.learning_rate)
        targets = optax.incremental_update(critics.params, learned.target_critics, config.polyak)
        if self.novelty:
            metrics |= self.novelty.metrics(learned.novelty, bonuses["novelty"], rows.reward)
        learned = learned._replace(critics=critics, target_critics=targets, weighting=state)
        return learned, metrics | {"critic_loss": loss}

    def _sample(
        self, learned: Learned, actor: Tree, obs: Array, noise: Array
    ) -> tuple[Array, Array, dict[str, Array]]:
        """An action of `actor`, its log-density, and what it is worth besides Q."""
        policy = self.actor.apply(actor, obs)
        action, log_prob, bonuses = policy.action(noise), policy.log_prob(noise), {}
        if learned.log_alpha:
            bonuses["entropy"] = -jnp.exp(learned.log_alpha.params) * log_prob
        if self.novelty:
            bonuses["novelty"] = self.novelty.bonus(learned.novelty, obs, action)
        return action, log_prob, bonuses
