"""Finds run folders, and merges their seeds into one curve for each method and task."""

import dataclasses
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from coco_jax import presets
from coco_jax.comparison import sheets
from coco_jax.config import Member, points, spelled
from coco_jax.errors import UsageError, unknown
from coco_jax.reporting import identity
from coco_jax.reporting.result import SUMMARY, Result

_TASK = ("env", "env_kwargs")
_EVALUATION = {"eval_every", "eval_episodes", "eval_horizon"}


class Seed(NamedTuple):
    folder: Path
    returns: dict[int, float]  # By step, until it diverged.
    seconds: dict[int, float]  # By step, since its run began.
    diverged_at: float  # Infinite if it has not.

    @property
    def reach(self) -> float:
        """How far its score is known. A diverged seed stays so."""
        return math.inf if self.diverged_at < math.inf else max(self.returns)


@dataclasses.dataclass
class Curve:
    """All seeds of one method on one task."""

    settings: dict[str, Any]
    name: str
    seeds: dict[int, Seed] = dataclasses.field(default_factory=dict)
    label: str = ""  # The name, and what tells it from other methods of that name.
    plain: bool = True  # Whether the settings in its label are its algorithm's own.

    @property
    def task(self) -> str:
        return f"{self.settings['env']} {spelled(self.settings['env_kwargs'] or {})}".strip()


def load(paths: Iterable[Path | str]) -> tuple[list[Curve], list[str]]:
    """The curves of the runs in or under `paths`, and what a reader must be told of them."""
    curves: dict[str, Curve] = {}
    notes: list[str] = []
    for folder in _folders(paths):
        stored = identity.read(folder)
        for member, seed in _seeds(folder, stored, notes):
            settings = stored | member.point
            curve = curves.setdefault(
                identity.method_digest(settings), Curve(identity.method(settings), stored["algo"])
            )
            curve.name = stored["name"] or curve.name
            kept = curve.seeds.setdefault(member.seed, seed)
            if kept is not seed:
                seed, kept = sorted([seed, kept], key=lambda x: x.reach)
                curve.seeds[member.seed] = kept
                notes.append(f"{seed.folder} repeats seeds of {kept.folder}. Only those count.")
    if not curves:
        raise UsageError(f"There is no evaluation to compare. {' '.join(notes)}")
    _label(list(curves.values()))
    return sorted(curves.values(), key=lambda x: (x.task, x.label)), list(dict.fromkeys(notes))


def label_of(wanted: str, curves: Sequence[Curve]) -> str:
    """The method with this label; or, of those with this name, the one that keeps to its preset."""
    labels = sorted({curve.label for curve in curves})
    alike = [curve for curve in curves if curve.name == wanted]
    plain = {curve.label for curve in alike if curve.plain}
    if wanted in labels:
        return wanted
    if len(plain) == 1:
        return plain.pop()
    if alike:
        choices = ", ".join(sorted({repr(curve.label) for curve in alike}))
        raise UsageError(f"Several methods are called {wanted}. Choose one of {choices}.")
    raise unknown("baseline", wanted, labels)


def _folders(paths: Iterable[Path | str]) -> list[Path]:
    found: dict[Path, Path] = {}
    for path in (Path(path).expanduser() for path in paths):
        here = []
        for folder, inner, files in os.walk(
            path.parent if path.is_file() else path, followlinks=True
        ):
            if "config.json" in files and {"eval.csv", SUMMARY} & set(files):
                here.append(Path(folder))
                inner.clear()
            elif "eval.csv" in files:
                identity.read(Path(folder))  # Says what it lacks.
            inner.sort()
        if not here:
            raise UsageError(f"{path} is not a run folder, and has none under it.")
        found = {folder.resolve(): folder for folder in here} | found
    return sorted(found.values())


def _seeds(folder: Path, stored: dict[str, Any], notes: list[str]) -> Iterator[tuple[Member, Seed]]:
    summary = Result.read(folder)
    if summary and summary.status != "finished":
        notes.append(f"{folder} is unfinished: {summary.status} at step {summary.steps:,}.")
    diverged_by = summary.diverged_seeds if summary else {}
    returns, seconds = _returns(folder / "eval.csv", stored["grid"]), {}
    if (folder / "timing.csv").exists():
        timing = sheets.read(folder / "timing.csv", ["step", "seconds"])
        seconds = dict(zip(timing["step"].astype(int).tolist(), timing["seconds"], strict=True))
    numbers = range(stored["first_seed"], stored["first_seed"] + stored["seeds"])
    if strangers := {seed for _, seed in returns if seed not in numbers}:
        raise UsageError(f"{folder}/eval.csv has the seed {min(strangers)}, which this run lacks.")
    steps = set().union(*returns.values())
    for index, point in enumerate(points(stored["grid"])):
        for member in (Member(seed, point) for seed in numbers):
            its = returns[index, member.seed]
            diverged = [step for step, value in its.items() if not math.isfinite(value)]
            at = min([diverged_by.get(member.name, math.inf), *diverged])
            if missing := steps - its.keys():
                notes.append(
                    f"{folder}/eval.csv lacks seed {member.name} at step {min(missing):,}."
                )
            if its or at < math.inf:
                yield member, Seed(folder, {k: its[k] for k in sorted(its) if k < at}, seconds, at)
    if not steps:
        notes.append(f"{folder} has no evaluation.")


def _returns(path: Path, grid: dict[str, list[float]] | None) -> dict[Any, dict[int, float]]:
    """By the index of the grid's point and the seed, the returns by step."""
    table = sheets.read(path, ["seed", "step", "return", *(grid or {})])
    point = np.zeros(len(table["line"]), int)
    for name, values in (grid or {}).items():
        matches = np.isclose(table[name][:, None], values, rtol=1e-9, atol=0)
        for row in np.flatnonzero(~matches.any(axis=1)):
            raise UsageError(
                f"{path}, line {table['line'][row]}: {name} is {table[name][row]:g}, and the run's "
                f"grid has {values}. Has a spreadsheet rounded it?"
            )
        point = point * len(values) + matches.argmax(axis=1)
    returns: dict[Any, dict[int, float]] = defaultdict(dict)
    columns = point, table["seed"], table["step"], table["return"], table["line"]
    for index, seed, step, value, line in zip(*(x.tolist() for x in columns), strict=True):
        if repr(returns[index, int(seed)].setdefault(int(step), value)) != repr(value):
            raise UsageError(
                f"{path}, line {line}: seed {seed:g} has two returns at step {step:g}."
            )
    return returns


def _label(curves: list[Curve]) -> None:
    """A method keeps its label across tasks, though its preset and its evaluation suit each."""
    for name in {curve.name for curve in curves}:
        alike = [curve for curve in curves if curve.name == name]
        chosen = [_departures(curve.settings) for curve in alike]
        shown = _varying(chosen) - _EVALUATION
        for task in {curve.task for curve in alike}:
            shown |= _varying([curve.settings for curve in alike if curve.task == task])
        if not _was_edited(alike):
            shown.discard("own_code")
        for curve in alike:
            told_by = {key: value for key, value in curve.settings.items() if key in shown}
            curve.label = f"{name} {spelled(told_by)}".strip()
            usual = identity.defaults() | presets.usual(curve.settings)
            curve.plain = spelled(told_by) == spelled({key: usual.get(key) for key in told_by})


def _was_edited(curves: list[Curve]) -> bool:
    """Whether plug-ins of the same names had other code in some of `curves`."""
    named = [(str(x.settings["weighting"]), x.settings["novelty"]) for x in curves]
    codes = [curve.settings["own_code"] for curve in curves]
    return len(set(zip(named, codes, strict=True))) > len(set(named))


def _departures(settings: dict[str, Any]) -> dict[str, Any]:
    usual = identity.defaults() | presets.suited(settings)
    return {k: x if x != usual.get(k) else "usual" for k, x in settings.items() if k not in _TASK}


def _varying(settings: list[dict[str, Any]]) -> set[str]:
    return {name for other in settings for name, x in other.items() if x != settings[0][name]}
