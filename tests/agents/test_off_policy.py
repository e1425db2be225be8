import functools

import jax
import numpy as np
import pytest

from coco_jax import agents
from coco_jax.replay import ring
from tests.helpers import SPEC, random_chunk, tiny

KEY = jax.random.key(0)


def learn(config, chunk, updates):
    agent = agents.build(config, SPEC)
    return jax.jit(functools.partial(agent.learn, updates=updates))(agent.init(KEY), chunk, KEY)


def test_the_updates_of_a_chunk_draw_independent_batches():
    state, _ = learn(tiny(weighting="confidence", batch_size=10), random_chunk(500), updates=50)
    draws = np.asarray(state.learned.weighting[0][:500])
    assert draws.sum() == 500
    assert np.mean(draws == 0) == pytest.approx(1 / np.e, abs=0.05)  # Poisson, with mean 1.
    assert draws.max() < 8


@pytest.mark.parametrize("deviation", [0, 0.2])
def test_reward_noise_reaches_the_stored_rewards_and_the_ranking(deviation):
    chunk = random_chunk(500)
    state, _ = learn(tiny("coco_sc", reward_noise=deviation), chunk, updates=0)
    stored = ring.take(state.replay.ring.rows, np.arange(500)).transition.reward
    assert np.std(stored - chunk.reward[:, 0]) == pytest.approx(deviation, rel=0.1, abs=0)
    best = state.learned.weighting[0].records.best_return
    assert best == pytest.approx(np.array(stored).reshape(-1, 5).sum(axis=1).max(), abs=1e-5)


def test_parts_that_are_off_have_no_state_and_no_metrics():
    state, metrics = learn(tiny("sac"), random_chunk(10), updates=1)
    assert not jax.tree.leaves(state.learned.weighting)
    assert set(metrics) == {"actor_loss", "alpha", "critic_loss", "entropy", "q"}
