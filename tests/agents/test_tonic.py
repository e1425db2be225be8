"""DDPG, TD3 and Tonic's SAC, against float64 NumPy."""

import functools

import jax
import numpy as np
import pytest
from scipy import stats

from coco_jax import agents
from coco_jax.networks.distributions import FlooredTanhGaussian
from tests.agents import reference
from tests.agents.reference import assert_first_adam_step, to_float64
from tests.agents.test_update import GAMMA, RATE, one_update
from tests.helpers import SPEC, assert_trees_equal, random_chunk, tiny


def outputs(actor, obs):
    return reference.mlp(actor["params"]["body"], obs)


def check(before, after, rows, next_value, actor_loss):
    target = rows.reward + GAMMA * (1 - rows.terminated) * next_value

    def critic_loss(critics):
        return ((reference.q_values(critics, rows.obs, rows.action) - target) ** 2).mean(1).sum()

    assert_first_adam_step(before.critics, after.critics, critic_loss, RATE)
    assert_first_adam_step(before.actor, after.actor, actor_loss, RATE)


@pytest.mark.parametrize(("algo", "critics", "deviation"), [("ddpg", 1, 0), ("td3", 2, 0.6)])
def test_deterministic_gradients_against_finite_differences(algo, critics, deviation):
    before, after, _, rows, drawn = one_update(algo, policy_delay=1, target_noise=deviation)
    noise = np.clip(deviation * np.float64(drawn.next_noise), -0.5, 0.5)
    action = np.clip(
        np.tanh(outputs(to_float64(before.target_actor), rows.next_obs)) + noise, -1, 1
    )
    next_q = reference.q_values(to_float64(before.target_critics), rows.next_obs, action)
    assert len(next_q) == critics

    def actor_loss(actor):
        action = np.tanh(outputs(actor, rows.obs))
        return -reference.q_values(to_float64(after.critics.params), rows.obs, action)[0].mean()

    check(before, after, rows, next_q.min(axis=0), actor_loss)
    mixed = jax.tree.map(lambda x, y: 0.75 * x + 0.25 * y, before.target_actor, after.actor.params)
    jax.tree.map(
        functools.partial(np.testing.assert_allclose, atol=1e-6), after.target_actor, mixed
    )


def test_tonics_sac_against_finite_differences():
    before, after, metrics, rows, drawn = one_update("sac_tonic", initial_alpha=0.2)
    assert "alpha" not in metrics

    def soft_value(actor, critics, obs, noise):
        mean, raw = np.split(outputs(actor, obs), 2, axis=1)
        scale = np.clip(np.log1p(np.exp(raw)), 1e-4, 1)
        u = mean + scale * np.float64(noise)
        log_prob = stats.norm.logpdf(u, mean, scale) - np.log(1 - np.tanh(u) ** 2 + 1e-6)
        q = reference.q_values(to_float64(critics), obs, np.tanh(u))
        return q.min(axis=0) - 0.2 * log_prob.sum(axis=1)

    old = to_float64(before.actor.params)
    next_value = soft_value(old, before.target_critics, rows.next_obs, drawn.next_noise)
    critics = after.critics.params
    check(
        before,
        after,
        rows,
        next_value,
        lambda x: -soft_value(x, critics, rows.obs, drawn.noise).mean(),
    )


def test_the_floor_under_the_squashing_term():
    saturated = FlooredTanhGaussian(np.float32([50]), np.float32([0])).log_prob(np.float32([0]))
    assert saturated == pytest.approx(stats.norm.logpdf(0) - np.log(1e-6))


@pytest.mark.parametrize("updates", [1, 3])
def test_td3s_actor_and_targets_move_in_every_second_update_at_any_chunk_length(updates):
    agent, keys = agents.build(tiny("td3"), SPEC), jax.random.split(jax.random.key(0), 2)
    learn = jax.jit(jax.vmap(lambda x, key: agent.learn(x, random_chunk(5), key, updates)[0]))
    state = first = jax.vmap(agent.init)(keys)
    for done in range(updates, 10, updates):
        state = learn(state, keys)
        assert state.learned.critics.moments.count.tolist() == [done] * 2
        assert state.learned.actor.moments.count.tolist() == [done // 2] * 2
        if done == 1:
            assert_trees_equal(state.learned.target_critics, first.learned.target_critics)


def test_exploration_noise_is_each_learners_own_and_is_clipped():
    trained, acting = (agents.build(tiny("ddpg", exploration_noise=x), SPEC) for x in (0.25, 0.1))
    policy, obs = trained.policy(trained.init(jax.random.key(0))), np.zeros((1, 3))
    mean, noisy = (acting.act(policy, obs, np.float32([x]))[0] for x in ([0, 0], [1, -20]))
    assert noisy.tolist() == pytest.approx([float(mean[0]) + 0.25, -1])
