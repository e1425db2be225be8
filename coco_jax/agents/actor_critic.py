"""An off-policy agent's networks and plug-ins: their state, and the actions that they choose."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from coco_jax import novelty, weighting
from coco_jax.config import Config
from coco_jax.networks import Actor, Critics, Moments, Trainable, normaliser, perceptron
from coco_jax.replay import Replay, buffer, ring
from coco_jax.types import Array, Key, Spec, Tree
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


class Choice(NamedTuple):
    action: Array
    log_prob: Array | None  # A deterministic actor has none.
    bonuses: dict[str, Array]  # What the action is worth besides Q.


class ActorCritic:
    """Critics and an actor, stochastic or not. Entropy, a weighting and a novelty bonus plug in."""

    def __init__(self, config: Config, spec: Spec) -> None:
        self.config, self.spec = config, spec
        self.actor = Actor.of(config, spec.action_size)
        self.critics = Critics(perceptron(config), config.critics)
        self._deterministic = config.policy == "deterministic"
        self.weighting = weighting.build(config, spec)
        self.novelty = novelty.build(config, spec)
        aim = config.target_entropy
        self.target_entropy = -spec.action_size if aim is None else aim

    def init(self, key: Key) -> Learned:
        actor_key, critics_key, weighting_key, novelty_key = jax.random.split(key, 4)
        config, blank = self.config, self.spec.zeros()
        actor = self.actor.init(actor_key, blank.obs)
        critics = self.critics.init(critics_key, blank.obs, blank.action)
        log_alpha = Trainable.of(jnp.log(jnp.float32(config.initial_alpha)))
        return Learned(
            actor=Trainable.of(actor),
            critics=Trainable.of(critics),
            target_critics=critics,
            target_actor=actor if self._deterministic else None,
            log_alpha=log_alpha if config.entropy_term and config.learn_alpha else None,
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

    def choose(self, learned: Learned, actor: Tree, obs: Array, noise: Array) -> Choice:
        """The action that the actor's loss judges."""
        noise = jnp.zeros_like(noise) if self._deterministic else noise
        choice = self._sample(learned, actor, obs, noise)
        if self.config.novelty_input == "state":
            choice.bonuses.pop("novelty", None)  # No action changes it.
        return choice

    def choose_next(self, learned: Learned, next_obs: Array, noise: Array) -> Choice:
        """The action in the critics' target."""
        if not self._deterministic:
            return self._sample(learned, learned.actor.params, next_obs, noise)
        bound = self.config.target_noise_clip
        noise = jnp.clip(self.config.target_noise * noise, -bound, bound)
        return self._sample(learned, learned.target_actor, next_obs, noise)

    def followed_critics(self, learned: Learned) -> Tree:
        """Those in the actor's loss. A deterministic actor follows the first alone."""
        critics = learned.critics.params
        return jax.tree.map(lambda x: x[:1], critics) if self._deterministic else critics

    def _sample(self, learned: Learned, actor: Tree, obs: Array, noise: Array) -> Choice:
        config, policy = self.config, self.actor.apply(actor, obs)
        action, bonuses = policy.action(noise), dict[str, Any]()
        log_prob: Any = None if self._deterministic else policy.log_prob(noise)
        if config.entropy_term:
            alpha = jnp.exp(learned.log_alpha.params) if learned.log_alpha else config.initial_alpha
            bonuses["entropy"] = -alpha * log_prob
        if self.novelty:
            bonuses["novelty"] = self.novelty.bonus(learned.novelty, obs, action)
        return Choice(action, log_prob, bonuses)
