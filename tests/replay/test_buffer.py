import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from coco_jax.replay import buffer, episodes
from tests.helpers import SPEC, in_chunks, numbered

add = jax.jit(buffer.add)


def filled(rows, capacity, ticks):
    replay = buffer.init(SPEC, capacity, rows.reward.shape[1])
    for chunk in in_chunks(rows, ticks):
        replay = add(replay, chunk)
    return replay


def test_steps_to_the_end_grow_while_an_episode_runs():
    ended, slots = [0, 0, 1, 0, 0, 0, 1, 0], np.arange(8)
    early, late = filled(numbered(ended[:5]), 8, 1), filled(numbered(ended), 8, 1)
    assert buffer.steps_to_end(early, slots[:5]).tolist() == [2, 1, 0, 1, 0]
    assert buffer.steps_to_end(late, slots).tolist() == [2, 1, 0, 3, 2, 1, 0, 0]
    assert buffer.steps_from_start(late, slots).tolist() == [0, 1, 2, 0, 1, 2, 3, 0]


@given(
    st.sampled_from([(1, 11), (3, 20), (3, 500)]),
    st.lists(st.sampled_from([0, 0.1, 0.5, 1]), min_size=3, max_size=3),
    st.integers(0, 1000),
)
def test_every_stored_row_keeps_its_episode_across_the_wrap(layout, end_rates, seed):
    envs, capacity = layout
    rows = numbered(np.random.default_rng(seed).random((60, envs)) < end_rates[:envs])
    replay = filled(rows, capacity, ticks=5)
    slots, stored = buffer.latest(replay, 60)
    slots, everything = np.asarray(slots)[stored], rows.obs.reshape(-1, 3)
    got = buffer.transitions(replay, slots)

    np.testing.assert_array_equal(got.obs, everything[-capacity:])
    np.testing.assert_array_equal(got.next_obs, got.obs + np.array([0, 0, 1]))
    np.testing.assert_array_equal(buffer.steps_from_start(replay, slots), got.obs[:, 2])
    later = [
        ((everything[:, :2] == row[:2]).all(axis=1) & (everything[:, 2] > row[2])).sum()
        for row in np.asarray(got.obs)
    ]
    assert buffer.steps_to_end(replay, slots).tolist() == later


def test_steps_of_an_endless_episode_stay_exact_past_the_range_of_float32():
    record = episodes.init(capacity=8, envs=1)
    start = np.array([2**31 - 10], np.int32)
    record = record._replace(upcoming=record.upcoming._replace(step=start))
    _, place = episodes.record(record, jax.numpy.zeros((3, 1), bool))
    assert place.step.ravel().tolist() == [2**31 - 10, 2**31 - 9, 2**31 - 8]
