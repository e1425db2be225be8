import jax
import jax.numpy as jnp
import numpy as np
import pytest

from coco_jax import Estimator, UsageError, novelty
from coco_jax.novelty import returns
from coco_jax.novelty.mixture import Mixture
from coco_jax.replay import buffer, episodes
from tests.helpers import SPEC, in_chunks, numbered, tiny

KEY = jax.random.key(0)


def replay_of(ended, capacity=64):
    rows = numbered(ended)
    replay = buffer.init(SPEC, capacity, rows.reward.shape[1])
    for chunk in in_chunks(rows, 2):
        replay = buffer.add(replay, chunk)
    return replay


def scoring(score):
    return lambda config, size: Estimator(
        lambda key: (), lambda *_: ((), {}), lambda _, x: score(x)
    )


def test_discounted_sums_stop_at_each_end_and_bootstrap_an_open_episode():
    values, ended = jnp.array([1.0, 2, 4, 8, 16]), jnp.array([0, 0, 1, 0, 0], bool)
    assert episodes.discounted_sums(values, ended, 0.5, 64.0).tolist() == [3, 4, 4, 32, 48]


@pytest.mark.parametrize(
    ("ended", "expected"),
    [
        ([0, 1, 0, 0, 0, 1, 0, 0], [(1, 0), (1, 1), (1, 2), (1, 3)]),  # Not the running episode.
        ([0, 1, 0, 0], [(0, 0), (0, 1)]),  # Fewer steps than the window.
        ([0, 1, 0, 0, 0, 0, 0, 0], [(1, 2), (1, 3), (1, 4), (1, 5)]),  # Longer than the window.
        ([1, 1, 1, 1, 1, 1], [(2, 0), (3, 0), (4, 0), (5, 0)]),
    ],
)
def test_the_window(ended, expected):
    replay = replay_of(ended)
    slots, stored = returns.window(replay, ticks=4)
    assert [
        tuple(x[1:]) for x in buffer.transitions(replay, slots[stored]).obs.tolist()
    ] == expected


def test_each_environment_has_its_own_window():
    replay = replay_of([[0, 0], [0, 0], [1, 0], [0, 1]])
    slots, _ = returns.window(replay, ticks=2)
    assert buffer.transitions(replay, slots).obs[..., 2].tolist() == [[1, 2], [2, 3]]


def after_rounds(ended, score, rounds):
    settings = {"round_every": 8, "gamma": 0.5, "beta": 0.1, "hidden": 32, "learning_rate": 0.01}
    part = novelty.build(tiny("acre", novelty=scoring(score), novelty_steps=200, **settings), SPEC)
    replay, state = replay_of(ended), part.init(KEY)
    one_round = jax.jit(lambda state: part.round(state, replay, lambda obs: obs, KEY)[0])
    for _ in range(rounds):
        state = one_round(state)
    return part.bonus(state, *buffer.transitions(replay, jnp.arange(len(ended)))[:2]), state


def test_the_bonus_is_beta_times_the_discounted_novelty_ahead():
    bonus, state = after_rounds([0, 0, 1] * 2, lambda x: 4 * (x[:, 2] == 2), rounds=3)
    np.testing.assert_allclose(bonus, [0.1, 0.2, 0.4] * 2, atol=0.01)
    assert state.metrics["novelty"] == pytest.approx(4 / 3)  # Rows not yet stored do not count.


def test_an_endless_episode_has_the_whole_discounted_sum():
    bonus, _ = after_rounds([0] * 8, lambda x: jnp.ones(len(x)), rounds=6)
    np.testing.assert_allclose(bonus, 0.2, atol=0.01)


def test_scores_that_would_broadcast_are_refused():
    with pytest.raises(UsageError, match="one number per row"):
        after_rounds([0, 1], lambda x: x[:, :1], rounds=1)


def test_at_beta_zero_even_an_overflown_network_adds_nothing():
    part = novelty.build(tiny("acre", beta=0), SPEC)
    broken = jax.tree.map(lambda x: x * jnp.inf, part.init(KEY))
    assert part.bonus(broken, jnp.ones((2, 3)), jnp.ones((2, 2))).tolist() == [0, 0]


def test_the_mixtures_novelty_is_its_clipped_negative_log_density():
    narrow = Mixture(jnp.ones(1), jnp.zeros((1, 1)), jnp.full((1, 1), 1e-4))
    scores = novelty.density(tiny("acre"), 1).score(narrow, jnp.array([[0], [0.03], [1]]))
    np.testing.assert_allclose(scores, [-2, 4.5 + np.log(0.01 * np.sqrt(2 * np.pi)), 20], rtol=1e-5)


def test_the_mixture_starts_from_its_last_fit():
    estimator = novelty.density(tiny("acre", mixture_iterations=1), 2)
    points, fit = jax.random.normal(KEY, (300, 2)) ** 3, jax.jit(estimator.fit)
    first, _ = fit(estimator.init(KEY), points, KEY)
    second, _ = fit(first, points, jax.random.key(1))
    expected = novelty.mixture.fit(first, points, 1).mixture
    np.testing.assert_allclose(second.means, expected.means, atol=1e-4)


@pytest.mark.parametrize(("scaling", "means"), [("pooled", [5]), ("per_dimension", [0, 10])])
def test_rnd_finds_unseen_states_novel_and_leaves_its_target_alone(scaling, means):
    config = tiny("acre_rnd", rnd_scaling=scaling, rnd_hidden="32,32", novelty_steps=500)
    estimator, seen = novelty.rnd(config, 2), jax.random.normal(KEY, (500, 2)) + jnp.array([0, 10])
    before = estimator.observe(estimator.init(KEY), seen)
    after, _ = estimator.fit(before, seen, KEY)
    np.testing.assert_allclose(after.moments.mean, means, atol=0.1)
    assert estimator.score(after, -seen).mean() > 5 * estimator.score(after, seen).mean()
    assert after.target is before.target
