import html
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import image

import coco_jax
from coco_jax import UsageError
from coco_jax.comparison import report, runs
from coco_jax.comparison.scores import Comparison
from coco_jax.reporting import identity
from tests.helpers import table


def write_run(folder, returns, algo="sac", summary=None, code=None, **settings):
    """A run folder with `returns`, [seed, evaluation], at steps 100, 200, ..."""
    config = coco_jax.preset(algo, seeds=len(returns), **settings)
    (folder := Path("runs", folder)).mkdir(parents=True)
    (folder / "config.json").write_text(
        json.dumps(identity.written(config) | {"format_version": 1, "own_code": code})
    )
    rows = [
        f"{seed},{100 * index},{value}\n"
        for seed, its in enumerate(returns, config.first_seed)
        for index, value in enumerate(its, 1)
    ]
    (folder / "eval.csv").write_text("".join(["seed,step,return\n", *rows]))
    (folder / "timing.csv").write_text("step,seconds\n100,7\n200,9\n")
    if summary:
        whole = coco_jax.Result(folder, "finished", 0, None, 0, {}, {}).to_json() | summary
        (folder / "summary.json").write_text(json.dumps(whole))


def compare(**options):
    curves, notes = runs.load(["runs"])
    comparison = Comparison(curves, **options)
    scores = comparison.scores()
    frame = pd.DataFrame(scores.rows, columns=scores.names).set_index("algo")
    return comparison, frame, " ".join(notes + comparison.notes)


def test_a_report_by_hand():
    write_run("a", [[0, 1], [0, 2], [0, 3], [0, 10]], env="A-v0")
    write_run("b", [[5, 8], [2, 8], [2, 4], [2, 12]], "coco", env="A-v0")
    write_run("c", [[-90, -10], [-90, -30]], env="B-v0")
    write_run("d", [[-90, -10], [-90, -10]], "coco", env="B-v0")
    report.command(["runs", "--out=out", "--baseline=sac", "--target=A-v0=5"])
    columns = ["algo", "env", "seeds", "mean", "iqm", "normalised"]
    assert table("out", "scores")[columns].to_numpy().tolist() == [
        ["coco", "A-v0", 4, 8, 8, 2],
        ["sac", "A-v0", 4, 4, 2.5, 1],
        ["coco", "B-v0", 2, -10, -10, 1.5],
        ["sac", "B-v0", 2, -20, -20, 1],
    ]
    best = table("out", "aggregate").iloc[0]
    assert (best.algo, best.iqm, best["mean"]) == ("coco", 1.75, 1.75)
    assert best.low < 1.75 < best.high
    assert table("out", "improvement").probability.item() == (13 / 16 + 3 / 4) / 2
    costs = table("out", "to_score")[["target", "reached", "steps", "seconds"]].fillna(0)
    assert costs.to_numpy().tolist() == [
        [5, 3, 200, 9],
        [5, 1, 0, 0],
        [-20, 2, 200, 9],
        [-20, 1, 0, 0],
    ]
    for name in ("curves", "aggregate", "profiles", "improvement"):
        assert image.imread(f"out/{name}.png").std() > 0
        assert b"/Type3" not in Path(f"out/{name}.pdf").read_bytes()  # Publishers refuse those.
    page = Path("out/report.html").read_text()
    assert page.count('src="data:image/png') == page.count("src=") == 4


def test_blocks_of_seeds_merge_and_no_seed_counts_twice():
    write_run("first", [[1], [2]])
    write_run("second", [[2], [6]], first_seed=1, log_every=5, device="cpu")
    write_run("other", [[50]], gamma=0.9, first_seed=7)
    _, scores, notes = compare()
    assert scores[["seeds", "mean"]].T.to_dict("list") == {
        "sac gamma=0.9": [1, 50],
        "sac gamma=0.99": [3, 3],
    }
    assert "repeats seeds of" in notes
    assert not runs.load(["runs/first", "runs/../runs/first"])[1]


def test_a_method_keeps_its_name_across_tasks_unless_its_settings_differ():
    write_run("a", [[1]], "acre", env="MountainCarContinuous-v0", eval_every=5)
    write_run("b", [[1]], "acre", env="Swimmer-v3")
    assert compare()[0].methods == ["acre"]
    write_run("c", [[1]], "acre", env="Ant-v3", hidden="8,8")
    comparison, _, notes = compare()
    assert comparison.methods == ["acre hidden=256,256", "acre hidden=8,8"] and "leave out" in notes


def test_a_plug_ins_digest_shows_only_once_its_code_was_edited():
    write_run("plain", [[1]])
    write_run("mine", [[2]], weighting="my:own", code="aa")
    assert compare()[0].methods == ["sac weighting=my:own", "sac weighting=none"]
    write_run("edited", [[3]], weighting="my:own", code="bb", env="Ant-v4")
    assert compare()[0].methods[:2] == [f"sac weighting=my:own own_code={x}" for x in ("aa", "bb")]


def test_a_bare_name_as_the_baseline_is_the_algorithm_as_it_comes():
    write_run("a", [[6]], "acre", learning_rate=3e-4)
    write_run("b", [[9]], "acre", hidden="8,8")
    with pytest.raises(UsageError, match="Several methods are called acre"):
        compare(baseline="acre")
    write_run("c", [[3]], "acre")
    assert compare(baseline="acre")[1].normalised.tolist() == [3, 2, 1]


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"final_returns": 1}'])
def test_a_damaged_summary_is_named(text):
    write_run("a", [[1]])
    Path("runs/a/summary.json").write_text(text)
    with pytest.raises(UsageError, match=r"summary\.json is damaged"):
        compare()


def test_unfinished_and_unequal_runs_are_compared_where_all_have_been():
    write_run("long", [[1, 2, 30]])
    write_run("short", [[3, 4]], "coco", summary={"status": "interrupted", "steps": 250})
    write_run("unborn", [[]], "acre")
    _, scores, notes = compare()
    assert scores["mean"].tolist() == [4, 2] and scores.step.tolist() == [200, 200]
    assert all(x in notes for x in ("interrupted at step 250", "unequal length", "no evaluation"))
    assert compare(step=100)[1]["mean"].tolist() == [3, 1]
    with pytest.raises(UsageError, match="only 200"):
        compare(step=300)


def test_diverged_seeds_lower_the_score_and_do_not_shorten_the_others():
    write_run("some", [[1, 2, 9], [3, np.nan, np.nan]])
    failed = {"status": "failed", "steps": 150, "diverged_seeds": {"0": 150}}
    write_run("all", [[8]], "coco", summary=failed)
    _, scores, notes = compare()
    assert scores[["mean", "step", "diverged"]].to_numpy().tolist() == [[5, 300, 1], [1, 300, 1]]
    assert "seeds [1] diverged" in notes


def test_names_stay_text_in_every_format():
    name = "=_a%&<b>|$^$"
    write_run("run", [[1], [2]], name=name)
    coco_jax.report("runs", "out")
    assert table("out", "scores").algo.item() == f"'{name}"
    assert r"=\_a\%\&\textless{}b\textgreater{}\textbar{}\$" in Path("out/scores.tex").read_text()
    assert r"| =\_a%\&\<b\>\|\$^\$ |" in Path("out/scores.md").read_text()
    page = Path("out/report.html").read_text()
    assert html.escape(name) in page and name not in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "not a run folder"),
        (["runs", "--baseline=sca"], "Did you mean 'sac'"),
        (["runs", "--target=Hopper=3"], "Did you mean 'HalfCheetah-v4'"),
        (["runs", "--out=runs/run"], "curves.png is not of an earlier report"),
    ],
)
def test_mistakes(arguments, message):
    write_run("run", [[1]])
    Path("runs/run/curves.png").touch()
    with pytest.raises(UsageError, match=message):
        report.command(arguments)
    assert not Path("report").exists()


@pytest.mark.parametrize(
    ("row", "message"), [("0,100,5", "two returns"), ("9,100,5", "the seed 9")]
)
def test_rows_that_cannot_be_the_runs(row, message):
    write_run("run", [[1]])
    with Path("runs/run/eval.csv").open("a") as file:
        file.write(row)
    with pytest.raises(UsageError, match=message):
        compare()
