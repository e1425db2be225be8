"""Reproduces a figure or table of the CoCo or the ACRE paper.

python -m experiments.reproduce --list
python -m experiments.reproduce --figure=NAME [--scale=1] [--out=runs/papers]

--scale, up to 1, shrinks steps and seeds. --algo and --env keep only those runs, and any other flag
of `coco-jax train` changes all of them. The same command goes on where it stopped, and figures
share their runs.
"""

import contextlib
import dataclasses
import math
import shutil
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import coco_jax
from coco_jax import Config, Result, UsageError, cli, flags, validation
from coco_jax.comparison import report, runs, sheets
from coco_jax.comparison.formats import Table
from coco_jax.comparison.scores import Comparison
from coco_jax.config import About, spelled
from coco_jax.errors import DivergedError, unknown
from coco_jax.reporting import drawing, identity, progress
from coco_jax.reporting.result import SUMMARY
from experiments import cliff, estimates
from experiments.papers import FIGURES, Figure, Run

_CLIFF_HOURS = 0.005


@dataclasses.dataclass(frozen=True)
class Choice:
    """What the user changes of the papers' runs."""

    scale: float
    only: dict[str, list[str]]
    settings: dict[str, Any]

    def runs(self, figure: Figure) -> list[Run]:
        kept = (x for x in figure.runs if all(getattr(x, k) in v for k, v in self.only.items()))
        return [
            x._replace(steps=self.size("steps", x.steps), seeds=self.size("seeds", x.seeds))
            for x in kept
        ]

    def size(self, name: str, whole: int) -> int:
        return self.settings.get(name, max(round(whole * self.scale), 2))

    def config(self, run: Run) -> Config:
        config = coco_jax.preset(run.algo, env=run.env)
        shrunk: dict[str, Any] = {"eval_every": max(round(config.eval_every * self.scale), 1)}
        if run.steps < 2 * config.random_steps:
            shrunk["random_steps"] = run.steps // 2
        sizes = {"env": run.env, "steps": run.steps, "seeds": run.seeds}
        return coco_jax.preset(run.algo, **shrunk | dict(run.settings) | self.settings | sizes)

    @property
    def departures(self) -> str:
        scale = {"scale": self.scale} if self.scale < 1 else {}
        return spelled(scale | self.only | self.settings)


def main(arguments: Sequence[str]) -> None:
    if cli.wants_help(arguments) or not arguments:
        print(__doc__)
        return
    given = flags.parse_settings(arguments, ("figure", "scale"), switches=["list"])
    name, listing = given.pop("figure", None), given.pop("list", False)
    home = Path(given.pop("out", "runs/papers")).expanduser()
    scale = validation.number("scale", given.pop("scale", 1), float, About("", "", high=1, above=0))
    only: Any = {key: validation.listed(given.pop(key)) for key in ("algo", "env") if key in given}
    if "grid" in given:
        raise UsageError("A figure's runs are fixed. Run a --grid with experiments.mujoco.")
    choice = Choice(scale, only, validation.parse(given))
    if name not in FIGURES and (name or not listing):
        raise unknown("figure", name or "", FIGURES)
    print(
        _listing([name] if name else list(FIGURES), choice)
        if listing
        else reproduce(name, choice, home)
    )


def reproduce(name: str, choice: Choice, home: Path) -> str:
    figure, out = FIGURES[name], home / name
    if choice.departures:
        out = home / f"{name}-scale{choice.scale:g}-{zlib.crc32(choice.departures.encode()):08x}"
    note = f"Not the paper's budget or settings: {choice.departures}" * bool(choice.departures)
    if figure.kinds == ("cliff",):
        first = choice.settings.get("first_seed", 0)
        seeds = range(first, first + choice.size("seeds", cliff.SEEDS))
        episodes = choice.size("episodes", cliff.EPISODES)
        summary = cliff.run([name.removeprefix("coco-")], seeds, episodes, out, note)
    else:
        summary = _train_and_draw(figure, choice, home, out, note)
    return "\n".join(filter(None, [summary, note, f"The figure is in {out}"]))


def _train_and_draw(figure: Figure, choice: Choice, home: Path, out: Path, note: str) -> str:
    import matplotlib

    from coco_jax.comparison import figures
    from experiments import paper_figures

    chosen = choice.runs(figure)
    if not chosen:
        raise UsageError(
            "The figure has no run with that --algo and --env. See --list --figure=NAME."
        )
    configs = [choice.config(run) for run in chosen]
    folders = [home / "runs" / identity.folder_of(config).name for config in configs]
    for number, (config, folder) in enumerate(zip(configs, folders, strict=True), 1):
        progress.say(f"Run {number} of {len(configs)}")
        if not _has_passed(folder, config.last_step):
            with contextlib.suppress(DivergedError):  # The figure shows it.
                coco_jax.train(dataclasses.replace(config, out=str(folder)))
        _keep_scores(folder, out / "scores" / folder.name, config.last_step)

    scores, algos = out / "scores", {run.algo for run in chosen}
    baseline = "sac" if "iqm" in figure.kinds and "sac" in algos else None
    summary = report.report(scores, out / "report", baseline)
    found, _ = runs.load([scores])
    labels = {seed.folder.name: curve.label for curve in found for seed in curve.seeds.values()}
    trained = [
        paper_figures.Trained(run, labels[x.name], x)
        for run, x in zip(chosen, folders, strict=True)
    ]
    material = paper_figures.Material(figure, Comparison(found, baseline), trained)
    with matplotlib.rc_context(figures.STYLE):
        for kind in figure.kinds:
            marked = kind in paper_figures.MARKED and (
                figure.paper or any(math.isfinite(x.paper) for x in chosen)
            )
            heading = note + "\nStars: the paper's values, at its own budget" * bool(marked)
            drawing.save(paper_figures.KINDS[kind](material), out / kind, heading.strip())
    return summary


def _has_passed(folder: Path, step: int) -> bool:
    """Whether another figure has taken this run further."""
    result = Result.read(folder)
    return result is not None and result.steps > step


def _keep_scores(folder: Path, copy: Path, last_step: int) -> None:
    """Copies the little that a report needs, with the evaluations up to `last_step`."""
    copy.mkdir(parents=True, exist_ok=True)
    for name in ("config.json", SUMMARY, "timing.csv"):
        shutil.copyfile(folder / name, copy / name)
    table = sheets.read(folder / "eval.csv", ["seed", "step", "return"])
    end = min(table["step"][table["step"] >= last_step], default=last_step)
    rows = zip(table["seed"], table["step"], table["return"], strict=True)
    lines = (f"{seed:.0f},{step:.0f},{value}\n" for seed, step, value in rows if step <= end)
    (copy / "eval.csv").write_text("".join(["seed,step,return\n", *lines]))


def _listing(names: list[str], choice: Choice) -> str:
    progress.say("Timing this machine...")
    machine, rows, details = estimates.Machine(choice.settings), [], []
    for name in names:
        figure, chosen = FIGURES[name], choice.runs(FIGURES[name])
        hours = sum(map(machine.hours, chosen)) if figure.runs else _CLIFF_HOURS
        algos = " ".join(dict.fromkeys(run.algo for run in chosen)) if figure.runs else "tabular"
        rows.append((name, figure.shows, algos, len({x.env for x in chosen}), len(chosen), hours))
        details += [(*x[:4], spelled(x.settings), machine.hours(x)) for x in chosen]
    title = "Rough hours on this machine, if no run is shared. Add --figure=NAME to see its runs."
    tables = [Table(title, ["figure", "shows", "algorithms", "tasks", "runs", "hours"], rows)]
    if len(names) == 1 and details:
        tables.append(Table("", ["algo", "env", "steps", "seeds", "settings", "hours"], details))
    return "\n".join(table.text() for table in tables)


if __name__ == "__main__":
    cli.run(main)
