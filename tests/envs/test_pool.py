import envpool
import numpy as np
import pytest
from gymnasium.spaces import Box

from coco_jax import envs
from coco_jax.envs.spaces import Actions
from tests.helpers import tiny


@pytest.mark.parametrize(
    ("env", "ticks", "terminates"),
    [
        ("Hopper-v4", 80, True),
        ("Pendulum-v1", 205, False),
        ("LunarLanderContinuous-v3", 200, True),
        ("CartpoleBalance-v1", 1003, False),
    ],
)
def test_transitions_are_envpools_own_without_its_reset_steps(env, ticks, terminates):
    task, seeds = envs.find(tiny(env=env)), [5, 900, 31]
    actions = np.random.default_rng(0).uniform(-1, 1, (ticks, 3, task.spec.action_size))
    ours = task.make(3, threads=2)
    first = ours.reset(seeds)
    steps = [ours.step(action) for action in actions]

    for index, seed in enumerate(seeds):
        plain = envpool.make_gymnasium(env, num_envs=1, seed=seed)
        flat, seen_end = task.observations.flatten, False
        np.testing.assert_array_equal(first[index], flat(plain.reset()[0])[0])
        for action, step in zip(actions[:, [index]], steps, strict=True):
            action = task.actions.to_task(action)
            obs, reward, terminated, truncated, _ = plain.step(action)
            np.testing.assert_array_equal(step.next_obs[index], flat(obs)[0])
            assert (step.reward[index], step.ended[index]) == (reward, terminated | truncated)
            if step.ended[index]:
                assert step.terminated[index] == terminates
                obs, seen_end = plain.step(action)[0], True  # The dummy step.
            np.testing.assert_array_equal(step.obs[index], flat(obs)[0])
        assert seen_end


def test_stepping_some_environments_gives_what_stepping_all_gives():
    task, needed = envs.find(tiny(env="Hopper-v4")), np.array([False, True, False, True])
    everyone, some = task.make(4, 2), task.make(4, 2)
    everyone.reset([1, 2, 3, 4]), some.reset([1, 2, 3, 4])
    for action in np.random.default_rng(0).uniform(-1, 1, (60, 4, 3)):
        for expected, got in zip(everyone.step(action), some.step(action, needed), strict=True):
            np.testing.assert_array_equal(got[needed], expected[needed])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_actions_reach_both_bounds_of_each_dimension_and_pass_neither(dtype):
    low, high = np.array([-0.1, 2, -7], dtype), np.array([0.7, 3, -7], dtype)
    mapping = Actions.of("Task", Box(low, high, dtype=dtype))
    mapped = mapping.to_task(np.array([[-1.0] * 3, [1] * 3, [-9] * 3, [9] * 3, [0] * 3]))
    assert mapped.dtype == dtype
    np.testing.assert_array_equal(mapped[:4], [low, high, low, high])
    np.testing.assert_allclose(mapped[4], [0.3, 2.5, -7], rtol=1e-6)


def test_humanoids_bounds_are_its_own():
    mapped = envs.find(tiny(env="Humanoid-v4")).actions.to_task(np.ones((1, 17)))
    np.testing.assert_allclose(mapped, 0.4)
