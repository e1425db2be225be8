"""The real wandb client, offline or against a server of the tests' own on loopback."""

import json
import shutil
import socket
from pathlib import Path

import numpy as np
import pytest

import coco_jax
from coco_jax import UsageError
from coco_jax.reporting import mirror, tracking
from tests.helpers import TINY, some, table, tiny
from tests.reporting.wandb_server import Server

SWEEPS = sorted(Path(__file__).parents[2].glob("experiments/sweep_*.yaml"))


@pytest.fixture
def server(monkeypatch, tmp_path):
    kept = ("hidden", "device")
    with Server({name: x for name, x in TINY.items() if name not in kept}) as running:
        monkeypatch.setenv("WANDB_BASE_URL", running.url)
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
        monkeypatch.setenv("HOME", str(tmp_path))
        yield running
        running.shutdown()


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return coco_jax.train(tiny("sac", out=tmp_path_factory.mktemp("run"))).folder


def curve(server, run, key):
    return [(row["step"], row[key]) for row in server.history(run) if key in row]


def scores(folder, seed):
    rows = table(folder, "eval").query(f"seed == {seed}")
    return [(step, pytest.approx(x)) for step, x in zip(rows.step, rows["return"], strict=True)]


def test_each_seeds_curve_arrives_and_a_resumed_run_continues_it(server, train):
    for steps in (200, 300):
        train("sac", steps=steps, wandb="online", out="run", first_seed=4, name="<Ours>")
    whole, *seeds = server.runs
    assert [server.runs[run]["jobType"] for run in server.runs] == ["aggregate", "seed", "seed"]
    assert len({run["groupName"] for run in server.runs.values()}) == 1
    for seed, run in zip((4, 5), seeds, strict=True):
        expected = scores("run", seed)
        assert (
            curve(server, run, "eval/return") == expected == curve(server, whole, f"seeds/{seed}")
        )
        assert [step for step, _ in curve(server, run, "train/q")] == [200, 300]
        config = json.loads(server.runs[run]["config"])
        assert (config["seed"]["value"], config["gamma"]["value"]) == (seed, 0.99)
        assert server.runs[run]["displayName"] == f"<Ours> seed {seed}"
    means = table("run", "eval").groupby("step")["return"].mean()
    np.testing.assert_allclose(curve(server, whole, "mean/return"), means.reset_index())
    assert server.summary(whole)["objective"] == pytest.approx(means[300])


def test_offline_sends_nothing_and_keeps_one_whole_copy_of_each_run(server, train, finished):
    shutil.copytree(finished, "run")
    train("sac", out="run")
    assert not Path("run/wandb").exists()
    for _ in range(2):
        train("sac", out="run", wandb="offline")
    logs = sorted(Path("run").glob("wandb/offline-run-*/*.wandb"))
    assert len(logs) == 3 and server.requests == 0
    assert all(log.read_bytes().count(b"logged/eval") >= 3 for log in logs)


@pytest.mark.parametrize("fault", ["no login", "silence"])
def test_a_wandb_that_fails_harms_nothing(server, train, finished, monkeypatch, capfd, fault):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        if fault == "silence":
            monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
            monkeypatch.setitem(tracking.SECONDS_TO_FINISH, "online", 3)
        else:
            monkeypatch.delenv("WANDB_API_KEY")
        result = train("sac", wandb="online")
    assert result.status == "finished" and table(result.folder, "eval").equals(
        table(finished, "eval")
    )
    said = capfd.readouterr().err
    assert "The same command later sends" in said and "Traceback" not in said


@pytest.mark.parametrize("file", some(SWEEPS, SWEEPS[1:]), ids=lambda file: file.stem)
def test_the_sweep_files_run_under_a_real_agent(server, python, file):
    made = python("-m", "wandb", "sweep", file)
    assert made.returncode == 0, made.stderr
    done = python("-m", "wandb", "agent", "--count=1", "lab/coco-jax/sweep1")
    assert list(server.runs) == ["trial0"], done.stderr
    (folder,) = Path("runs").iterdir()
    stored, finals = json.loads((folder / "config.json").read_text()), table(folder, "eval")[-2:]
    assert stored["first_seed"] == 30 or (
        stored["normalise_obs"] and stored["learning_rate"] == 1e-4
    )
    assert server.summary("trial0")[server.sweep["metric"]["name"]] == finals["return"].mean()
    for seed in finals.seed:
        assert curve(server, "trial0", f"seeds/{seed}") == scores(folder, seed)


def test_a_pre_empted_trial_asks_to_be_queued_again_and_has_no_objective(
    server, finished, monkeypatch
):
    summary = shutil.copytree(finished, Path("run")) / "summary.json"
    summary.write_text(summary.read_text().replace("finished", "interrupted"))
    monkeypatch.setenv("WANDB_SWEEP_ID", "sweep1")
    monkeypatch.setenv("WANDB_RUN_ID", "trial0")
    tracking.Tracker(tiny("sac", wandb="online"), Path("run")).close()
    trial = server.runs["trial0"]
    assert trial["preempting"] and trial["exitcode"] and "objective" not in server.summary("trial0")
    with pytest.raises(UsageError, match="one objective"):
        coco_jax.study(**TINY, grid="gamma=0.9,0.8", wandb="online")


def test_a_step_is_read_once_all_its_rows_are_whole():
    path = Path("eval.csv")
    tail, seen = mirror.Tail(path, size=2), []
    for text in ("seed,step\n0,5\n1,5\n0,9\n1,", "seed,step\n0,5\n1,5\n0,9\n1,9\n"):
        path.write_text(text)
        seen.append([columns["step"].tolist() for columns in tail.new_steps()])
    assert seen == [[[5, 5]], [[9, 9]]]
