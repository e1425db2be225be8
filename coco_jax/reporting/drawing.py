"""The strokes that all pictures share, and their files."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from coco_jax.comparison.statistics import mean_interval
from coco_jax.reporting import files

_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C6D31")


def blank(width: float, height: float, dpi: int = 200) -> Any:
    from matplotlib.figure import Figure  # Not pyplot, which would touch the user's figures.

    return Figure(figsize=(width, height), dpi=dpi, layout="constrained")


def style_of(index: int) -> dict[str, Any]:
    """Colours that the colour-blind can tell apart, and then those again with other lines."""
    return {"color": _COLOURS[index % 8], "linestyle": ("-", "--", ":", "-.")[index // 8 % 4]}


def plot(axes: Any, steps: np.ndarray, returns: np.ndarray, index: int) -> Any:
    """Draws the mean of `returns`, [evaluation, seed], and its interval within the seeds' range."""
    style = style_of(index)
    if returns.shape[1] > 1:
        band = np.clip(mean_interval(returns), returns.min(axis=1), returns.max(axis=1))
        axes.fill_between(steps, *band, color=style["color"], alpha=0.18, linewidth=0)
    marker = "o" if len(steps) <= 12 else None
    return axes.plot(steps, returns.mean(axis=1), marker=marker, markersize=3, **style)[0]


def star(axes: Any, x: float, y: float, index: int) -> None:
    """Marks a paper's value."""
    colour = style_of(index)["color"]
    axes.plot(x, y, "*", color=colour, markersize=11, mec="white", zorder=5, clip_on=False)


def tidy(axes: Any, title: str = "") -> None:
    axes.set_title(title, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def count_steps(axes: Any) -> None:
    from matplotlib.ticker import EngFormatter

    axes.set(xlabel="environment steps per seed", xlim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def legend(figure: Any, lines: Mapping[str, Any]) -> None:
    """Below the figure, which grows to hold it. Labels stay text, whatever is in them."""
    if not lines:
        return
    width, height = figure.get_size_inches()
    columns = min(len(lines), max(int(width / (0.08 * max(map(len, lines)) + 0.8)), 1))
    figure.set_size_inches(width, height + 0.22 * -(-len(lines) // columns))
    spaces = [" "] * len(lines)
    box = figure.legend(lines.values(), spaces, loc="outside lower center", ncols=columns)
    box.set_frame_on(False)
    for text, label in zip(box.get_texts(), lines, strict=True):
        text.set(text=label, parse_math=False)


def png(figure: Any) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()


def pdf(figure: Any) -> bytes:
    import matplotlib

    with matplotlib.rc_context({"pdf.fonttype": 42}):  # Publishers refuse the default, Type 3.
        figure.savefig(picture := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
    return picture.getvalue()


def save(figure: Any, stem: Path, note: str = "") -> None:
    """Writes `figure` as PNG and PDF, under the heading `note`."""
    if note:
        lines = sum(len(x) // int(12 * figure.get_figwidth()) + 1 for x in note.splitlines())
        figure.set_figheight(figure.get_figheight() + 0.17 * lines)
        figure.suptitle(
            f"{figure.get_suptitle()}\n{note}".strip(),
            fontsize=9,
            color="0.35",
            parse_math=False,
            wrap=True,
        )
    files.replace(stem.with_suffix(".png"), png(figure))
    files.replace(stem.with_suffix(".pdf"), pdf(figure))
