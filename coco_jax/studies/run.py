"""`study`: trains the runs of a grid, or of several algorithms and tasks, and ranks them."""

import dataclasses
from pathlib import Path
from typing import Any

import jax

from coco_jax.comparison import report, runs
from coco_jax.comparison.formats import Table
from coco_jax.comparison.scores import Comparison
from coco_jax.config import Config
from coco_jax.errors import DivergedError, UsageError
from coco_jax.reporting import files, identity, progress, run_folder, tracking
from coco_jax.reporting.identity import STUDY
from coco_jax.studies import division, hosts
from coco_jax.studies.division import Part
from coco_jax.training import planning, run


@dataclasses.dataclass(frozen=True)
class Study:
    folder: Path
    runs: list[Path]
    ranking: Table  # The best first, on each task.
    _summary: str

    def table(self) -> str:
        return f"{self._summary}\nResults are in {self.folder}"


def study(**settings: Any) -> Study:
    """Takes the settings of `preset`, where `algo` and `env` may be lists and `grid` any grid.

    Runs that are finished are kept, and the others go on. If `jax.distributed` is initialised,
    every host must make this call, and trains its share.
    """
    folder, configs, record = _prepare(settings)
    if tracking.in_sweep() and configs[0].wandb != "disabled":
        raise UsageError("A sweep's trial has one objective. Put the grid in the sweep's file.")
    hosts.meet()
    if record and jax.process_index() == 0:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            files.replace_json(folder / STUDY, record)
        except OSError as error:
            raise UsageError(f"Cannot write to {folder}: {error.strerror}.") from error
    hosts.meet()
    if jax.process_count() > 1:  # The first host's division counts: another may have more memory.
        folder, configs, _ = _prepare(settings | {"out": folder}, must_exist=True)

    ours, diverged = configs[jax.process_index() :: jax.process_count()], []
    for number, config in enumerate(ours, 1):
        if len(ours) > 1:
            progress.say(f"Run {number} of {len(ours)}")
        try:
            run.train(config)
        except DivergedError as error:
            diverged.append(error)
            progress.say(str(error))
    hosts.meet()
    if len(diverged) == len(configs):
        raise DivergedError("Every seed of the study diverged.")
    return _rank(folder, [Path(str(config.out)) for config in configs])


def describe(**settings: Any) -> str:
    """The runs that `study` would train, and what each needs. Writes nothing."""
    folder, configs, _ = _prepare(settings)
    tables = [run.plan(config).needs_table() for config in configs]
    return "\n\n".join([f"{len(configs)} run{'s' * (len(configs) > 1)} in {folder}", *tables])


def _prepare(
    settings: dict[str, Any], must_exist: bool = False
) -> tuple[Path, list[Config], dict[str, Any] | None]:
    """Checks the whole study. Gives its folder, its runs, and any record yet to be written."""
    by_name = division.programs(settings)
    programs = list(by_name.values())
    folder, record = identity.folder_of(*programs), None
    plans = {name: run.plan(config) for name, config in by_name.items()}
    alone = len(programs) == jax.process_count() == 1
    if (folder / STUDY).exists():
        parts = _recorded_parts(folder, programs)
    elif must_exist:
        raise UsageError(f"The hosts do not share {folder}. Pass an --out that all of them see.")
    elif alone and (folder / "config.json").exists():
        parts = []
    elif run_folder.is_unused(folder):
        parts = division.divide(plans, jax.process_count())
        written = [identity.written(config) for config in programs]
        record = {"format_version": identity.FORMAT_VERSION, "programs": written}
        record["parts"] = [part._asdict() for part in parts]
    else:
        raise UsageError(f"{folder} holds something other than this study. Pass another --out.")
    planning.check_disk(list(plans.values()), folder)
    if alone and len(parts) <= 1 and not (folder / STUDY).exists():  # The study is one run.
        return folder, [dataclasses.replace(programs[0], out=str(folder))], None
    return folder, [part.config(programs, folder) for part in parts], record


def _recorded_parts(folder: Path, programs: list[Config]) -> list[Part]:
    """A study keeps its division, whatever memory and hosts it has when it goes on."""
    record = identity.read_versioned(folder, STUDY)
    stored = [identity.defaults() | settings for settings in record["programs"]]
    differences = [
        x for pair in zip(stored, programs, strict=False) for x in identity.differences(*pair)
    ]
    if len(stored) != len(programs):
        differences = [f"{len(stored)} combinations of settings, not {len(programs)}"]
    if differences:
        named = "; ".join(dict.fromkeys(differences))
        raise UsageError(f"{folder} holds a study with {named}. Pass another --out.")
    return [Part(**part) for part in record["parts"]]


def _rank(folder: Path, folders: list[Path]) -> Study:
    curves, notes = runs.load(folders)
    comparison = Comparison(curves)
    ranking = comparison.scores()
    if jax.process_index() == 0:
        files.replace(folder / "ranking.csv", ranking.csv().encode())
    return Study(
        folder, folders, ranking, report.summary(comparison, ranking, notes + comparison.notes)
    )
