import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from coco_jax import Weighting, agents
from coco_jax.agents import losses
from coco_jax.networks import Categorical, shared
from coco_jax.types import Spec
from tests.helpers import assert_trees_equal, tiny

KEY, SPEC = jax.random.key(0), Spec(obs_size=3, action_size=2, discrete=True)
ODDS = Categorical(jnp.log(jnp.array([[0.25, 0.75]] * 3)))
FIRST, ENTROPY = jnp.array([[1.0, 0]] * 3), 0.5623


def test_the_losses_by_hand():
    value, returns = jnp.array([1.0, 1, 1]), jnp.array([4.0, 1.5, 0])
    a2c = functools.partial(
        losses.a2c_loss, ODDS, action=FIRST, returns=returns, costs=(0.01, 0.25)
    )
    gain = np.array([3, 0.5, -1])
    np.testing.assert_allclose(a2c(value), gain * np.log(4) - 0.01 * ENTROPY + 0.25 * gain**2, 1e-5)
    np.testing.assert_allclose(jax.grad(lambda x: a2c(x).sum())(value), -0.5 * gain)

    sil = functools.partial(
        losses.imitation_loss, ODDS, action=FIRST, returns=returns, entropy_cost=0.01
    )
    gain = np.array([1, 0.5, 0])
    expected = gain * np.log(4) - 0.01 * (gain > 0) * ENTROPY - 0.005 * gain
    np.testing.assert_allclose(sil(value), expected, 1e-5)
    np.testing.assert_allclose(jax.grad(lambda x: sil(x).sum())(value), -0.005 * gain)


def test_normal_noise_draws_from_the_categorical_and_none_takes_the_likeliest():
    policy = Categorical(jnp.log(jnp.array([0.1, 0.6, 0.3])))
    shares = policy.action(jax.random.normal(KEY, (100_000, 3))).mean(axis=0)
    np.testing.assert_allclose(shares, [0.1, 0.6, 0.3], atol=0.005)
    assert policy.action(jnp.zeros(3)).tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("size", "side", "stride"), [(84, 8, 4), (20, 4, 2), (9, 3, 1), (23, 8, 4)]
)
def test_patches_give_the_convolution(size, side, stride):
    rng = np.random.default_rng(0)
    x, kernel = (
        rng.normal(size=s).astype(np.float32) for s in ((2, size, size, 3), (side, side, 3, 5))
    )
    np.testing.assert_allclose(
        shared._multiply_patches(x, kernel, stride), shared._convolve(x, kernel, stride), atol=1e-4
    )


def blank_start(algo, **settings):
    """All parameters are zero, so the policy is uniform, V is 0, and only biases learn."""
    config = tiny(algo, env="CartPole-v1", envs_per_seed=1, gamma=0.5, **settings)
    agent = agents.build(config, SPEC)
    state = agent.init(KEY)
    zeros = jax.tree.map(jnp.zeros_like, state.network.params)
    return agent, state._replace(network=state.network._replace(params=zeros))


def one_step_episodes(count, reward):
    chunk = SPEC.zeros(count, 1)
    chunk.action[..., 0], chunk.reward[:] = 1, reward
    chunk.terminated[:] = chunk.ended[:] = True
    return jax.tree.map(jnp.asarray, chunk)


def biases(state):
    layers = state.network.params["params"]
    return np.append(layers["logits"]["bias"], layers["value"]["bias"])


def rmsprop(gradient):
    gradient = gradient * min(1, 0.5 / np.linalg.norm(gradient))
    return -7e-4 * gradient / np.sqrt(0.99 + 0.01 * gradient**2 + 1e-5)


@pytest.mark.parametrize(
    ("reward", "clip", "learned"), [(0.4, False, 0.4), (0.4, True, 1), (9, False, 9)]
)
def test_a2cs_first_step_by_hand(reward, clip, learned):
    agent, state = blank_start("a2c", clip_rewards=clip)
    after, _ = agent.learn(state, one_step_episodes(5, reward), KEY, 1)
    np.testing.assert_allclose(biases(after), rmsprop(learned * np.array([-0.5, 0.5, -0.5])), 1e-5)


def test_a_time_limit_within_the_rollout_bootstraps_from_its_own_last_state():
    agent = agents.build(tiny("a2c", env="CartPole-v1", gamma=0.5), SPEC)
    state, chunk = agent.init(KEY), SPEC.zeros(3, 1)
    chunk.next_obs[:, 0, 0], chunk.ended[0] = (1, 2, 3), True
    first, _, last = agent._network.apply(state.network.params, chunk.next_obs[:, 0]).value
    expected = np.mean(np.square([0.5 * first, 0.25 * last, 0.5 * last]))
    assert agent.learn(state, chunk, KEY, 1)[1]["critic_loss"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("algo", "settings", "gradient"),
    [
        ("a2c_sil", {"batch_size": 512}, 0.4 * np.array([-0.5, 0.5, -0.005])),
        ("a2c_sil", {"batch_size": 16}, 0.4 * np.array([-0.5, 0.5, -0.005]) * 16 / 64),
        ("a2c_coco", {"batch_size": 64}, 0.4 * np.array([-0.5, 0.5, -0.005])),
        ("a2c_coco", {"batch_size": 64, "replay_loss": "value_only"}, np.array([0, 0, -0.5 * 0.4])),
    ],
)
def test_the_first_replay_step_by_hand(algo, settings, gradient):
    agent, state = blank_start(algo, replay_updates=1, **settings)
    state, _ = agent.learn(state, one_step_episodes(100, 0.4), KEY, 0)
    assert_trees_equal(
        agent._imitator.replay(state, KEY)[0], state
    )  # It waits for more than 100 rows.
    after, metrics = agent._imitator.replay(
        agent.learn(state, one_step_episodes(1, 0.4), KEY, 0)[0], KEY
    )
    np.testing.assert_allclose(biases(after), rmsprop(gradient), rtol=1e-4)
    if "replay_loss" not in settings:
        assert np.unique(after.memory.priorities).tolist() == pytest.approx([0, 0.4, 1])
    assert metrics["replay_size"] == 101


def test_cocos_weight_scales_each_samples_loss():
    def halves(config, spec):
        return Weighting(lambda s, batch, _: (1.0 * (batch.slots < 60), s, {}))

    agent, state = blank_start("a2c_coco", replay_updates=1, batch_size=120, weighting=[halves])
    for reward in (0.2, 0.9):
        state, _ = agent.learn(state, one_step_episodes(60, reward), KEY, 0)
    expected = rmsprop(0.2 * np.array([-0.5, 0.5, -0.005]))
    np.testing.assert_allclose(biases(agent._imitator.replay(state, KEY)[0]), expected, rtol=1e-4)


def test_under_vmap_a_seed_with_nothing_to_imitate_is_left_alone():
    agent, state = blank_start("a2c_coco")
    stored = [agent.learn(state, one_step_episodes(110, reward), KEY, 0)[0] for reward in (0, 1)]
    both = jax.tree.map(lambda *x: jnp.stack(x), *stored)
    after, metrics = jax.jit(jax.vmap(lambda x: agent._imitator.replay(x, KEY)))(both)
    assert_trees_equal(jax.tree.map(lambda x: x[0], after), stored[0])
    assert metrics["si_size"].tolist() == [0, 110] and np.isfinite(metrics["replay_error"]).all()
