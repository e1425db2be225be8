"""The throughput benchmark's results, as tables and a plot."""

import math
from typing import Any

from coco_jax.comparison.formats import Table
from coco_jax.reporting import drawing

OURS = "coco-jax"
_PARTS = ("simulator", "acting", "transfer", "update", "evaluation", "waiting")


def _name(row: dict[str, Any]) -> str:
    seeds = f"{row['seeds']} seed{'s' * (row['seeds'] > 1)}"
    return ", ".join(
        filter(None, [f"{row['library']} {row['algo']}", row["env"], seeds, row["how"]])
    )


def medians(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Of each row's repeats, the one with the median rate, with the `rates` of all."""
    kept = []
    for name in dict.fromkeys(map(_name, rows)):
        its = sorted((x for x in rows if _name(x) == name), key=lambda x: x["steps_per_second"])
        kept.append(its[(len(its) - 1) // 2] | {"rates": [x["steps_per_second"] for x in its]})
    return kept


def best_peer(row: dict[str, Any], rows: list[dict[str, Any]]) -> float:
    """The fastest peer on the same work that trains no more seeds at once."""
    rivals = (x for x in rows if x["library"] != OURS and x["work"] == row["work"])
    return max(
        (x["steps_per_second"] for x in rivals if x["seeds"] <= row["seeds"]), default=math.nan
    )


def markdown(result: dict[str, Any]) -> str:
    rows = result["rows"]
    rates = [
        (
            _name(x),
            round(x["steps_per_second"]),
            x["steps_per_second"] / best_peer(x, rows) if x["library"] == OURS else math.nan,
            *(
                _percent(x["steps_per_second"] / x.get(k, math.nan))
                for k in ("arithmetic_limit", "update_only", "simulator_only")
            ),
        )
        for x in rows
    ]
    parts = [
        (
            _name(x),
            *(_percent(x["time"][k]) for k in _PARTS),
            *(x[k] for k in ("cold_start", "warm_start", "host_gb", "device_gb")),
        )
        for x in rows
        if x["library"] == OURS
    ]
    limits = ["% of arithmetic", "% of updates alone", "% of simulator alone"]
    costs = ["cold start, s", "warm start, s", "host GB", "device GB"]
    tables = [
        Table("", ["", "steps/s", "over the best peer", *limits], rates),
        Table("", ["% of the time", *_PARTS, *costs], parts),
    ]
    machine = ", ".join(f"{name} {version}" for name, version in result["versions"].items())
    skipped = (f"Skipped {x}\n" for x in dict.fromkeys(result["skipped"]))
    head = f"{result['device']}; {result['processor']}; {machine}\n"
    return "\n".join([head, *(table.markdown() for table in tables), *skipped])


def compare(before: dict[str, Any], after: dict[str, Any]) -> str:
    old, new = ({_name(x): x["steps_per_second"] for x in each["rows"]} for each in (before, after))
    rows = [(name, old.get(name, math.nan), new.get(name, math.nan)) for name in old | new]
    names = ["", f"steps/s on {before['device']}", f"steps/s on {after['device']}", "ratio"]
    return Table("", names, [(*row, row[2] / row[1]) for row in rows]).markdown()


def plot(result: dict[str, Any]) -> bytes:
    rows = result["rows"][::-1]
    figure = drawing.blank(9, 1 + 0.24 * len(rows), dpi=110)
    axes, rates = figure.subplots(), [row["steps_per_second"] for row in rows]
    colours = [drawing.style_of(0)["color"] if row["library"] == OURS else "0.65" for row in rows]
    axes.bar_label(axes.barh(range(len(rows)), rates, color=colours), fmt="{:,.0f}", padding=3)
    axes.set_yticks(range(len(rows)), list(map(_name, rows)), parse_math=False)
    axes.set(xlabel="environment steps per second, summed over seeds", ymargin=0.02, xmargin=0.12)
    drawing.tidy(axes, result["device"])
    axes.grid(False)
    return drawing.png(figure)


def _percent(share: float) -> float:
    return round(100 * share) if math.isfinite(share) else math.nan
