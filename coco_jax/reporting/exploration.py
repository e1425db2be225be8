"""The picture of exploration: visited states, and the mixture's density over them, in time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from coco_jax.reporting import drawing

Views = dict[int, dict[str, np.ndarray]]  # By step. Each array has a leading seed axis.

_MOST_SEEDS, _MOST_STEPS, _GRID = 3, 5, 80


def load(folder: Path | str) -> Views:
    files = {int(file.stem): file for file in Path(folder).glob("exploration/*.npz")}
    return {step: dict(np.load(files[step])) for step in sorted(files)}


def figure(
    title: str,
    views: Views,
    seeds: Sequence[int] | None = None,
    dimensions: tuple[int, int] | None = None,
) -> Any:
    """A figure with a row for each of `seeds` and a column for each of several steps.

    It shows two `dimensions` of the inputs; by default, their two principal components.
    """
    steps = list(views)
    shown = np.linspace(0, len(steps) - 1, min(len(steps), _MOST_STEPS)).round().astype(int)
    views = {steps[index]: views[steps[index]] for index in shown}
    stored = views[steps[0]]["seed"].tolist()
    rows = [stored.index(seed) for seed in seeds or sorted(set(stored))[:_MOST_SEEDS]]
    inputs = np.concatenate([view["inputs"][row] for view in views.values() for row in rows])
    plane, labels = _plane(inputs[np.isfinite(inputs).all(axis=1)], dimensions)

    size = (max(2.5 * len(views) + 0.6, 6), 2.2 * len(rows) + 1)
    figure = drawing.blank(*size, dpi=120)
    grid = figure.subplots(len(rows), len(views), sharex=True, sharey=True, squeeze=False)
    panels = [
        (axes, step, {name: array[row] for name, array in view.items()})
        for row, line in zip(rows, grid, strict=True)
        for axes, (step, view) in zip(line, views.items(), strict=True)
    ]
    for axes, step, view in panels:
        axes.scatter(
            *(view["inputs"] @ plane).T, c=view["novelty"], s=4, cmap="plasma", linewidths=0
        )
        axes.set_title(f"seed {view['seed']}, step {step:,}", fontsize=9)
        axes.tick_params(labelsize=8)
    limits = grid[0, 0].axis()
    for axes, _, view in panels:
        if "covariances" in view and np.isfinite(view["covariances"]).all():
            _outline_density(axes, view, plane, limits)
    lines = "; lines: the mixture's density" * ("covariances" in panels[0][2])
    figure.suptitle(f"{title}\nvisited states, yellow where most novel{lines}", parse_math=False)
    figure.supxlabel(labels[0])
    figure.supylabel(labels[1])
    return figure


def projected_density(view: dict[str, np.ndarray], plane: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The mixture's exact density after projection onto `plane`, at the points `at`."""
    from scipy.stats import multivariate_normal

    density = np.zeros(at.shape[:-1])
    for weight, mean, spread in zip(
        view["weights"], view["means"], view["covariances"], strict=True
    ):
        covariance = plane.T @ (np.diag(spread) if spread.ndim == 1 else spread) @ plane
        ridge = 1e-6 * np.trace(covariance) * np.eye(2) * (spread.ndim == 2 or len(mean) == 1)
        density += weight * multivariate_normal(mean @ plane, covariance + ridge, True).pdf(at)
    return density


def _plane(inputs: np.ndarray, dimensions: tuple[int, int] | None) -> tuple[np.ndarray, list[str]]:
    """A projection, [dimension, 2], and the names of its axes."""
    size = inputs.shape[1]
    if dimensions or size <= 2 or len(inputs) < 2:
        chosen = list(dimensions or (0, min(size - 1, 1)))
        return np.eye(size)[:, chosen], [f"dimension {index}" for index in chosen]
    deviation = inputs.std(axis=0, dtype=np.float64)
    scale = 1 / np.where(deviation > 1e-6, deviation, np.inf)
    _, directions = np.linalg.eigh(np.cov(inputs * scale, rowvar=False))
    labels = ["principal component 1", "principal component 2"]
    return scale[:, None] * directions[:, [-1, -2]], labels


def _outline_density(
    axes: Any, view: dict[str, np.ndarray], plane: np.ndarray, limits: Any
) -> None:
    x, y = np.meshgrid(*np.linspace(limits[::2], limits[1::2], _GRID).T)
    density = projected_density(view, plane, np.stack([x, y], axis=-1))
    levels = density.max() * np.array([0.01, 0.1, 0.5])
    if levels[0] > 0:
        axes.contour(x, y, density, levels=levels, colors="0.15", linewidths=[0.4, 0.7, 1.0])
