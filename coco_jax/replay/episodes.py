"""The record of episodes: where each stored step lies in its own."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from coco_jax.types import Array


class Place(NamedTuple):
    episode: Array  # An index into `Episodes.last_step`.
    step: Array  # From 0.


class Episodes(NamedTuple):
    last_step: Array  # Of each episode that has stored rows; it grows while the episode runs.
    upcoming: Place  # Of each environment's next step.


def init(capacity: int, envs: int) -> Episodes:
    """A record for a ring of `capacity` rows, which `envs` environments fill in turn."""
    # Each environment owns every `envs`-th entry, and has more entries than stored rows.
    entries = (capacity // envs + 2) * envs
    upcoming = Place(jnp.arange(envs, dtype=jnp.int32), jnp.zeros(envs, jnp.int32))
    return Episodes(jnp.zeros(entries, jnp.int32), upcoming)


def record(episodes: Episodes, ended: Array) -> tuple[Episodes, Place]:
    """Takes in a chunk's ends of episodes, [tick, env], and gives each step's place."""
    entries, envs = len(episodes.last_step), ended.shape[1]
    ends = jnp.cumsum(ended, axis=0)
    following = Place(
        episode=(episodes.upcoming.episode + envs * ends) % entries,
        step=accumulate(episodes.upcoming.step, (~ended).astype(jnp.int32), ~ended),
    )
    place = jax.tree.map(
        lambda first, rest: jnp.concatenate([first[None], rest[:-1]]), episodes.upcoming, following
    )
    latest_of_episode = ended.at[-1].set(True)
    written = jnp.where(latest_of_episode, place.episode, entries)
    last_step = episodes.last_step.at[written].set(place.step, mode="drop")
    return Episodes(last_step, jax.tree.map(lambda x: x[-1], following)), place


def accumulate(initial: Array, terms: Array, carry: Array) -> Array:
    """All of `x[t] = carry[t] * x[t-1] + terms[t]` along axis 0, from `x[-1] = initial`."""

    def compose(early: tuple[Array, Array], late: tuple[Array, Array]) -> tuple[Array, Array]:
        return early[0] * late[0], early[1] * late[0] + late[1]

    carried, total = jax.lax.associative_scan(compose, (carry.astype(terms.dtype), terms))
    return carried * initial + total


def discounted_sums(values: Array, ended: Array, gamma: float, beyond: Array | float = 0) -> Array:
    """Each step's discounted sum to its episode's end. An unfinished one goes on with `beyond`."""
    return accumulate(jnp.asarray(beyond), values[::-1], carry=gamma * ~ended[::-1])[::-1]
