"""The picture of a run's learning curves."""

import io
from typing import Any

import numpy as np


def mean_interval(returns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 95% Student-t interval of the mean over the last axis, the seeds."""
    from scipy.special import stdtrit

    seeds, mean = returns.shape[-1], returns.mean(axis=-1)
    half = stdtrit(seeds - 1, 0.975) * returns.std(axis=-1, ddof=1) / np.sqrt(seeds)
    return mean - half, mean + half


def draw(title: str, steps: np.ndarray, returns: np.ndarray) -> bytes:
    """A PNG of `returns`, [evaluation, seed]: each seed, and their mean with its interval."""
    from matplotlib.figure import Figure  # Not pyplot, which would touch the user's figures.
    from matplotlib.ticker import EngFormatter

    figure = Figure(figsize=(7, 4.2), dpi=130)
    axes = figure.subplots(gridspec_kw={"left": 0.11, "right": 0.97, "top": 0.92, "bottom": 0.12})
    seeds, marker = returns.shape[1], "o" if len(steps) <= 25 else None
    if seeds > 1:
        lines = axes.plot(steps, returns, color="0.6", linewidth=0.7, marker=marker, markersize=2)
        lines[0].set_label("each seed")
        axes.set_ylim(axes.get_ylim())  # The band of a few seeds must not set the scale.
        band = mean_interval(returns)
        axes.fill_between(steps, *band, alpha=0.2, linewidth=0, label="95% interval of the mean")
    label = f"mean of {seeds} seeds" if seeds > 1 else "the one seed"
    axes.plot(steps, returns.mean(axis=1), "C0", marker=marker, markersize=4, label=label)
    if diverged := np.isnan(returns[-1]).sum():
        title += f" ({diverged} of {seeds} seeds diverged)"
    axes.set_title(title, parse_math=False)
    axes.set(xlabel="environment steps per seed", ylabel="evaluation return", xlim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False)
    return png(figure)


def png(figure: Any) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
