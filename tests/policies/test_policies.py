import ctypes.util
import json
import shutil
from pathlib import Path

import gymnasium
import imageio_ffmpeg
import jax
import numpy as np
import onnxruntime
import pytest
from PIL import Image

import coco_jax
from coco_jax import UsageError, envs, load_policy
from coco_jax.policies import commands, play
from coco_jax.training.streams import Role, env_seeds
from tests.envs.tasks import HIGH, LOW, Counter, Nested
from tests.helpers import table, tiny


@pytest.fixture(scope="module")
def pendulum(tmp_path_factory):
    settings = {"env": "Pendulum-v1", "normalise_obs": True, "hidden": "16,8", "first_seed": 3}
    config = tiny(steps=600, learning_rate=0.01, out=tmp_path_factory.mktemp("run"), **settings)
    return coco_jax.train(config).folder


@pytest.mark.parametrize("at", ["last", "best"])
@pytest.mark.parametrize("seed", [3, 4])
def test_a_loaded_policy_earns_what_the_live_one_earned(pendulum, seed, at):
    rows = table(pendulum, "eval").query(f"seed == {seed}")
    row = rows.iloc[-1] if at == "last" else rows.loc[rows["return"].idxmax()]
    policy = load_policy(pendulum, seed, at)
    assert (policy.step, policy.eval_return) == (row.step, pytest.approx(row["return"]))

    import envpool

    starts = env_seeds([seed], Role.EVALUATION_ENVS, 2, policy.step)[0]
    env = envpool.make_gymnasium("Pendulum-v1", num_envs=2, seed=starts)
    obs, total = env.reset()[0], 0
    for _ in range(200):
        obs, reward, *_ = env.step(policy(obs))
        total += reward
    assert total.mean() == pytest.approx(row["return"], rel=1e-3)


def test_a_policy_needs_no_checkpoint_no_plug_in_and_no_task(pendulum, python):
    Path("run").mkdir()
    shutil.copy(pendulum / "policies.npz", "run")
    stored = json.loads((pendulum / "config.json").read_text())
    Path("run/config.json").write_text(json.dumps(stored | {"weighting": ["gone:weigh"]}))
    script = """
import pickle, sys, coco_jax
pickle.load = pickle.loads = None
print(coco_jax.load_policy("run")([1, 0, 0]).item())
assert not {"envpool", "gymnasium"} & set(sys.modules)
"""
    done = python("-c", script)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) == pytest.approx(load_policy(pendulum)([1, 0, 0]).item())


def test_the_exports_act_as_the_original_does_in_plain_gymnasium(pendulum):
    for name in ("policy.onnx", "policy.jax"):
        commands.export([str(pendulum), "--seed=4", "--at=best", f"--out={name}"])
    onnx = onnxruntime.InferenceSession("policy.onnx")
    exported = jax.export.deserialize(bytearray(Path("policy.jax").read_bytes()))
    policy, env = load_policy(pendulum, 4, "best"), gymnasium.make("Pendulum-v1")
    seen, taken = [env.reset(seed=0)[0]], []
    for _ in range(200):
        taken.append(onnx.run(["action"], {"observation": seen[-1][None]})[0][0])
        assert env.action_space.contains(taken[-1])
        seen.append(env.step(taken[-1])[0])
    assert np.ptp(taken) > 0.5
    np.testing.assert_allclose(taken, policy(seen[:-1]), atol=1e-4)
    np.testing.assert_allclose(exported.call(np.array(seen)), policy(seen), atol=1e-4)


def test_uneven_bounds_and_shapes_travel_with_the_policy(train):
    folder = train("sac", env=Counter, steps=100).folder
    commands.export([str(folder)])
    obs = np.random.default_rng(0).normal(0, 30, (50, 6)).astype(np.float32)
    actions = load_policy(folder)(obs)
    assert actions.dtype == np.float32 and (actions >= LOW).all() and (actions <= HIGH).all()
    onnx = onnxruntime.InferenceSession(folder / "seed0-step100.onnx")
    np.testing.assert_allclose(onnx.run(None, {"observation": obs})[0], actions, atol=1e-3)
    assert play.evaluate([load_policy(folder)]).lengths.tolist() == [[3, 3]]


def test_a_policy_takes_nested_observations(train):
    policy = load_policy(train("sac", env=Nested, steps=100).folder)
    obs = Nested.observation_space.sample()
    assert Nested.action_space.contains(policy(obs))
    with pytest.raises(UsageError, match=r"\['inner'\]\[1\] of shape \(2, 2\)"):
        policy(obs | {"flags": [1]})


def test_evaluate_plays_each_seed_on_fresh_episodes(pendulum, python):
    done = python("-m", "coco_jax", "evaluate", pendulum, "--episodes=3")
    _, *rows, _ = (line.split() for line in done.stdout.splitlines())
    assert [(row[0], row[1], row[4]) for row in rows] == [(s, "600", "200.0") for s in "34"]
    alone = play.evaluate([load_policy(pendulum, 4)], eval_episodes=3)
    assert float(rows[1][2]) == pytest.approx(alone.returns.mean(), abs=0.5)
    elsewhere = play.evaluate([load_policy(pendulum)], env="gymnasium:Pendulum-v1")
    assert elsewhere.lengths.tolist() == [[200, 200]]


@pytest.mark.parametrize(
    ("command", "arguments", "message"),
    [
        (commands.evaluate, ["--seed=0"], "the seeds 3 to 4, not 0"),
        (commands.evaluate, ["--at=bets"], "Did you mean 'best'"),
        (commands.evaluate, ["--env=Hopper-v4"], "other observations or actions"),
        (commands.export, ["--out=policy.pt"], r"\.onnx or \.jax"),
        (commands.render, ["--out=film.avi"], r"\.gif or \.mp4"),
    ],
)
def test_mistakes(pendulum, tmp_path, command, arguments, message):
    with pytest.raises(UsageError, match=message):
        command([str(pendulum), *arguments])
    assert not list(tmp_path.iterdir())


def test_folders_without_a_sound_policy(pendulum):
    with pytest.raises(UsageError, match="not a run folder"):
        load_policy("nowhere")
    Path("run").mkdir()
    shutil.copy(pendulum / "config.json", "run")
    with pytest.raises(UsageError, match="no policy yet"):
        load_policy("run")
    Path("run/policies.npz").write_bytes((pendulum / "policies.npz").read_bytes()[:2000])
    with pytest.raises(UsageError, match="damaged"):
        load_policy("run")


def test_render_writes_a_video(pendulum, python):
    done = python("-m", "coco_jax", "render", pendulum, "--out=my films/$a b.mp4")
    assert done.returncode == 0, done.stderr
    assert imageio_ffmpeg.count_frames_and_secs("my films/$a b.mp4")[0] == 100


@pytest.mark.skipif(not ctypes.util.find_library("EGL_mesa"), reason="needs Mesa's EGL")
def test_render_draws_mujoco_without_a_display(train, python, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    folder = train("sac", env="Hopper-v4", steps=100).folder
    assert python("-m", "coco_jax", "render", folder, "--steps=6").returncode == 0
    with Image.open(folder / "seed0-step100.gif") as film:
        assert film.n_frames == 3 and np.std(film.convert("L")) > 20

    done = python("-m", "coco_jax", "render", folder, __EGL_VENDOR_LIBRARY_DIRS="nowhere")
    assert done.returncode == 1 and "apt-get install" in done.stderr


def test_the_task_is_rebuilt_with_the_runs_keyword_arguments(train):
    folder = train("sac", env="Pendulum-v1", env_kwargs={"max_episode_steps": 9}, steps=50).folder
    assert envs.find(load_policy(folder).config).spec.max_episode_steps == 9
