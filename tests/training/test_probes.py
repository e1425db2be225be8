"""Whole runs on tasks whose values are known."""

import json
import math

import numpy as np
import pytest

from coco_jax import RunError, UsageError, envs, load_policy
from tests.helpers import some, table
from tests.probes import Probe

LEARN = {
    "seeds": 1,
    "steps": 3000,
    "eval_every": 3000,
    "log_every": 500,
    "hidden": 32,
    "batch_size": 64,
    "learning_rate": 3e-3,
    "polyak": 0.1,
    "gamma": 0.9,
    "initial_alpha": 1e-6,
    "target_entropy": -1e3,
}


@pytest.fixture
def train_on(train, monkeypatch):
    def run(probe, algo="coco", **settings):
        monkeypatch.setattr(envs, "find", lambda config: probe)
        return train(algo, **settings)

    return run


@pytest.mark.parametrize("algo", some(["sac", "coco"], ["coco"]))
@pytest.mark.parametrize(
    ("probe", "q"),
    [
        pytest.param(Probe(lambda *_: (1.0, False), 10, shows_step=False), 10, id="time limit"),
        pytest.param(Probe(lambda *_: (1.0, True), 10), 1, id="termination"),
        pytest.param(Probe(lambda t, *_: (t, t == 1), 10), (0.9 + 1) / 2, id="delayed reward"),
    ],
)
def test_q_reaches_its_known_value(train_on, algo, probe, q):
    result = train_on(probe, algo, **LEARN)
    assert table(result.folder, "metrics").q.iloc[-1] == pytest.approx(q, rel=0.02)


def test_q_includes_the_entropy_of_later_actions(train_on):
    # With no reward the best policy is uniform on [-1, 1], and Q = 0.5 * (Q + alpha * entropy).
    settings = LEARN | {"initial_alpha": 1, "gamma": 0.5, "learning_rate": 1e-3}
    result = train_on(Probe(lambda *_: (0.0, False), 10, False), "sac", **settings | {"polyak": 1})
    last = table(result.folder, "metrics").iloc[-1]
    assert last.entropy == pytest.approx(math.log(2), abs=0.03)
    assert last.q == pytest.approx(last.alpha * last.entropy, rel=0.05)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_policy_finds_each_states_best_action(train_on, precision):
    probe = Probe(lambda t, action, _: (-abs(action - (t - 0.5)), t == 1), 10)
    result = train_on(probe, **LEARN | {"precision": precision, "initial_alpha": 0.1})
    assert result.final_returns[0] > -0.1  # Ignoring the state gives -1 at best.


def test_evaluation_waits_for_the_long_episodes_and_counts_none_twice(train_on):
    probe = Probe(lambda t, _, index: (1.0, t == 3**index - 1), 1000)
    rows = table(train_on(probe, "sac", eval_episodes=3).folder, "eval")
    assert rows["return"].tolist() == [(1 + 3 + 9) / 3, (27 + 81 + 243) / 3] * 3
    assert rows.length.tolist() == rows["return"].tolist()


def test_episodes_are_logged_at_their_seeds_step_and_without_reward_noise(train_on):
    probe = Probe(lambda *_: (2.0, False), 40)
    rows = table(train_on(probe, envs_per_seed=3, reward_noise=1).folder, "episodes")
    expected = [[seed, step, 80, 40] for step in (120, 240) for seed in (0, 0, 0, 1, 1, 1)]
    assert rows.to_numpy().tolist() == expected


def poisoned(which):
    """In the two training environments, not in the four of evaluation."""
    return Probe(
        lambda t, a, index: (
            np.where(which(index) & (t == 120) & (len(index) == 2), np.nan, a),
            False,
        ),
        150,
    )


def test_a_diverged_seed_stays_visible_and_disturbs_no_other(train_on):
    sound = train_on(poisoned(lambda index: index < 0), out="sound")
    result = train_on(poisoned(lambda index: index == 1))
    assert result.diverged_seeds == {1: 150}
    assert result.final_returns[0] == sound.final_returns[0]
    assert json.loads((result.folder / "summary.json").read_text())["final_returns"]["1"] is None
    with pytest.raises(UsageError, match="Seed 1 had diverged"):
        load_policy(result.folder, 1)
    assert load_policy(result.folder, 1, "best").step == 100
    assert "diverged by 150" in result.table() and "mean         nan" in result.table()
    assert table(result.folder, "eval").query("seed == 1 and step > 150")["return"].isna().all()


def test_a_run_fails_when_every_seed_diverges(train_on, tmp_path):
    with pytest.raises(RunError, match="Every seed diverged"):
        train_on(poisoned(lambda index: index >= 0), out="run")
    assert json.loads((tmp_path / "run/summary.json").read_text())["status"] == "failed"
