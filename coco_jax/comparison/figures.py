"""A comparison's figures, sized for a paper's page."""

import functools
import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from coco_jax.comparison import statistics
from coco_jax.comparison.scores import Comparison
from coco_jax.reporting import drawing

STYLE: Any = {"font.size": 9, "axes.titlesize": 10, "lines.linewidth": 1.4}


def draw(comparison: Comparison) -> dict[str, Figure]:
    figures = {"curves": learning_curves(comparison)}
    if comparison.shared:
        figures |= {"aggregate": aggregate(comparison), "profiles": _profiles(comparison)}
    if comparison.improvement.rows:
        figures["improvement"] = _improvement(comparison)
    return figures


def learning_curves(comparison: Comparison) -> Figure:
    tasks = len(comparison.tasks)
    columns = 2 if tasks == 4 else min(tasks, 3 if tasks <= 12 else 4)
    rows, side = math.ceil(tasks / columns), {1: 5.0, 2: 3.4}.get(columns, 2.6)
    figure, lines = drawing.blank(side * columns, 0.72 * side * rows), {}
    for place, (task, methods) in enumerate(comparison.tasks.items()):
        axes = figure.add_subplot(rows, columns, place + 1)
        for method, scored in methods.items():
            index = comparison.methods.index(method)
            lines[method] = drawing.plot(axes, scored.steps, scored.returns, index)
        diverged = sum(len(scored.diverged) for scored in methods.values())
        drawing.tidy(axes, task + f" ({diverged} diverged)" * bool(diverged))
        drawing.count_steps(axes)
        axes.set_ylabel("evaluation return" * (place % columns == 0))
    drawing.legend(figure, dict(sorted(lines.items())))
    return figure


def aggregate(comparison: Comparison) -> Figure:
    rows = [(method, method, *rest[1:4]) for method, *rest in comparison.aggregate.rows]
    return _intervals(
        comparison, rows, "IQM of the normalised score", 1 if comparison.baseline else None
    )


def _improvement(comparison: Comparison) -> Figure:
    rows = [(f"{x}  >  {y}", x, *rest) for x, y, *rest in comparison.improvement.rows]
    figure = _intervals(comparison, rows, "probability of improvement", 0.5)
    figure.axes[0].set_xlim(-0.03, 1.03)
    return figure


def _intervals(comparison: Comparison, rows: list[Any], label: str, mark: float | None) -> Figure:
    """Takes rows of a name, the method whose colour it has, a value and its interval."""
    figure = drawing.blank(3.4 + 0.07 * max(len(row[0]) for row in rows), 0.6 + 0.26 * len(rows))
    axes = figure.subplots()
    axes.use_sticky_edges = False
    for place, (_, method, value, low, high) in enumerate(rows):
        colour = drawing.style_of(comparison.methods.index(method))["color"]
        axes.barh(place, high - low, 0.55, low, color=colour, alpha=0.55)
        axes.vlines(value, place - 0.33, place + 0.33, color="black")
    if mark is not None:
        axes.axvline(mark, color="0.4", linestyle=":", linewidth=1)
    axes.set_yticks(range(len(rows)), [row[0] for row in rows], parse_math=False)
    axes.set(xlabel=label, ylim=(len(rows) - 0.4, -0.6))
    drawing.tidy(axes)
    axes.grid(False, axis="y")
    return figure


def _profiles(comparison: Comparison) -> Figure:
    samples = {method: comparison.samples(method) for method in comparison.methods}
    scores = np.concatenate([x for its in samples.values() for x in its])
    margin = 0.03 * (np.ptp(scores) or 1)
    levels = np.linspace(scores.min() - margin, scores.max() + margin, 200)
    figure, lines = drawing.blank(5, 3.2), {}
    axes = figure.subplots()
    statistic = functools.partial(statistics.profile, thresholds=levels)
    for index, (method, its) in enumerate(samples.items()):
        (share, low, high), style = statistics.bootstrap(statistic, its), drawing.style_of(index)
        axes.fill_between(levels, low, high, color=style["color"], alpha=0.15, linewidth=0)
        (lines[method],) = axes.plot(levels, share, **style)
    axes.set(xlabel="normalised score", ylabel="share of runs above that score")
    drawing.tidy(axes)
    drawing.legend(figure, lines)
    return figure
