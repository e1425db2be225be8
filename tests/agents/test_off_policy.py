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


@pytest.mark.parametrize("algo", ["acre", "acre_rnd", "coco_acre"])
def test_stored_rewards_are_never_altered(algo):
    agent, chunk = agents.build(tiny(algo, beta=100), SPEC), random_chunk(100)

    @jax.jit
    def learn_with_a_round(state):
        state, _ = agent.round(agent.learn(state, chunk, KEY, updates=0)[0], KEY)
        return agent.learn(state, chunk, KEY, updates=5)

    state, metrics = learn_with_a_round(agent.init(KEY))
    assert metrics["bonus_share"] > 0.5
    stored = state.replay.ring.rows.transition.reward[:200]
    np.testing.assert_array_equal(stored, np.tile(chunk.reward[:, 0], 2))


def test_with_normalisation_the_units_of_observations_do_not_matter():
    config, chunk = tiny(normalise_obs=True, weighting="self_imitation,entropy"), random_chunk(100)

    def in_other_units(obs):
        return obs * np.float32([100, 1, 0.1]) + np.float32([500, -3, 0])

    moved = chunk._replace(obs=in_other_units(chunk.obs), next_obs=in_other_units(chunk.next_obs))
    agent, actions = agents.build(config, SPEC), []
    for rows in (chunk, moved):
        state, metrics = learn(config, rows, updates=10)
        acted = agent.act(agent.policy(state), rows.obs[:, 0], np.zeros((100, 2)))
        actions.append(np.append(acted, list(metrics.values())))
    np.testing.assert_allclose(*actions, rtol=1e-3, atol=1e-4)
