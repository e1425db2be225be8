"""Whole runs with discrete actions."""

import gymnasium
import numpy as np
import onnxruntime
import pytest
from PIL import Image

import coco_jax
from coco_jax import UsageError
from coco_jax.comparison import atari
from coco_jax.policies import commands
from tests.comparison.test_report import write_run
from tests.helpers import some, table, table_bytes

BRIEF = {
    "envs_per_seed": 2,
    "chunk": 10,
    "steps": 30,
    "eval_episodes": 1,
    "hidden": 8,
    "device": "cpu",
}
BRIEF["env_kwargs"] = {"max_episode_steps": 12}


class Corridor(gymnasium.Env):
    """Only the action 1, seven times in a row, pays. Any other leads back to the start."""

    observation_space = gymnasium.spaces.Discrete(8)
    action_space = gymnasium.spaces.Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        self.place = self.steps = 0
        return 0, {}

    def step(self, action):
        assert action in (-1, 0, 1)
        self.place, self.steps = (self.place + 1) * int(action == 1), self.steps + 1
        return self.place, float(self.place == 7), self.place == 7, self.steps == 50, {}


def run(algo, **settings):
    return coco_jax.train(
        coco_jax.preset(algo, **{"device": "cpu", "checkpoints": False} | settings)
    )


@pytest.mark.parametrize("algo", ["a2c", "a2c_sil", "a2c_coco"])
def test_it_learns_cartpole(algo):
    small = {"batch_size": 64, "buffer_size": 8192, "classifier_hidden": 16, "hidden": 32}
    result = run(algo, env="CartPole-v1", steps=100_000, learning_rate=5e-3, **small)
    assert table(result.folder, "eval")["return"].max() > 120  # At random it lasts 22 steps.


def test_self_imitation_beats_a2c_where_rewards_are_rare():
    settings = {"env": Corridor, "subprocesses": False, "seeds": 2, "steps": 48_000, "hidden": 32}
    settings |= {
        "batch_size": 64,
        "buffer_size": 65_536,
        "eval_every": 48_000,
        "learning_rate": 5e-3,
    }
    plain, imitating = (run(algo, **settings).final_returns.values() for algo in ("a2c", "a2c_sil"))
    assert max(plain) < 0.3 and min(imitating) > 0.7


@pytest.mark.parametrize("game", some(atari.GAMES, ["Freeway-v5", "Alien-v5"]))
def test_each_game_trains(game):
    metrics = table(run("a2c", env=game, **BRIEF).folder, "metrics")
    assert metrics.step.tolist() == [30] and 1 < metrics.entropy.item() < np.log(18) + 1e-3


def test_the_command_resumes_exactly_and_its_policy_is_filmed_and_exported(python):
    settings = BRIEF | {"env": "Breakout-v5", "replay_loss": "value_only", "batch_size": 4}
    settings |= {"buffer_size": 128, "si_buffer_size": 40, "eval_every": 70, "log_every": 70}
    flags = [f"--{name}={value}" for name, value in settings.items()]
    done = python("-m", "experiments.atari", *flags, "--steps=140", "--out=run")
    assert done.returncode == 0 and done.stderr.startswith("a2c_coco on Breakout-v5"), done.stderr
    resumed, whole = (
        run("a2c_coco", **settings | {"steps": 210}, out=x, checkpoints=True)
        for x in ("run", "whole")
    )
    assert table_bytes(resumed.folder) == table_bytes(whole.folder)
    assert table("run", "metrics").classifier_loss.iloc[-1] > 0

    assert python("-m", "coco_jax", "render", "run", "--out=film.gif").returncode == 0
    with Image.open("film.gif") as film:
        assert np.std(film.convert("L")) > 20
    commands.export(["run", "--out=policy.onnx"])
    rng = np.random.default_rng(0)
    frames = np.uint8(rng.random((60, 4, 84, 84)) < rng.random((60, 4, 84, 1)) ** 9) * 255
    inputs = {"observation": np.float32(frames).reshape(60, -1)}
    (exported,) = onnxruntime.InferenceSession("policy.onnx").run(None, inputs)
    assert (
        exported.tolist() == coco_jax.load_policy("run")(frames).tolist() and len(set(exported)) > 1
    )


def test_the_papers_measures_by_hand():
    write_run("plain", [[0, 7.4], [0, 7.4]], "a2c", env="Freeway-v5")
    write_run("ours", [[30, 44.4], [0, 29.6]], "a2c_coco", env="Freeway-v5")
    coco_jax.report("runs", "out")
    plain, ours = table("out", "atari").fillna(-1).to_numpy()[:, 3:].tolist()
    assert plain == pytest.approx([7.4, 0.25, 0, -1, 0, 0, 0, -1])
    assert ours == pytest.approx([37, 1.25, 1, 150, 33, 33 / 29.6, 33 / 29.6, 800_000])
    assert table("out", "aggregate")["mean"].tolist() == pytest.approx([1.25, 0.25])
    assert atari.GAMES["Qbert-v5"].published("a2c_coco")[2] == pytest.approx(0.95, abs=0.005)


@pytest.mark.parametrize(
    ("algo", "settings", "message"),
    [
        ("a2c", {"weighting": "entropy"}, "has no replay"),
        ("a2c_sil", {"weighting": "on_policiness"}, "cannot use the weighting on_policiness"),
        ("a2c_sil", {"novelty": "rnd"}, "no novelty bonus"),
        ("a2c_sil", {"buffer_size": 100}, "at least 160"),
    ],
)
def test_mistakes(algo, settings, message):
    with pytest.raises(UsageError, match=message):
        coco_jax.preset(algo, env="CartPole-v1", **settings)
