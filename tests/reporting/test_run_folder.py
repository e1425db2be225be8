import json

import jax
import numpy as np
import pytest
from matplotlib import image

import coco_jax
from coco_jax import UsageError
from coco_jax.reporting.run_folder import RunFolder
from coco_jax.training.collector import Collector
from tests.helpers import table, table_bytes, tiny


@pytest.mark.pictures
def test_what_a_run_leaves(train):
    result = train(first_seed=7, steps=230)
    folder = result.folder
    assert folder.parent.name == "runs" and folder.name.startswith("coco-InvertedPendulum-v4-")

    stored = json.loads((folder / "config.json").read_text())
    assert stored["format_version"] == 1 and stored["versions"]["jax"] == jax.__version__
    assert stored["devices"][0].startswith("CPU") and "git_commit" in stored
    settings = {name: stored[name] for name in vars(tiny())}
    assert coco_jax.preset(**settings) == tiny(first_seed=7, steps=230)

    scores = table(folder, "eval")
    assert list(zip(scores.seed, scores.step, strict=True)) == [
        (seed, step) for step in (100, 200, 230) for seed in (7, 8)
    ]
    assert scores["return"].tolist()[-2:] == pytest.approx(list(result.final_returns.values()))
    assert table(folder, "timing").step.tolist() == [100, 200, 230]
    for _, episodes in table(folder, "episodes").groupby("seed"):
        assert episodes.length.cumsum().tolist() == episodes.step.tolist()
    metrics = table(folder, "metrics")
    assert metrics.step.tolist() == [200, 200, 230, 230] and metrics.notna().all(axis=None)
    assert metrics.effective_sample_size.between(1, 16).all() and (metrics.si_size > 0).all()

    summary = json.loads((folder / "summary.json").read_text())
    assert (summary["status"], summary["diverged_seeds"]) == ("finished", {})
    assert summary["steps_per_second"] > 2 * 130 / summary["wall_seconds"]
    assert image.imread(folder / "curves.png").std() > 0


def test_metrics_are_means_over_their_interval(train):
    fine, coarse = (
        table(train(seeds=1, steps=170, log_every=n).folder, "metrics") for n in (1, 1000)
    )
    assert coarse.q.item() == pytest.approx(np.average(fine.q, weights=[50, 20]), rel=1e-6)


def test_a_run_that_never_updates(train):
    result = train(steps=60)
    assert result.steps_per_second is None and table(result.folder, "metrics").empty


def test_an_interrupted_run_keeps_its_rows(train, monkeypatch, tmp_path):
    collect = Collector.collect

    def interrupt(self, policy, segment):
        if segment.start == 250:
            raise KeyboardInterrupt
        return collect(self, policy, segment)

    monkeypatch.setattr(Collector, "collect", interrupt)
    with pytest.raises(KeyboardInterrupt):
        train(out="run")
    assert json.loads((tmp_path / "run/summary.json").read_text())["status"] == "interrupted"
    assert table("run", "metrics").step.max() == 200


def test_a_finished_run_is_returned_and_other_settings_are_refused(train):
    result = train(out="run")
    before = table_bytes(result.folder)
    assert train(out="run") == result
    with pytest.raises(UsageError, match=r"gamma=0\.99, not 0\.9\b"):
        train(out="run", gamma=0.9)
    assert table_bytes(result.folder) == before


@pytest.mark.parametrize("out", ["mine", "mine/config.json", "mine/config.json/run"])
def test_other_peoples_files_are_never_overwritten(train, tmp_path, out):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/config.json").write_text('{"mine": 1}')
    with pytest.raises(UsageError, match="another --out"):
        train(out=out)
    assert [path.read_text() for path in (tmp_path / "mine").iterdir()] == ['{"mine": 1}']


def test_the_default_folder_follows_the_settings_and_stays_under_runs():
    assert RunFolder(tiny(gamma="0.99")).path == RunFolder(tiny()).path
    assert RunFolder(tiny(gamma=0.9)).path != RunFolder(tiny()).path
    assert len(RunFolder(tiny(env="../a/b-v0")).path.parts) == 2


def test_edited_code_of_the_users_gets_a_new_default_folder(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    paths = set()
    for text in ("weigh = 1", "weigh = 2", "weigh = 1"):
        (tmp_path / "edited.py").write_text(text)
        paths.add(RunFolder(tiny(weighting="edited:weigh")).path)
    assert len(paths) == 2


def test_runs_with_python_objects_never_share_a_default_folder():
    first = RunFolder(tiny(weighting=lambda config, spec: 1)).path
    first.mkdir(parents=True)
    assert RunFolder(tiny(weighting=lambda config, spec: 2)).path != first
