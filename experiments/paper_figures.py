"""The kinds of picture that the papers' figures are made of. Stars mark the papers' values."""

import importlib.util
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from coco_jax import UsageError
from coco_jax.comparison import figures, sheets
from coco_jax.comparison.scores import Comparison
from coco_jax.comparison.statistics import mean_interval
from coco_jax.reporting import drawing, exploration
from experiments.papers import Figure, Run

_MOUNTAIN_CAR_STATES = [(-1.2, 0.6), (-0.07, 0.07)]


class Trained(NamedTuple):
    run: Run  # With the steps and seeds that it was given.
    label: str
    folder: Path


class Material(NamedTuple):
    figure: Figure
    comparison: Comparison
    trained: list[Trained]

    def on(self, task: str) -> Iterator[tuple[int, Trained]]:
        """The task's runs, each with its method's index."""
        return (
            (self.comparison.methods.index(x.label), x) for x in self.trained if x.run.env == task
        )


def returns(material: Material) -> Any:
    picture = figures.learning_curves(material.comparison)
    for axes, task in zip(picture.axes, material.comparison.tasks, strict=True):
        for index, (run, _, _) in material.on(task):
            drawing.star(axes, run.steps, run.paper, index)
    return picture


def iqm(material: Material) -> Any:
    comparison = material.comparison
    picture = figures.aggregate(comparison)
    for place, (method, *_) in enumerate(comparison.aggregate.rows):
        value = material.figure.paper.get(comparison.algos[method], math.nan)
        drawing.star(picture.axes[0], value, place, comparison.methods.index(method))
    return picture


def games(material: Material) -> Any:
    comparison, table = material.comparison, material.comparison.games()
    tasks, lines = list(comparison.tasks), {}
    picture = drawing.blank(6, 1.2 + 0.3 * len(tasks))
    axes, height = picture.subplots(), 0.8 / len(comparison.methods)
    for row in (dict(zip(table.names, row, strict=True)) for row in table.rows):
        index = comparison.methods.index(row["algo"])
        place = tasks.index(row["env"]) - 0.4 + (index + 0.5) * height
        colour = drawing.style_of(index)["color"]
        lines[row["algo"]] = axes.barh(place, row["improvement"], height, color=colour, alpha=0.6)
        drawing.star(axes, row["paper_improvement"], place, index)
    axes.set_yticks(range(len(tasks)), tasks)
    axes.set(xlabel="improvement on A2C", ylim=(len(tasks) - 0.5, -0.5))
    drawing.tidy(axes)
    drawing.legend(picture, lines)
    return picture


def _panels(material: Material, panel: Callable[[Any, str], dict[str, Any]]) -> Any:
    """A panel for each task. `panel` draws one, and gives what the legend shows of it."""
    tasks, lines = material.comparison.tasks, dict[str, Any]()
    picture = drawing.blank(max(3.6 * len(tasks), 5), 3.2)
    for axes, task in zip(picture.subplots(1, len(tasks), squeeze=False)[0], tasks, strict=True):
        lines |= panel(axes, task)
        drawing.tidy(axes, task)
    drawing.legend(picture, lines)
    return picture


def _metric(
    material: Material, label: str, column: Callable[[Run], str | None], sign: int = 1
) -> Any:
    """A column of `metrics.csv`, of the runs for which `column` names one."""

    def panel(axes: Any, task: str) -> dict[str, Any]:
        lines = {}
        for index, (run, method, folder) in material.on(task):
            if name := column(run):
                table = sheets.read(folder / "metrics.csv", ["step", name])
                steps, values = (table[x].reshape(-1, run.seeds) for x in ("step", name))
                shown = steps[:, 0] <= run.steps
                lines[method] = drawing.plot(axes, steps[shown, 0], sign * values[shown], index)
        axes.set_ylabel(label)
        drawing.count_steps(axes)
        return lines

    return _panels(material, panel)


def bonus(material: Material) -> Any:
    columns = {"acre": "bonus", "acre_rnd": "bonus", "ppo_gmm": "novelty_size"}
    return _metric(material, "β·Nov or, for PPO, |intrinsic reward|", lambda x: columns.get(x.algo))


def log_pi(material: Material) -> Any:
    return _metric(material, "mean log π", lambda run: "entropy", sign=-1)


def coverage(material: Material) -> Any:
    """A uniform sample of the states of each method's first seed."""

    def panel(axes: Any, task: str) -> dict[str, Any]:
        seen = {(i, x.label): _views(x) for i, x in material.on(task)}
        states = {key: views[max(views)]["inputs"] for key, views in seen.items() if views}
        points, lines = [x[0] for x in states.values()], {}
        flat = all(x.shape[1] == 2 for x in points)
        if flat:
            axes.set(xlabel="position", ylabel="velocity")
        for (index, method), its in zip(states, points if flat else _embedded(points), strict=True):
            label = f"{method}: {_visited_share(states[index, method])}" if flat else method
            colour = drawing.style_of(index)["color"]
            lines[label] = axes.scatter(*its.T, s=5, color=colour, linewidths=0)
        return lines

    return _panels(material, panel)


def _views(trained: Trained) -> exploration.Views:
    views = exploration.load(trained.folder)
    return {step: view for step, view in views.items() if step <= trained.run.steps}


def _visited_share(states: np.ndarray) -> str:
    """Of a 50 by 50 grid, as the mean over seeds and its interval."""
    shares = np.array([np.mean(np.histogramdd(x, 50, _MOUNTAIN_CAR_STATES)[0] > 0) for x in states])
    interval = " ({:.1%} to {:.1%})".format(*mean_interval(shares)) if len(shares) > 1 else ""
    return f"{shares.mean():.1%} of cells{interval}"


def _embedded(points: list[np.ndarray]) -> list[np.ndarray]:
    """One t-SNE of all methods' states."""
    if not importlib.util.find_spec("sklearn"):
        raise UsageError(
            "The runs are done. Drawing their states needs `pip install scikit-learn`."
        )
    from sklearn.manifold import TSNE
    from sklearn.preprocessing import scale

    union = scale(np.concatenate(points, dtype=float))
    flat = TSNE(perplexity=30, random_state=0).fit_transform(union)
    return np.split(flat, np.cumsum([len(x) for x in points[:-1]], dtype=int))


def snapshots(material: Material) -> Any:
    first = material.trained[0]
    return exploration.figure(f"{first.label} on {first.run.env}", _views(first))


KINDS = {kind.__name__: kind for kind in (returns, iqm, games, bonus, log_pi, coverage, snapshots)}
MARKED = ("returns", "iqm", "games")
