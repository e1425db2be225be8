"""ACRE's presets, tasks and plug-ins, through whole runs."""

import numpy as np
import pytest
from matplotlib import image
from scipy import stats

import coco_jax
from coco_jax import envs
from coco_jax.reporting import exploration
from examples.own_novelty import nearest
from tests.helpers import as_flags, some, table

PAPERS_TASKS = {  # With the sizes of their observations.
    "BipedalWalker-v3": 24,
    "LunarLanderContinuous-v2": 8,
    "MountainCarContinuous-v0": 2,
    "Pendulum-v0": 3,
    "Ant-v3": 111,
    "Hopper-v3": 11,
    "Swimmer-v3": 8,
    "Walker2d-v3": 17,
    "BallInCupCatch-v1": 8,
    "CartpoleTwoPoles-v1": 8,
    "FingerTurnEasy-v1": 12,
    "QuadrupedWalk-v1": 78,
}


@pytest.mark.parametrize("env", some(PAPERS_TASKS, ["BipedalWalker-v3", "QuadrupedWalk-v1"]))
def test_each_of_the_papers_tasks_trains(train, env):
    config = coco_jax.preset("acre", env=env)
    assert config.beta == (0.01 if "MountainCar" in env else 0.0007)
    assert envs.find(config).spec.obs_size == PAPERS_TASKS[env]
    result = train("acre", env=env, seeds=1, steps=200, eval_every=200, eval_episodes=1)
    assert np.isfinite(result.final_returns[0])
    assert np.isfinite(table(result.folder, "metrics")[["log_density", "bonus"]]).all(axis=None)


@pytest.mark.parametrize(
    ("algo", "settings", "beta", "outputs"),
    [
        ("acre_rnd", {"env": "MountainCarContinuous-v0"}, 100, 4),
        ("acre_rnd", {"env": "Swimmer-v3"}, 50, 64),
        ("coco_acre", {"env": "gymnasium:MountainCarContinuous-v0"}, 0.01, 64),
        ("acre", {"env": "MountainCarContinuous-v0", "beta": 0.5}, 0.5, 64),
        ("sac", {"novelty": "rnd"}, 50, 64),
    ],
)
def test_beta_follows_the_estimator_and_the_task(algo, settings, beta, outputs):
    config = coco_jax.preset(algo, **settings)
    assert (config.beta, config.rnd_outputs) == (beta, outputs)


@pytest.mark.parametrize("algo", some(["acre_rnd", "coco_acre"], ["coco_acre"]))
def test_with_beta_zero_the_bonus_changes_nothing(train, algo):
    without, zero, some = train(algo, novelty=None), train(algo, beta=0), train(algo, beta=1)
    for name in ("eval", "episodes", "metrics"):
        expected = table(without.folder, name)
        np.testing.assert_allclose(table(zero.folder, name)[expected.columns], expected, rtol=1e-5)
    assert (table(some.folder, "metrics").q != table(without.folder, "metrics").q).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"env": "MountainCarContinuous-v0", "steps": 700},
        {
            "env": "Ant-v3",
            "steps": 700,
            "mixture_covariance": "full",
            "novelty_input": "state_action",
        },
    ],
)
@pytest.mark.pictures
def test_exploration_is_kept_at_doubling_steps_and_drawn(train, settings):
    result = train("acre", eval_every=700, eval_episodes=1, **settings)
    views = exploration.load(result.folder)
    assert list(views) == [100, 200, 400, 700] and not result.diverged_seeds
    assert set(views[700]) == {"seed", "inputs", "novelty", "weights", "means", "covariances"}
    assert image.imread(result.folder / "exploration.png").std() > 0
    assert len(exploration.figure("one", views, seeds=[1], dimensions=(1, 0)).axes) == len(views)


def test_the_drawn_density_is_the_mixtures_marginal():
    view = {
        "weights": [1.0],
        "means": np.array([[1.0, 2, 3]]),
        "covariances": np.array([[4.0, 5, 9]]),
    }
    got = exploration.projected_density(view, np.eye(3)[:, [2, 0]], np.array([[0.0, 0], [3, 1]]))
    np.testing.assert_allclose(
        got, stats.norm.pdf([0, 3], 3, 3) * stats.norm.pdf([0, 1], 1, 2), 1e-4
    )


def test_the_examples_train_through_the_command(python):
    own = {
        "weighting": "entropy,examples/own_weighting.py:surprise",
        "novelty": "examples.own_novelty:nearest",
        "env": "examples.own_env:Reach-v0",
        "env_kwargs": '{"speed": 0.2}',
    }
    done = python("-m", "experiments.mujoco", "--algo=acre", *as_flags(out="run", seeds=3, **own))
    assert done.returncode == 0, done.stderr
    metrics = table("run", "metrics")
    assert (metrics[["usual_error", "spread", "novelty"]] > 0).all(axis=None)
    assert metrics.usual_error.nunique() == 6 and (metrics.effective_sample_size < 16).all()


def test_a_function_can_be_given_from_python(train):
    assert "spread" in table(train("acre", novelty=nearest).folder, "metrics")
