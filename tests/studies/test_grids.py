import json
import re
from pathlib import Path

import pandas as pd
import pytest

import coco_jax
from coco_jax import UsageError, flags, load_policy
from coco_jax.policies import commands
from coco_jax.studies import division
from coco_jax.training import free, learners
from tests.helpers import TABLES, TINY, as_flags, table, table_bytes

GRID = {"learning_rate": [1e-4, 3e-3], "gamma": [0.5, 0.99]}


def test_grids_as_they_are_typed():
    typed = ["--grid=hidden=[8, 8],16", "--grid", "gamma=0.9, 1", "--algo=sac,acre", "--env=A-v0,"]
    programs = division.programs(flags.parse_settings(typed))
    assert list(programs) == [f"algo={a} hidden={h}" for a in ("sac", "acre") for h in ("8,8", 16)]
    assert {(x.env, x.size, x.batch_size) for x in programs.values()} == {
        ("A-v0", 2, 256),
        ("A-v0", 2, 100),
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--grid=gama=0.9"], "Did you mean 'gamma'"),
        (["--grid=gamma"], "as in gamma=v1,v2"),
        (["--grid=gamma=0.9,0.90"], "distinct values"),
        (["--grid=gamma=0.9,2"], "at most 1"),
        (["--grid=gamma=0.9", "--grid=gamma=0.8"], "gamma twice"),
        (["--grid=gamma=0.9,0.8", "--gamma=0.5"], "both set and in the grid"),
        (["--grid=seeds=1,2"], "cannot vary seeds"),
        (["--algo=sac,cocoa"], "Did you mean 'coco'"),
        (["--algo=sac", "--env=Hopper-v4,Hoper-v3", "--steps=9"], "Did you mean 'Hopper-v3'"),
    ],
)
def test_a_mistake_anywhere_in_a_study_stops_it_before_it_starts(arguments, message, tmp_path):
    with pytest.raises(UsageError, match=re.escape(message)):
        coco_jax.study(**flags.parse_settings(arguments))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("settings", [{"grid": {"hidden": [8, 16]}}, {"algo": ["sac", "coco"]}])
def test_one_run_cannot_be_a_study(settings):
    with pytest.raises(UsageError, match=r"coco_jax\.study"):
        coco_jax.preset(**settings)


@pytest.mark.parametrize("vmapped", [False, True])
def test_a_member_of_a_grid_gives_what_it_gives_alone(train, monkeypatch, vmapped):
    alone = train("sac", learning_rate=3e-3, gamma=0.5, steps=200)
    monkeypatch.setattr(learners, "is_vmapped", lambda devices: vmapped)
    study = coco_jax.study(**TINY | {"steps": 200}, algo="sac", grid=GRID, out="grid")
    assert study.runs == [Path("grid")] and len(study.ranking.rows) == 4
    for name in TABLES:
        rows = table("grid", name).query("learning_rate == 3e-3 and gamma == 0.5")
        its = rows.drop(columns=list(GRID)).reset_index(drop=True)
        pd.testing.assert_frame_equal(its, table(alone.folder, name), rtol=1e-3)
    assert table("grid", "metrics").q.nunique() == 8

    obs, member = [0.1, 0, 0, 0], load_policy("grid", 1, learning_rate=3e-3, gamma=0.5)
    assert member(obs) == pytest.approx(load_policy(alone.folder, 1)(obs), abs=1e-4)
    with pytest.raises(UsageError, match="Choose a value of each setting"):
        load_policy("grid", gamma=0.5)
    commands.export(["grid", "--grid=gamma=0.5", "--grid=learning_rate=1e-4"])
    assert Path("grid/learning_rate=0_0001_gamma=0_5_seed0-step200.onnx").exists()


def test_a_study_runs_in_turn_survives_a_diverged_run_and_resumes(python):
    arguments = [*as_flags(algo="sac,coco", out="study"), "--grid=initial_alpha=1,3e38"]
    dry = python("-m", "experiments.mujoco", *arguments, "--dry_run")
    assert dry.stdout.startswith("2 runs in study") and not Path("study").exists()
    done = python("-m", "experiments.mujoco", *arguments)
    assert done.returncode == 0, done.stderr
    ranking = table("study", "ranking")
    assert ranking.diverged.tolist() == [0, 0, 2, 2] and ranking.iqm.is_monotonic_decreasing
    assert all(name in done.stdout for name in ranking.algo)

    settings = flags.parse_settings(arguments)
    before = table_bytes(Path("study/1_algo=coco"))
    Path("study/1_algo=coco").rename("lost")
    assert coco_jax.study(**settings).runs == [Path("study/0_algo=sac"), Path("study/1_algo=coco")]
    assert table_bytes(Path("study/1_algo=coco")) == before
    with pytest.raises(UsageError, match=r"a study with gamma=0\.99, not 0\.9\b"):
        coco_jax.study(**settings, gamma=0.9)
    with pytest.raises(UsageError, match="runs in it: 0_algo=sac, 1_algo=coco"):
        coco_jax.load_policy("study")
    with pytest.raises(UsageError, match="something other than this study"):
        coco_jax.study(**settings | {"out": "lost"})


def test_a_run_that_diverges_whole_does_not_end_its_study():
    settings = TINY | {"seeds": 1, "grid": {"entropy_term": [True, False]}, "initial_alpha": 3e38}
    ranking = coco_jax.study(algo="sac", **settings).ranking
    assert {row[0]: row[-1] for row in ranking.rows} == {
        "sac entropy_term=False": 0,
        "sac entropy_term=True": 1,
    }


def test_a_grid_too_large_for_memory_is_divided_and_keeps_its_division(monkeypatch):
    settings = TINY | {"algo": "sac", "grid": {"gamma": [0.5, 0.9]}, "steps": 150}
    whole = coco_jax.study(**settings, out="whole")
    need = coco_jax.plan(coco_jax.preset(**settings)).needs[0]
    with monkeypatch.context() as patch:
        patch.setattr(free, "host_bytes", lambda: (need.fixed + 2.5 * need.per_seed) / 0.9)
        divided = coco_jax.study(**settings, out="divided")
    assert [run.name for run in divided.runs] == ["0_gamma=0.5", "1_gamma=0.9"]
    assert divided.ranking == whole.ranking
    assert coco_jax.study(**settings, out="divided").runs == divided.runs
    assert json.loads((divided.runs[1] / "config.json").read_text())["grid"] == {"gamma": [0.9]}
