import jax.numpy as jnp
import numpy as np
import pytest
from matplotlib import image

from coco_jax.tabular import worlds
from coco_jax.tabular.learning import LONGEST_EPISODE, Learner, Outcome, Settings
from coco_jax.tabular.worlds import DOWN, LEFT, RIGHT, UP
from experiments import cliff
from tests.helpers import table


def total(world, actions):
    moves = world.walk(actions)
    assert world.terminated[moves].tolist() == [False] * (len(moves) - 1) + [True]
    return world.reward[moves].sum()


def test_the_worlds_pay_what_the_paper_says():
    world, detour = worlds.cliff(8, 12), [UP, *[RIGHT] * 11, DOWN]
    assert total(world, world.best_path) == -13
    assert total(world, [LEFT, DOWN, RIGHT, *detour]) == -1 - 1 - 120 - 13
    large, small = worlds.myopic(8, 12), worlds.myopic(4, 6)
    assert (total(large, large.best_path), total(large, detour)) == (900, -13)
    assert (total(small, small.best_path), total(small, [UP, *[RIGHT] * 5, DOWN])) == (960, -7)
    assert total(small, [LEFT, *small.best_path]) == -1 - 5 * 10


def stored(method, *episodes):
    world = worlds.cliff(4, 12)
    learner = Learner(world, Settings(method, temperature=2))
    state = learner.init(len(episodes))
    for actions in episodes:
        moves = jnp.zeros(LONGEST_EPISODE, "int32").at[: len(actions)].set(world.walk(actions))
        state = learner.store(state, moves, len(actions))
    return learner, state, world.start * 4


def test_on_policiness_by_hand():
    learner, state, start = stored("on_policiness", [DOWN] * 99, *[[LEFT] * 96] * 10, [UP] * 16)
    assert (
        state.seen[start + DOWN] == 99
        and state.liked[start + DOWN] == 24
        and state.liked.sum() == 1000
    )
    _, _, weights = learner.weigh(state, jnp.array([0, 99, 5]), jnp.array([True, True, False]))
    np.testing.assert_allclose(weights, np.array([0.5, 1, 0]) / 0.75, rtol=1e-6)


def test_coco_by_hand():
    # The second episode falls off the cliff, and so sets no record.
    learner, state, start = stored("coco", [UP, UP, LEFT], [RIGHT, RIGHT, RIGHT])
    state = state._replace(
        q=state.q.at[start - 12 * 4].set(5)
    )  # The surest state: above the start.
    state, _, weights = learner.weigh(state, jnp.array([0, 1, 5, 5]), jnp.ones(4, bool))
    expected = np.array([np.exp(0.996**3), 0, *[0.5 * np.exp(0.996**2)] * 2])
    np.testing.assert_allclose(weights, expected / expected.mean(), rtol=1e-5)
    assert state.draws[:6].tolist() == [1, 1, 0, 0, 0, 2]


def test_self_imitation_alone_by_hand():
    learner, state, _ = stored("coco_sc", [UP, UP, LEFT], [RIGHT, RIGHT, RIGHT])
    _, _, weights = learner.weigh(state, jnp.array([0, 5]), jnp.ones(2, bool))
    np.testing.assert_allclose(weights, np.array([1, 0.5]) / 0.75, rtol=1e-6)


def test_a_seeds_measures_by_hand():
    solved, visits = np.zeros((2, 300), bool), np.zeros((2, 3, 48))
    solved[0, [9, *range(150, 300)]] = solved[1, 20] = True
    visits[..., 0], visits[..., 36] = 20, [[79, 80, 90], [0, 0, 79]]  # A corner, and the start.
    outcome = Outcome(np.tile(np.arange(300), (2, 1)), None, None, solved, visits)
    rows = cliff.by_seed({("Cliff 12x4", "coco"): outcome}, np.array([4, 5])).rows
    assert [row[2:] for row in rows] == [(4, 10, 151, 200, 249.5), (5, 21, np.inf, np.inf, 249.5)]


def test_a_backup_by_hand():
    learner, state, start = stored("coco", [UP])
    once, _ = learner.backup(state.q, start + UP, 1)
    assert learner.backup(once, start + UP, 1)[0][start + UP] == pytest.approx(-0.19)
    assert learner.backup(once, start + RIGHT, 50)[0][start + RIGHT] == -120


@pytest.mark.parametrize("method", ["on_policiness", "coco"])
def test_q_reaches_the_exact_optima_and_a_seed_is_a_seed(method):
    outcome = cliff.learn("Cliff 12x8", method, np.int32([0, 1, 2]), blocks=10)
    optima = [-2 + 0.5 ** (moves_left - 1) for moves_left in (11, 8, 5, 2)]
    np.testing.assert_allclose(outcome.path_q[:, -1, 2:12:3], [optima] * 3, atol=1e-5)
    assert outcome.solved[:, -1].all() and outcome.returns.max() == -13
    alone = cliff.learn("Cliff 12x8", method, np.int32([2]), blocks=10)
    np.testing.assert_array_equal(alone.returns[0, :20], outcome.returns[2, :20])


@pytest.mark.more
def test_the_command_draws_the_four_figures(python):
    done = python("-m", "experiments.cliff", "--seeds=2", "--episodes=100", "--out=out")
    assert done.returncode == 0, done.stderr
    assert all(image.imread(f"out/fig{number}.png").std() > 0 for number in (1, 4, 13, 14))
    assert len(table("out", "seeds")) == 2 * 8
