"""The replay buffer: a ring of transitions, with the record of their episodes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from coco_jax.replay import episodes, ring
from coco_jax.types import Array, Spec, Transition


class Row(NamedTuple):
    transition: Transition
    place: episodes.Place


class Replay(NamedTuple):
    ring: ring.Ring
    episodes: episodes.Episodes

    @property
    def envs(self) -> int:
        return len(self.episodes.upcoming.step)


def init(spec: Spec, capacity: int, envs: int) -> Replay:
    return init_like(spec.zeros(), capacity, envs)


def init_like(blank: Transition, capacity: int, envs: int) -> Replay:
    example = Row(blank, episodes.Place(jnp.int32(0), jnp.int32(0)))
    return Replay(ring.init(example, capacity), episodes.init(capacity, envs))


def add(replay: Replay, chunk: Transition) -> Replay:
    """Stores a chunk, [tick, env], tick after tick. It must not be larger than the ring."""
    record, place = episodes.record(replay.episodes, chunk.ended)
    rows = jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), Row(chunk, place))
    return Replay(ring.add(replay.ring, rows), record)


def cut_episodes(replay: Replay, cut: Array) -> Replay:
    """Ends the running episodes of the environments in the mask `cut`, as a time limit would."""
    upcoming, rows = replay.episodes.upcoming, replay.ring.rows
    cut &= upcoming.step > 0
    following = (upcoming.episode + replay.envs * cut) % len(replay.episodes.last_step)
    ended = rows.transition.ended.at[latest(replay, 1)[0][0]].max(cut)
    return Replay(
        replay.ring._replace(rows=rows._replace(transition=rows.transition._replace(ended=ended))),
        replay.episodes._replace(upcoming=episodes.Place(following, upcoming.step * ~cut)),
    )


def latest(replay: Replay, ticks: int, skip: Array | int = 0) -> tuple[Array, Array]:
    """The slots, [tick, env], of the newest ticks, and which of them are stored.

    `skip` leaves out that many of the very newest ticks, for all environments or for each.
    """
    age = jnp.arange(ticks * replay.envs)[::-1].reshape(ticks, replay.envs)
    return ring.slots_at(replay.ring, age + skip * replay.envs)


def transitions(replay: Replay, slots: Array) -> Transition:
    return ring.take(replay.ring.rows.transition, slots)


def steps_from_start(replay: Replay, slots: Array) -> Array:
    return replay.ring.rows.place.step[slots]


def steps_to_end(replay: Replay, slots: Array) -> Array:
    """How many later steps of its episode each slot has, so far."""
    place = ring.take(replay.ring.rows.place, slots)
    return replay.episodes.last_step[place.episode] - place.step
