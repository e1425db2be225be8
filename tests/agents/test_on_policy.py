import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from coco_jax import UsageError, agents, preset
from coco_jax.agents import losses, on_policy, policy_steps
from coco_jax.networks import Gaussian, Trainable
from coco_jax.training.schedule import Schedule
from tests.agents import reference
from tests.agents.reference import assert_first_adam_step, to_float64
from tests.helpers import SPEC, assert_trees_equal, random_chunk, tiny

KEY = jax.random.key(0)


def test_returns_by_hand():
    # A termination, a step, a time limit, a step, and the chunk's end.
    chunk = SPEC.zeros(5, 1)
    chunk.reward[:], chunk.terminated[0], chunk.ended[[0, 2]] = 1, True, True
    next_value = np.float32([[100], [4], [8], [16], [32]])
    returns = losses.lambda_returns(chunk, next_value, gamma=0.5, weight=0.75)
    assert returns[:, 0].tolist() == [1, 1 + (1 + 0.75 * 5) / 2, 5, 1 + (4 + 0.75 * 17) / 2, 17]


def test_the_clipped_objective_and_standardising_by_hand():
    ratio, advantage = jnp.array([0.5, 1.5, 0.5, 1.5]), jnp.array([1.0, 1, -1, -1])
    np.testing.assert_allclose(
        losses.clipped_objective(ratio, advantage, 0.2), [0.5, 1.2, -0.8, -1.5]
    )
    assert on_policy.standardised(jnp.array([1.0, 5])).tolist() == [-1, 1]
    assert on_policy.standardised(jnp.array([3.0, 3])).tolist() == [3, 3]


def test_the_gaussian_against_scipy():
    p, q = (
        Gaussian(jnp.array([1.0]), jnp.log(jnp.array([0.5]))),
        Gaussian(jnp.zeros(1), jnp.zeros(1)),
    )
    assert p.log_density(jnp.array([3.0])) == pytest.approx(stats.norm.logpdf(3, 1, 0.5))
    expected = stats.norm(1, 0.5).expect(
        lambda x: stats.norm.logpdf(x, 1, 0.5) - stats.norm.logpdf(x)
    )
    assert p.divergence(q) == pytest.approx(expected, rel=1e-5)


def looped_returns(rows, reward, next_value, weight):
    returns = np.zeros(len(reward))
    for t in reversed(range(len(reward))):
        cut = rows.ended[t] or t == len(reward) - 1
        ahead = next_value[t] if cut else (1 - weight) * next_value[t] + weight * returns[t + 1]
        returns[t] = reward[t] + 0.9 * (1 - rows.terminated[t]) * ahead
    return returns


def one_update(algo, **settings):
    numbers = {"gamma": 0.9, "gae_lambda": 0.8, "learning_rate": 0.05, "critic_learning_rate": 0.02}
    config = tiny(
        algo, hidden=(5, 4), chunk=23, actor_steps=1, critic_steps=1, **numbers | settings
    )
    agent, chunk = agents.build(config, SPEC), random_chunk(23)
    learn = jax.jit(functools.partial(agent.learn, chunk=chunk, key=KEY, updates=1))
    return agent, learn, to_float64(jax.tree.map(lambda x: x[:, 0], chunk))


def scaled(advantage):
    return (advantage - advantage.mean()) / advantage.std()


def test_a2cs_gradients_against_finite_differences():
    agent, learn, rows = one_update("a2c")
    before = agent.init(KEY)
    after, _ = learn(before)

    def value(critic, obs):
        return reference.mlp(critic["params"]["body"], obs, np.tanh)[:, 0]

    old = to_float64(before.critic.params)
    returns = looped_returns(rows, rows.reward, value(old, rows.next_obs), 0.8)
    advantage = scaled(returns - value(old, rows.obs))

    def actor_loss(actor):
        mean = np.tanh(reference.mlp(actor["params"]["body"], rows.obs, np.tanh))
        scale = np.log1p(np.exp(actor["params"]["spread"]))
        return -np.mean(advantage * stats.norm.logpdf(rows.action, mean, scale).sum(axis=1))

    assert_first_adam_step(before.actor, after.actor, actor_loss, 0.05)
    assert_first_adam_step(
        before.critic, after.critic, lambda x: np.mean((value(x, rows.obs) - returns) ** 2), 0.02
    )
    np.testing.assert_allclose(after.moments.mean, rows.obs.mean(axis=0), atol=1e-6)


@pytest.mark.parametrize("fitted", [False, True])
def test_ppo_gmms_two_streams_against_finite_differences(fitted):
    agent, learn, rows = one_update("ppo_gmm", beta=0.5, mixture_components=1)
    before, intrinsic = agent.init(KEY), np.zeros(23)
    if fitted:
        before = before._replace(novelty=agent.round(learn(before)[0], KEY)[0].novelty)
        density = stats.norm(rows.obs.mean(axis=0), np.sqrt(rows.obs.var(axis=0) + 1e-5))
        intrinsic = -density.logpdf(rows.obs).sum(axis=1)
    after, metrics = learn(before)
    assert metrics["novelty"] == pytest.approx(intrinsic.mean(), rel=1e-4)

    def values(critic, obs):
        shared = np.tanh(reference.mlp(critic["params"]["MLP_0"], obs))
        return [reference.mlp(critic["params"][f"MLP_{i}"], shared, np.tanh)[:, 0] for i in (1, 2)]

    old = to_float64(before.critic.params)
    streams = list(zip((rows.reward, intrinsic), values(old, rows.next_obs), strict=True))
    gains = np.array([looped_returns(rows, *x, 0.8) for x in streams]) - values(old, rows.obs)
    advantage = scaled(gains[0]) + fitted * 0.5 * scaled(gains[1])
    targets = np.array([looped_returns(rows, *x, 1) for x in streams])

    def actor_loss(actor):
        mean = reference.mlp(actor["params"]["body"], rows.obs, np.tanh)
        log_density = stats.norm.logpdf(rows.action, mean, np.exp(actor["params"]["spread"]))
        return -np.mean(advantage * log_density.sum(axis=1))

    def critic_loss(critic):
        return ((values(critic, rows.obs) - targets) ** 2).mean(axis=1)[: 1 + fitted].sum()

    assert_first_adam_step(before.actor, after.actor, actor_loss, 0.05)
    assert_first_adam_step(before.critic, after.critic, critic_loss, 0.02)


def shifting(action, advantage):
    """A unit Gaussian whose one parameter is its mean, from 0."""
    action = jnp.array(action, "float32")[:, None]

    def policy(mean):
        return Gaussian(jnp.full_like(action, mean), jnp.zeros(1))

    old = policy(0.0).log_density(action)
    return Trainable.of(jnp.float32(0)), policy_steps.Problem(
        policy, action, jnp.array(advantage), old
    )


@pytest.mark.parametrize(
    ("stop", "most", "steps"), [("after", 80, 4), ("before", 80, 3), ("after", 2, 2)]
)
def test_ppo_stops_at_the_first_step_that_starts_past_the_limit(stop, most, steps):
    # Adam's steps are 0.06 long, and the KL is mean**2 / 2: 0.0018, 0.0072, then 0.0162.
    config = tiny("ppo", learning_rate=0.06, clip_ratio=9, kl_stop=stop, actor_steps=most)
    actor, metrics = policy_steps.ppo(config, *shifting([1, -1], [1.0, -1]))
    assert metrics["steps_taken"] == steps and actor.params == pytest.approx(0.06 * steps, rel=0.01)


@pytest.mark.parametrize(
    ("action", "advantage", "tries", "moved"),
    [
        ([1, -1], [1.0, -1], 0, np.sqrt(2 * 0.01 / 1.1)),
        # The gain exp(0.05 m - m**2 / 2) - 1 is negative past m = 0.1.
        ([0.05], [1.0], 2, 0.8**2 * np.sqrt(2 * 0.01 / 1.1)),
        ([0.001], [1.0], 10, 0),
        ([1, -1], [0.0, 0], 10, 0),
    ],
)
def test_trpos_step_by_hand(action, advantage, tries, moved):
    actor, metrics = policy_steps.trpo(tiny("trpo"), *shifting(action, advantage))
    assert metrics["backtracks"] == tries and actor.params == pytest.approx(moved, rel=1e-5)


def test_with_no_advantage_the_actor_rests():
    agent = agents.build(tiny("ppo"), SPEC)
    state = agent.learn(agent.init(KEY), random_chunk(10), KEY, 1)[0]
    state = state._replace(critic=jax.tree.map(jnp.zeros_like, state.critic))
    assert_trees_equal(agent.learn(state, SPEC.zeros(10, 1), KEY, 1)[0].actor, state.actor)


def test_only_whole_chunks_are_learned_from_and_nothing_lags():
    schedule = Schedule(preset("ppo_gmm", steps=9_000))
    assert [(x.stop, x.updates, x.ends_round, x.random) for x in schedule.after(0)] == [
        (4_000, 1, True, False),
        (8_000, 1, True, False),
        (9_000, 0, False, False),
    ]
    assert schedule.lag == 0


@pytest.mark.parametrize(
    ("algo", "settings", "message"),
    [
        ("ppo", {"weighting": "entropy"}, "has no replay"),
        ("ppo", {"updates_per_step": 2}, "has no updates_per_step"),
        ("sac", {"update": "ppo"}, "needs policy=gaussian"),
        ("sac", {"policy": "gaussian"}, "for on-policy updates"),
        ("sac", {"policy": "deterministic"}, "--noentropy_term"),
    ],
)
def test_parts_that_do_not_fit_together(algo, settings, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        preset(algo, **settings)
