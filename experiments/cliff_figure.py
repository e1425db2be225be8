"""Tabular runs side by side: where they go, and their errors, returns and values over time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from coco_jax.reporting import drawing
from coco_jax.tabular.learning import BLOCK, Outcome
from coco_jax.tabular.worlds import World

_NAMES = {"on_policiness": "on-policiness", "coco": "CoCo", "coco_sc": "self-imitation alone"}
_PAPER_EPISODES = {("Cliff 12x8", "on_policiness"): 900, ("Cliff 12x8", "coco"): 600}
_MAPPED_BLOCKS = (3, 6, 9)
_SMOOTHING = 10  # Episodes.


def draw(runs: Sequence[tuple[str, str, World, Outcome]]) -> Any:
    """Takes each run's world by name, its method, its world and its outcome, [seed, ...]."""
    figure = drawing.blank(11, 2.1 * len(runs) + 2.7, dpi=150)
    parts: Any = figure.subfigures(len(runs) + 1, height_ratios=[2.1] * len(runs) + [2.7])
    *rows, bottom = parts
    panels, lines = bottom.subplots(1, 3), {}
    for index, (row, (name, method, world, outcome)) in enumerate(zip(rows, runs, strict=True)):
        label = f"{name}, {_NAMES[method]}"
        row.suptitle(label, x=0.01, ha="left", fontweight="bold", fontsize=10)
        *maps, values = row.subplots(1, len(_MAPPED_BLOCKS) + 1)
        for axes, block in zip(maps, _MAPPED_BLOCKS, strict=True):
            _visits(axes, world, outcome, min(block, outcome.visits.shape[1]))
        _values(values, world, outcome)
        for axes, series in zip(
            panels, (outcome.td_error, outcome.returns, outcome.solved), strict=True
        ):
            smoothed = np.reshape(series, (len(series), -1, _SMOOTHING)).mean(axis=2).T
            episodes = _SMOOTHING * np.arange(1, len(smoothed) + 1)
            lines[label] = drawing.plot(axes, episodes, smoothed, index)
        if paper := _PAPER_EPISODES.get((name, method)):
            drawing.star(panels[2], paper, 1, index)
            panels[2].text(1, 0.05, "★ the paper's", ha="right", transform=panels[2].transAxes)
    titles = "mean |TD error|", "return", "seeds whose greedy path is best"
    for axes, title in zip(panels, titles, strict=True):
        drawing.tidy(axes, title)
        axes.set(xlabel="episode", xlim=(0, None))
    panels[0].set_yscale("log")
    panels[2].set_ylim(-0.03, 1.03)
    drawing.legend(figure, lines)
    return figure


def _visits(axes: Any, world: World, outcome: Outcome, block: int) -> None:
    visits = outcome.visits[:, block - 1].sum(axis=0).reshape(world.shape)
    axes.imshow(visits / visits.max(), cmap="Blues", vmin=0, vmax=1)
    rows, columns = world.shape
    path = np.append(world.best_cells, world.cells - 1)
    axes.plot(path % columns, path // columns, color="#D55E00", linewidth=1)
    for column, letter in ((0, "S"), (columns - 1, "G")):
        axes.text(
            column, rows - 1, letter, ha="center", va="center", color="#D55E00", weight="bold"
        )
    title = f"visits in episodes {(block - 1) * BLOCK + 1} to {block * BLOCK}"
    axes.set(xticks=[], yticks=[], xlabel=title)


def _values(axes: Any, world: World, outcome: Outcome) -> None:
    """Of moving right from every third cell of the best path: the paper's states a, d, g and j."""
    columns = world.best_cells % world.shape[1]
    for index, column in enumerate(range(1, world.shape[1] - 1, 3)):
        q = outcome.path_q[:, :, list(columns).index(column)].mean(axis=0)
        axes.plot(q, label=chr(ord("a") + column - 1), color=drawing.style_of(index + 2)["color"])
    axes.set(xlabel="episode", ylabel="Q(s, right)", xlim=(0, None))
    axes.legend(
        frameon=False,
        ncols=4,
        columnspacing=0.7,
        handlelength=1,
        loc="lower left",
        bbox_to_anchor=(0, 0.95),
    )
    drawing.tidy(axes)
