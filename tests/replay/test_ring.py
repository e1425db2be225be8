from collections import deque

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from coco_jax.replay import ring

add = jax.jit(ring.add)


@given(st.sampled_from([1, 4, 13]), st.lists(st.lists(st.booleans(), min_size=6, max_size=6)))
def test_holds_what_a_deque_holds(capacity, masks):
    state, expected = ring.init(jnp.int32(0), capacity), deque(maxlen=capacity)
    for number, keep in enumerate(masks):
        rows = np.arange(6, dtype=np.int32) + 6 * number + 1
        state = add(state, rows, np.array(keep))
        expected.extend(rows[keep])
    slots, stored = ring.slots_at(state, np.arange(capacity + 2)[::-1])
    assert np.asarray(state.rows)[slots][stored].tolist() == list(expected)


def test_samples_written_slots_only_and_uniformly():
    state = ring.init(jnp.float32(0), 100)._replace(rows=jnp.full(100, jnp.nan))
    state = add(state, jnp.arange(7.0))
    drawn = np.asarray(ring.take(state.rows, ring.sample(state, jax.random.key(0), 7000)))
    assert set(drawn) == set(range(7))
    assert stats.chisquare(np.bincount(drawn.astype(int))).pvalue > 0.01


def test_counters_survive_more_rows_than_32_bits_hold():
    state = ring.init(jnp.int32(0), 10)._replace(added=jnp.uint32(2**32 - 5))
    for _ in range(30):
        state = add(state, jnp.arange(7))
    assert (state.newest, state.size, state.added) == (9, 10, 205)


def test_positions_in_the_largest_ring_do_not_overflow():
    largest = ring.Ring(np.broadcast_to(0, 2**30), jnp.int32(2**30 - 1), jnp.int32(2**30), 0)
    slots, stored = ring.slots_at(largest, jnp.array([0, 2**30 - 1, 2**30]))
    assert slots[:2].tolist() == [2**30 - 1, 0]
    assert stored.tolist() == [True, True, False]
