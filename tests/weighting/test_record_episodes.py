import functools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coco_jax.replay import buffer, ring
from coco_jax.weighting import record_episodes
from tests.helpers import SPEC, batch_of, in_chunks, numbered, tiny


@functools.cache
def storing(config):
    def store(records, replay, chunk):
        replay = buffer.add(replay, chunk)
        batch = batch_of(replay, buffer.latest(replay, len(chunk.reward))[0])
        return record_episodes.observe(config, records, batch), replay

    return jax.jit(store)


def kept(rows, ticks=2, **settings):
    """The (env, episode, step) in the self-imitation buffer after `rows`, oldest first."""
    envs = rows.reward.shape[1]
    config = tiny(envs_per_seed=envs, chunk=ticks * envs, **settings)
    records = record_episodes.init(config, SPEC)
    replay = buffer.init(SPEC, config.rows(config.buffer_size), envs)
    for chunk in in_chunks(rows, ticks):
        records, replay = storing(config)(records, replay, chunk)
    slots, _ = ring.slots_at(records.pairs, np.arange(records.pairs.size)[::-1])
    return [tuple(row) for row in np.asarray(records.pairs.rows[0], int)[slots].tolist()]


def test_first_episode_counts_however_low_and_so_do_ties():
    rows = numbered([0, 1, 1, 0, 1, 0, 1, 0], reward=[-5e4, -5e4, -2e5, -1e5, 0, 1, 1, 9])
    assert [row[1:] for row in kept(rows)] == [(0, 0), (0, 1), (2, 0), (2, 1), (3, 0), (3, 1)]


@pytest.mark.parametrize(("ranking", "episodes"), [("undiscounted", {0, 1}), ("discounted", {0})])
def test_ranking_by_either_return(ranking, episodes):
    rows = numbered([0, 1, 0, 1], reward=[2, 0, 0, 3])  # At a discount of 0.5: 2, then 1.5.
    assert {row[1] for row in kept(rows, si_return=ranking, gamma=0.5)} == episodes


@pytest.mark.parametrize(("size", "steps"), [({"si_buffer_size": 5}, 5), ({"buffer_size": 7}, 7)])
def test_an_episode_longer_than_a_buffer_leaves_its_last_steps(size, steps):
    got = kept(numbered([0] * 39 + [1]), **size)
    assert got == [(0, 0, step) for step in range(40 - steps, 40)]


def test_an_episode_of_many_blocks():
    got = kept(numbered([1] + [0] * 698 + [1]), ticks=50, steps=700)
    assert got == [(0, 0, 0)] + [(0, 1, step) for step in range(699)]


@given(st.sampled_from([(1, 1), (1, 30), (3, 4)]), st.integers(0, 1000))
def test_matches_a_plain_loop_over_episodes(layout, seed):
    (envs, ticks), rng = layout, np.random.default_rng(seed)
    ended = rng.random((60, envs)) < rng.choice([0.02, 0.3, 0.9])
    ended[19::20] = True  # Every episode fits the replay.
    rows = numbered(ended, rng.integers(-1, 3, ended.shape))
    expected, best, running = [], -np.inf, [[] for _ in range(envs)]
    for tick, env in np.ndindex(ended.shape):
        running[env].append(tick)
        if ended[tick, env]:
            steps, running[env] = running[env], []
            if rows.reward[steps, env].sum() >= best:
                best = rows.reward[steps, env].sum()
                expected += map(tuple, rows.obs[steps, env].astype(int).tolist())
    assert sorted(kept(rows, ticks, buffer_size=80)) == sorted(expected)
