"""The one update of actor and critics, for one seed and one batch."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from coco_jax import lockstep, novelty, weighting
from coco_jax.agents import losses
from coco_jax.config import Config
from coco_jax.networks import Actor, Critics, Moments, Trainable, normaliser, perceptron
from coco_jax.replay import Replay, buffer, ring
from coco_jax.types import Array, Key, Metrics, Spec, Tree
from coco_jax.weighting import Batch


class Learned(NamedTuple):
    """An agent's state, but for its replay. A part that is off is None."""

    actor: Trainable
    critics: Trainable
    target_critics: Tree
    target_actor: Tree
    log_alpha: Trainable | None
    weighting: Tree
    novelty: Tree
    moments: Moments | None
    phase: Array | None  # Updates so far, modulo `policy_delay`.


class Drawn(NamedTuple):
    """All of an update's random numbers."""

    slots: Array
    noise: Array
    next_noise: Array
    weighting: Tree


Step = Callable[[Learned, Batch, Drawn], tuple[Learned, Metrics]]


class ActorCritic:
    """Critics and an actor, stochastic or not. Entropy, a weighting and a novelty bonus plug in."""

    def __init__(self, config: Config, spec: Spec) -> None:
        self.config, self.spec = config, spec
        self.actor = Actor.of(config, spec.action_size)
        self.critics = Critics(perceptron(config), config.critics)
        self._deterministic = config.policy == "deterministic"
        self.weighting = weighting.build(config, spec)
        self.novelty = novelty.build(config, spec)

    def init(self, key: Key) -> Learned:
        actor_key, critics_key, weighting_key, novelty_key = jax.random.split(key, 4)
        config, blank = self.config, self.spec.zeros()
        actor = self.actor.init(actor_key, blank.obs)
        critics = self.critics.init(critics_key, blank.obs, blank.action)
        log_alpha = jnp.log(jnp.float32(config.initial_alpha))
        return Learned(
            actor=Trainable.of(actor),
            critics=Trainable.of(critics),
            target_critics=critics,
            target_actor=actor if self._deterministic else None,
            log_alpha=Trainable.of(log_alpha)
            if config.entropy_term and config.learn_alpha
            else None,
            weighting=self.weighting.init(weighting_key),
            novelty=self.novelty.init(novelty_key) if self.novelty else None,
            moments=Moments.init(self.spec.obs_size) if config.normalise_obs else None,
            phase=jnp.int32(0) if config.policy_delay > 1 else None,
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
        config, batch = self.config, self.batch(learned, replay, drawn.slots)
        if learned.phase is not None:
            learned = learned._replace(phase=(learned.phase + 1) % config.policy_delay)
        steps = [self._delayed(self._step_actor), self._step_critics]
        steps = steps if config.first_to_step == "actor" else steps[::-1]
        metrics: Metrics = {}
        for step in (*steps, self._delayed(self._step_targets)):
            learned, its_metrics = step(learned, batch, drawn)
            metrics |= its_metrics
        return learned, metrics

    def _step_actor(self, learned: Learned, batch: Batch, drawn: Drawn) -> tuple[Learned, Metrics]:
        """Steps the actor, then alpha."""
        config, obs = self.config, batch.normalise(batch.transitions.obs)

        def actor_loss(params: Tree) -> tuple[Array, Array | None]:
            noise = jnp.zeros_like(drawn.noise) if self._deterministic else drawn.noise
            action, log_prob, bonuses = self._sample(learned, params, obs, noise)
            if config.novelty_input == "state":
                bonuses.pop("novelty", None)  # No action changes it.
            critics = learned.critics.params
            if self._deterministic:  # It follows the first critic alone.
                critics = jax.tree.map(lambda x: x[:1], critics)
            q = self.critics.apply(critics, obs, action)
            return -losses.value(q, list(bonuses.values())).mean(), log_prob

        actor, loss, log_prob = learned.actor.step(actor_loss, config.learning_rate)
        learned, metrics = learned._replace(actor=actor), {"actor_loss": loss}
        if log_prob is not None:
            metrics["entropy"] = -log_prob.mean()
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
        """Steps the weighting, then the critics."""
        config, rows = self.config, batch.transitions
        obs, next_obs = batch.normalise(rows.obs), batch.normalise(rows.next_obs)

        def sample_next(noise: Array) -> tuple[Array, Array | None, dict[str, Array]]:
            if not self._deterministic:
                return self._sample(learned, learned.actor.params, next_obs, noise)
            bound = config.target_noise_clip
            noise = jnp.clip(config.target_noise * noise, -bound, bound)
            return self._sample(learned, learned.target_actor, next_obs, noise)

        action, _, bonuses = sample_next(drawn.next_noise)
        next_q = self.critics.apply(learned.target_critics, next_obs, action)
        next_value = losses.value(next_q, list(bonuses.values()))
        target = losses.bellman_target(rows.reward, rows.terminated, config.gamma, next_value)
        batch = batch._replace(next_action=lambda noise: sample_next(noise)[0])

        def critic_loss(params: Tree) -> tuple[Array, tuple[Tree, Metrics]]:
            q = self.critics.apply(params, obs, rows.action)
            error = losses.td_error(q, target)
            seen = batch._replace(td_error=jax.lax.stop_gradient(error))
            omega, state, metrics = self.weighting.update(learned.weighting, seen, drawn.weighting)
            return (omega * error**2).mean(axis=1).sum(), (state, metrics | {"q": q.mean()})

        critics, loss, (state, metrics) = learned.critics.step(critic_loss, config.critics_rate)
        if self.novelty:
            metrics |= self.novelty.metrics(learned.novelty, bonuses["novelty"], rows.reward)
        return learned._replace(critics=critics, weighting=state), metrics | {"critic_loss": loss}

    def _step_targets(self, learned: Learned, *_: Any) -> tuple[Learned, Metrics]:
        critics, actor = optax.incremental_update(
            (learned.critics.params, learned.actor.params if self._deterministic else None),
            (learned.target_critics, learned.target_actor),
            self.config.polyak,
        )
        return learned._replace(target_critics=critics, target_actor=actor), {}

    def _delayed(self, step: Step) -> Step:
        """`step`, in every `policy_delay`-th update alone. Its metrics keep their mean."""
        delay = self.config.policy_delay

        def sometimes(learned: Learned, batch: Batch, drawn: Drawn) -> tuple[Learned, Metrics]:
            take = jax.jit(lambda learned: step(learned, batch, drawn))
            blank = jax.tree.map(jnp.zeros_like, take.eval_shape(learned)[1])
            due = lockstep.largest(learned.phase) == 0
            learned, metrics = jax.lax.cond(due, take, lambda learned: (learned, blank), learned)
            return learned, {name: delay * value for name, value in metrics.items()}

        return step if delay == 1 else sometimes

    def _sample(
        self, learned: Learned, actor: Tree, obs: Array, noise: Array
    ) -> tuple[Array, Array | None, dict[str, Array]]:
        """An action of `actor`, its log-density if it has one, and what it is worth besides Q."""
        config, policy = self.config, self.actor.apply(actor, obs)
        action, bonuses = policy.action(noise), dict[str, Any]()
        log_prob = None if self._deterministic else policy.log_prob(noise)
        if config.entropy_term:
            alpha = jnp.exp(learned.log_alpha.params) if learned.log_alpha else config.initial_alpha
            bonuses["entropy"] = -alpha * log_prob  # type: ignore[operator]
        if self.novelty:
            bonuses["novelty"] = self.novelty.bonus(learned.novelty, obs, action)
        return action, log_prob, bonuses
