import functools
import json
import multiprocessing
import threading
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from coco_jax import RunError, UsageError, envs
from coco_jax.envs.subprocesses import Subprocesses
from tests.envs.tasks import HIGH, LOW, Counter, Failing, Nested, with_spaces
from tests.helpers import TINY, table, table_bytes, tiny


def made(env, count=2, **settings):
    return closing(envs.find(tiny(env=env, **settings)).make(count, threads=2))


@pytest.mark.parametrize("subprocesses", [False, True])
@pytest.mark.parametrize("length", [1, 3])
def test_transitions_keep_to_their_episode_and_actions_to_their_bounds(subprocesses, length):
    actions = np.array([[-1.0] * 4, [1] * 4])
    with made(Counter, subprocesses=subprocesses, env_kwargs={"length": length}) as both:
        obs = both.reset([1, 2])
        assert not np.array_equal(*obs)
        for tick in range(7):
            step, (episode, place) = both.step(actions), divmod(tick, length)
            assert obs[:, :2].tolist() == [[episode, place]] * 2
            assert step.next_obs[:, :2].tolist() == [[episode, place + 1]] * 2
            np.testing.assert_array_equal(step.next_obs[:, 2:], [LOW.ravel(), HIGH.ravel()])
            assert step.terminated.tolist() == step.ended.tolist() == [place + 1 == length] * 2
            obs = step.obs


def test_a_time_limit_is_no_termination():
    with made("gymnasium:Pendulum-v1", env_kwargs={"max_episode_steps": 2}) as both:
        both.reset([1, 2])
        steps = [both.step(np.zeros((2, 1))) for _ in range(2)]
    assert [(step.ended.all(), step.terminated.any()) for step in steps] == [(0, 0), (1, 0)]


def test_nested_observations_flatten_as_gymnasium_flattens_them():
    with made(Nested, count=1, subprocesses=False) as one:
        for seed in range(10):
            (flat,) = one.reset([seed])
            expected = spaces.flatten(Nested.observation_space, Nested.latest)
            np.testing.assert_array_equal(flat, expected.astype(np.float32))


def test_nested_observations_and_one_step_episodes_train(train):
    result = train("coco_acre", env=Nested, normalise_obs=True)
    assert not result.diverged_seeds and len(table(result.folder, "episodes")) == 600


def test_an_endless_episode_trains_and_its_evaluation_ends(train, capsys):
    result = train("coco_acre", env=lambda: Counter(length=-1), eval_horizon=40, buffer_size=120)
    assert table(result.folder, "eval").length.eq(40).all() and "cut" in capsys.readouterr().err
    assert table(result.folder, "metrics").novelty_loss.nunique() == 4


def test_subprocesses_change_no_result(train):
    inside, outside = (
        train("sac", env="gymnasium:Pendulum-v1", subprocesses=choice) for choice in (False, True)
    )
    assert table_bytes(inside.folder) == table_bytes(outside.folder)
    assert not multiprocessing.active_children()


def test_a_slow_task_gets_subprocesses_unless_it_cannot_be_sent_to_one():
    lock = threading.Lock()
    with (
        made(lambda: Counter(pause=0.002)) as slow,
        made(lambda: lock and Counter(pause=0.002)) as stuck,
    ):
        assert isinstance(slow._vector, Subprocesses)
        assert not isinstance(stuck._vector, Subprocesses)


def test_envpool_takes_keyword_arguments(train):
    result = train("sac", env="Pendulum-v1", env_kwargs={"max_episode_steps": 7}, steps=50)
    assert table(result.folder, "eval").length.eq(7).all()


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (lambda: with_spaces(action=spaces.Box(-np.inf, np.inf, (2,))), "unbounded actions"),
        (lambda: with_spaces(action=spaces.Box(0, np.finfo("f").max, (2,))), "unbounded actions"),
        (lambda: with_spaces(action=spaces.Box(0, 5, (2,), int)), "continuous"),
        (lambda: with_spaces(observation=spaces.Box(0, 1, (84, 84))), "images"),
        (
            lambda: with_spaces(observation=spaces.Dict(a=spaces.Box(0, 9, (8, 8, 3), "B"))),
            "images",
        ),
        (lambda: with_spaces(observation=spaces.Text(5)), "fixed size"),
        (lambda: gymnasium.make_vec("Pendulum-v1"), "one gymnasium.Env"),
        (lambda: Counter(colour=1), "unexpected keyword argument 'colour'"),
    ],
)
def test_refusals(train, tmp_path, factory, message):
    with pytest.raises(UsageError, match=message):
        train(env=factory)
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore:.*ERROR")
@pytest.mark.parametrize(
    ("how", "subprocesses", "message"),
    [
        ("raise", False, r"Awkward: joint 7 broke \(.*tasks.py, line \d+\)"),
        ("raise", True, r"Awkward: joint 7 broke \(.*tasks.py, line \d+\)"),
        ("exit", True, "no licence"),
        ("die", True, "ended by SIGKILL"),
        ("orphan", True, "ended by SIGKILL"),
    ],
)
def test_a_failing_environment_ends_the_run_with_its_message(train, how, subprocesses, message):
    with pytest.raises(RunError, match=message):
        train("sac", env=functools.partial(Failing, how), subprocesses=subprocesses, out="run")
    assert json.loads(Path("run/summary.json").read_text())["status"] == "failed"
    assert not multiprocessing.active_children()


def test_a_script_with_its_own_class_and_no_main_guard_runs_once(python):
    Path("script.py").write_text(f"""
import coco_jax, gymnasium
from tests.envs.tasks import Counter
print("started")
class Mine(Counter): pass
gymnasium.register("Mine-v0", "__main__:Mine", disable_env_checker=True)
settings = {TINY} | dict(env="Mine-v0", subprocesses=True, steps=50)
print(coco_jax.train(coco_jax.preset("sac", **settings)).status)
""")
    assert python("script.py").stdout == "started\nfinished\n"
