"""The `report` command."""

import base64
import html
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from coco_jax import flags, validation
from coco_jax.comparison import formats, runs
from coco_jax.comparison.formats import Table
from coco_jax.comparison.scores import Comparison
from coco_jax.config import About
from coco_jax.errors import UsageError
from coco_jax.reporting import drawing, files

_PAGE = "report.html"
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="generator" content="coco-jax">
<title>Report</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .7em; border-bottom: 1px solid #ddd }
.left { text-align: left } .right { text-align: right } img { max-width: 100%; display: block }
</style>
"""
_CAPTIONS = {
    "curves": "Learning curves: the mean over seeds, with its 95% interval",
    "aggregate": "IQM over all tasks, with its 95% stratified bootstrap interval",
    "profiles": "Performance profiles",
    "improvement": "How likely one method's seed beats another's",
}
_TABLES = ("scores", "aggregate", "improvement", "atari", "to_score")
_FILES = [_PAGE, "report.md", *(f"{name}.{kind}" for name in _CAPTIONS for kind in ("png", "pdf"))]
_FILES += [f"{name}.{kind}" for name in _TABLES for kind in ("csv", "md", "tex")]


def command(arguments: Sequence[str]) -> None:
    """Compares runs, in figures and tables for a paper.

    coco-jax report RUNS... [--out=report] [--baseline=METHOD] [--step=N] [--target=[TASK=]SCORE]

    RUNS are run folders, or folders with runs under them. --baseline normalises scores by that
    method's. --step compares earlier than at the end. --target, which may be repeated, is the
    score to count steps and seconds to.
    """
    options = flags.parse(arguments, ("out", "baseline", "step", "target"), positional="RUNS...")
    out, targets = options.get("out") or "report", {}
    for text in options.get("target", ()):
        task, _, score = text.rpartition("=")
        targets[task or None] = validation.number("target", score, float, About("", ""))
    step = flags.count("step", options["step"]) if "step" in options else None
    print(report(options["RUNS..."], out, options.get("baseline"), step, targets))
    print(f"\nWrote {Path(out, _PAGE)}, with its figures and tables beside it")


def report(
    folders: Iterable[Path | str] | Path | str,
    out: Path | str = "report",
    baseline: str | None = None,
    step: int | None = None,
    targets: Mapping[str | None, float] | None = None,
) -> str:
    """Writes a report on the runs in or under `folders`. Returns its scores and notes as text.

    `targets` are the scores to count steps and seconds to, by task or under None for all.
    """
    out = Path(out).expanduser()
    _check_is_ours(out)
    found, notes = runs.load([folders] if isinstance(folders, Path | str) else folders)
    comparison = Comparison(found, baseline, step)
    made = comparison.scores(), comparison.aggregate, comparison.improvement, comparison.games()
    tables = dict(zip(_TABLES, [*made, comparison.to_score(targets or {})], strict=True))
    tables, notes = {k: x for k, x in tables.items() if x.rows}, notes + comparison.notes

    content, widths = _pictures(comparison)
    texts = {_PAGE: _page(tables, content, widths, notes), "report.md": _markdown(tables, notes)}
    for name, table in tables.items():
        texts |= {f"{name}.csv": table.csv(), f"{name}.md": table.markdown()}
        texts[f"{name}.tex"] = table.latex()
    content |= {name: text.encode() for name, text in texts.items()}
    try:
        out.mkdir(parents=True, exist_ok=True)
        for name in _FILES:
            if name in content:
                files.replace(out / name, content[name])
            else:
                (out / name).unlink(missing_ok=True)  # It would be of an earlier report.
    except OSError as error:
        raise UsageError(f"Cannot write to {out}: {error.strerror}.") from error
    return summary(comparison, tables["scores"], notes)


def summary(comparison: Comparison, scores: Table, notes: Sequence[str]) -> str:
    tables = [scores, comparison.aggregate] if len(comparison.shared) > 1 else [scores]
    return "\n\n".join(table.text() for table in tables) + "".join(f"\nNote: {x}" for x in notes)


def _check_is_ours(out: Path) -> None:
    if not ((out / _PAGE).is_file() and b'content="coco-jax"' in (out / _PAGE).read_bytes()):
        for name in filter(lambda name: (out / name).exists(), _FILES):
            raise UsageError(f"{out / name} is not of an earlier report. Pass another --out.")


def _pictures(comparison: Comparison) -> tuple[dict[str, bytes], dict[str, float]]:
    """The figures' files by name, and each figure's width in inches."""
    import matplotlib

    from coco_jax.comparison import figures

    content, widths = dict[str, bytes](), {}
    with matplotlib.rc_context(figures.STYLE):
        for name, figure in figures.draw(comparison).items():
            content |= {f"{name}.png": drawing.png(figure), f"{name}.pdf": drawing.pdf(figure)}
            widths[name] = figure.get_figwidth()
    return content, widths


def _page(
    tables: dict[str, Table], pictures: dict[str, bytes], widths: dict[str, float], notes: list[str]
) -> str:
    parts = [_HEAD, "<h1>Report</h1>"]
    parts += [f"<p><b>Note:</b> {html.escape(note)}</p>" for note in notes]
    for name, width in widths.items():
        source = "data:image/png;base64," + base64.b64encode(pictures[f"{name}.png"]).decode()
        picture = f'<img alt="{name}" width="{width * 120:.0f}" src="{source}">'
        parts.append(f"<h2>{html.escape(_CAPTIONS[name])}</h2>\n{picture}")
    parts += [f"<h2>{html.escape(table.title)}</h2>\n{table.html()}" for table in tables.values()]
    return "\n".join([*parts, "</html>\n"])


def _markdown(tables: dict[str, Table], notes: list[str]) -> str:
    parts = ["# Report\n", *(f"**Note:** {formats.markdown(note)}\n" for note in notes)]
    parts += [f"## {formats.markdown(x.title)}\n\n{x.markdown()}" for x in tables.values()]
    return "\n".join(parts)
