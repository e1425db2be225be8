"""The replay of self-imitation: each step with its return, and a priority once it may be drawn.

All steps enter the ring as they come, so a running episode needs no second place. They may be drawn
once their episode has ended, if it had a positive reward.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from coco_jax.replay import buffer, episodes, frames, ring
from coco_jax.replay.buffer import Replay
from coco_jax.types import Array, Key, Spec, Transition

LEAST_PRIORITY = 1e-6


class Memory(NamedTuple):
    replay: Replay  # With the newest frame of `obs`, and no `next_obs`.
    returns: Array  # By slot: discounted, to its episode's end or the newest step.
    priorities: Array  # By slot. At 0 it is not drawn.
    rewarded: Array  # How many positive rewards each running episode has had.


def _row(spec: Spec, steps: Transition) -> Transition:
    return steps._replace(obs=frames.newest(spec, steps.obs), next_obs=None)  # type: ignore[arg-type]


def init(spec: Spec, capacity: int, envs: int) -> Memory:
    replay, zeros = buffer.init_like(_row(spec, spec.zeros()), capacity, envs), jnp.zeros(capacity)
    return Memory(replay, zeros, zeros, jnp.zeros(envs))


def add(
    spec: Spec, memory: Memory, chunk: Transition, rewards: Array, gamma: float
) -> tuple[Memory, Array]:
    """Stores a chunk, with returns of `rewards`. Also gives the ends of the episodes it admits."""
    place, upcoming = memory.replay.ring.rows.place, memory.replay.episodes.upcoming
    env = place.episode % memory.replay.envs
    written = jnp.arange(len(place.step)) < memory.replay.ring.size
    running = written & (place.episode == upcoming.episode[env])
    discount = gamma ** (upcoming.step[env] - place.step).astype("float32")

    replay = buffer.add(memory.replay, _row(spec, chunk))
    slots, _ = buffer.latest(replay, len(rewards))
    continues = buffer.steps_from_start(replay, slots) > 0
    rewarded = episodes.accumulate(memory.rewarded, jnp.float32(rewards > 0), continues)
    admitted = chunk.ended & (rewarded > 0)
    joins = episodes.discounted_sums(jnp.float32(admitted), chunk.ended, 1)
    ahead = episodes.discounted_sums(rewards, chunk.ended, gamma)

    returns = memory.returns + jnp.where(running, discount * ahead[0, env], 0)
    priorities = jnp.where(running, joins[0, env], memory.priorities)
    stored = returns.at[slots].set(ahead), priorities.at[slots].set(joins)
    return Memory(replay, *stored, rewarded[-1]), admitted


def transitions(spec: Spec, replay: Replay, slots: Array) -> Transition:
    """Whole transitions. `next_obs` is right only where `has_next`, and not at an episode's end."""

    def obs(slots: Array) -> Array:
        steps, stored = buffer.steps_from_start(replay, slots), replay.ring.rows.transition.obs
        return frames.stacked(spec, stored, slots, steps, replay.envs)

    following = (slots + replay.envs) % replay.ring.capacity
    return buffer.transitions(replay, slots)._replace(obs=obs(slots), next_obs=obs(following))


def has_obs(spec: Spec, replay: Replay) -> Array:
    """By slot, whether all the frames of its observation are stored."""
    steps = replay.ring.rows.place.step
    depth = frames.depth(replay.ring, jnp.arange(len(steps)), steps, replay.envs)
    return depth >= jnp.minimum(steps, spec.stack - 1)


def has_next(replay: Replay) -> Array:
    """By slot, whether the value of what followed can be known."""
    rows = replay.ring.rows.transition
    age = ring.age_of(replay.ring, jnp.arange(replay.ring.capacity))
    return rows.terminated | (~rows.ended & (age >= replay.envs))


def sample(
    priorities: Array, key: Key, count: int, exponent: float, correction: float
) -> tuple[Array, Array]:
    """Slots, drawn with `P ~ priority**exponent`, and their weights `(P / min P)**-correction`."""
    odds = jnp.where(priorities > 0, priorities**exponent, 0)
    slots = jax.random.choice(key, len(odds), (count,), p=odds)
    least = odds.min(where=odds > 0, initial=jnp.inf)
    # Rounding in the running sum of the odds can let a slot through that has none.
    return slots, jnp.where(odds[slots] > 0, (odds[slots] / least) ** -correction, 0)
