"""The picture of a run's learning curves."""

from collections.abc import Mapping

import numpy as np

from coco_jax.reporting import drawing


def draw(title: str, steps: np.ndarray, by_point: Mapping[str, np.ndarray]) -> bytes:
    """A PNG of the returns, [evaluation, seed], of each point of a grid, or of the only one."""
    figure = drawing.blank(7, 4.2, dpi=130)
    axes, lines = figure.subplots(), {}
    for index, (label, returns) in enumerate(by_point.items()):
        seeds, diverged = returns.shape[1], np.isnan(returns[-1]).sum()
        if not label and seeds > 1:
            lines["each seed"] = axes.plot(steps, returns, ".-", color="0.6", lw=0.7, ms=2)[0]
        label = label or (f"mean of {seeds} seeds, with 95% interval" if seeds > 1 else "one seed")
        label += f" ({diverged} of {seeds} diverged)" if diverged else ""
        lines[label] = drawing.plot(axes, steps, returns, index)
    axes.set_ylabel("evaluation return")
    drawing.tidy(axes, title)
    drawing.count_steps(axes)
    drawing.legend(figure, lines)
    return drawing.png(figure)
