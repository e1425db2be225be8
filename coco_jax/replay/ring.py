"""A first-in, first-out buffer of any pytree of rows. Under donation it is written in place."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from coco_jax.types import Array, Key, Tree


class Ring(NamedTuple):
    rows: Tree  # Leaves of shape [capacity, ...].
    newest: Array  # The slot written last.
    size: Array
    added: Array  # Rows ever added, modulo 2**32. A difference tells how many are new.

    @property
    def capacity(self) -> int:
        return len(jax.tree.leaves(self.rows)[0])


def init(example: Tree, capacity: int) -> Ring:
    """An empty ring of rows that look like `example`."""
    rows = jax.tree.map(lambda x: jnp.zeros((capacity, *x.shape), x.dtype), example)
    return Ring(rows, newest=jnp.int32(-1), size=jnp.int32(0), added=jnp.uint32(0))


def add(ring: Ring, rows: Tree, keep: Array | None = None) -> Ring:
    """Appends `rows`, or those where `keep` holds. If they overflow the ring, the last stay."""
    offered = len(jax.tree.leaves(rows)[0])
    if keep is None:
        keep, rank = jnp.ones(offered, bool), jnp.arange(1, offered + 1)
    else:
        rank = jnp.cumsum(keep)
    count = rank[-1]
    stays = keep & (count - rank < ring.capacity)
    past_the_end = ring.capacity + jnp.arange(offered)
    slots = jnp.where(stays, (ring.newest + rank) % ring.capacity, past_the_end)
    return Ring(
        jax.tree.map(
            lambda old, new: old.at[slots].set(new, mode="drop", unique_indices=True),
            ring.rows,
            rows,
        ),
        newest=jnp.where(count > 0, (ring.newest + count) % ring.capacity, ring.newest),
        size=jnp.minimum(ring.size + count, ring.capacity),
        added=ring.added + count.astype(jnp.uint32),
    )


def sample(ring: Ring, key: Key, count: int) -> Array:
    """Written slots, drawn uniformly with replacement. An empty ring gives slot 0."""
    return jax.random.randint(key, (count,), 0, jnp.maximum(ring.size, 1))


def slots_at(ring: Ring, age: Array) -> tuple[Array, Array]:
    """The slots written `age` rows before the newest, and whether each still holds that row."""
    return (ring.newest - age) % ring.capacity, age < ring.size


def age_of(ring: Ring, slots: Array) -> Array:
    """How many rows were written after each of `slots`."""
    return (ring.newest - slots) % ring.capacity


def take(rows: Tree, slots: Array) -> Tree:
    return jax.tree.map(lambda x: x.at[slots].get(mode="promise_in_bounds"), rows)
