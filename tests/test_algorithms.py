"""Every algorithm runs in the one loop, and so has all that the loop gives."""

import json
import shutil

import numpy as np
import onnxruntime
import pytest

import coco_jax
from coco_jax import envs
from coco_jax.comparison import runs
from coco_jax.policies import commands
from coco_jax.presets import DISCRETE_PRESETS, PRESETS
from coco_jax.reporting import mirror
from tests.helpers import TABLES, some, table, table_bytes
from tests.probes import Probe

CASES = [f"{algo} Pendulum-v1" for algo in PRESETS] + [f"{x} CartPole-v1" for x in DISCRETE_PRESETS]
EVERY_PART = (
    "coco_acre",
    "acre_rnd",
    "remern",
    "remert",
    "td3",
    "sac_tonic",
    "trpo",
    "ppo_gmm",
    "a2c_coco",
)


@pytest.mark.parametrize("case", some(CASES, [x for x in CASES if x.split()[0] in EVERY_PART]))
def test_seeds_a_grid_exact_resume_reports_wandb_and_export(train, case):
    algo, env = case.split()
    settings = {
        "env": env,
        "envs_per_seed": 1,
        "env_kwargs": {"max_episode_steps": 40},
        "buffer_size": 128,
    }
    settings |= {"grid": "gamma=0.5,0.99", "si_buffer_size": 128, "checkpoint_every": 200}
    whole = train(algo, out="whole", **settings).folder
    shutil.copytree(whole, "run", ignore=shutil.ignore_patterns("300", "summary.json"))
    assert table_bytes(train(algo, out="run", **settings).folder) == table_bytes(whole)
    assert (
        json.loads((whole.parent / "run/config.json").read_text())["resumptions"][0]["step"] == 200
    )
    assert all(np.isfinite(table("run", name)).all(axis=None) for name in TABLES)
    assert table("run", "metrics").query("step == 300").critic_loss.nunique() == 4

    curves, notes = runs.load(["run"])
    assert [(x.label, len(x.seeds)) for x in curves] == [
        (f"{algo} gamma={g}", 2) for g in (0.5, 0.99)
    ]
    logged = [x["step"][0] for x in mirror.Tail(whole / "metrics.csv", size=4).new_steps()]
    assert logged == [200, 300] and not notes

    commands.export(["run", "--seed=1", "--grid=gamma=0.5", "--out=policy.onnx"])
    policy = coco_jax.load_policy("run", 1, gamma=0.5)
    obs = np.random.default_rng(0).normal(0, 3, (20, policy.observations.size)).astype(np.float32)
    (exported,) = onnxruntime.InferenceSession("policy.onnx").run(None, {"observation": obs})
    np.testing.assert_allclose(exported, policy(obs), atol=1e-4)


@pytest.mark.parametrize(
    "algo", some(PRESETS, ["remern", "acre", "td3", "sac_tonic", "a2c", "trpo", "ppo_gmm"])
)
def test_it_finds_each_states_best_action(train, monkeypatch, algo):
    probe = Probe(lambda t, action, _: (-abs(action - (t - 0.5)), t == 1), 10)
    monkeypatch.setattr(envs, "find", lambda config: probe)
    settings = {"seeds": 1, "steps": 3000, "eval_every": 3000, "hidden": 32, "eval_actions": "mean"}
    if coco_jax.preset(algo).on_policy:
        rate = 0.03 if algo == "a2c" else 0.01
        settings |= {"steps": 12_000, "chunk": 200, "random_steps": 0, "learning_rate": rate}
    else:
        settings |= {"batch_size": 64, "learning_rate": 3e-3, "polyak": 0.1, "initial_alpha": 0.03}
    beta = {"beta": 0.001} if PRESETS[algo].get("novelty") else {}
    assert train(algo, **settings | beta).final_returns[0] > -0.25  # Ignoring the state gives -1.


@pytest.mark.parametrize("algo", some(["ddpg", "td3", "sac_tonic"], ["td3"]))
def test_weightings_and_bonuses_compose_with_tonics_agents(train, algo):
    factors = "self_imitation,entropy,confidence,on_policiness,accumulated_error,nearness"
    result = train(
        algo, weighting=factors, novelty="mixture", seeds=1, steps=200, checkpoints=False
    )
    last = table(result.folder, "metrics").iloc[-1]
    assert 1 < last.effective_sample_size < 16 and last.bonus != 0 and last.notna().all()
    assert json.loads((result.folder / "config.json").read_text())["policy"] != "squashed"


def test_sampled_evaluation_depends_on_the_seed_alone(train):
    among, alone = train("ppo", steps=100), train("ppo", steps=100, seeds=1, first_seed=1)
    assert alone.final_returns[1] == among.final_returns[1]
    assert train("ppo", steps=100, eval_actions="mean").final_returns != among.final_returns
