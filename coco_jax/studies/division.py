"""Divides a study into runs that each compile to one program and fit in memory."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from coco_jax import validation
from coco_jax.config import Config, Grid, points, spelled
from coco_jax.errors import UsageError
from coco_jax.presets import preset
from coco_jax.reporting import identity
from coco_jax.training import planning

LISTS = ("algo", "env")
_SHARE_OF_MEMORY = 0.9  # An earlier run of the study may not have given all of its memory back.


class Part(NamedTuple):
    """A run of the study: some of the seeds, at some of the points, of one of its programs."""

    folder: str
    program: int
    first_seed: int
    seeds: int
    grid: Grid | None

    def config(self, programs: list[Config], study: Path) -> Config:
        whole, its = programs[self.program], self._asdict()
        chosen = {name: its[name] for name in ("first_seed", "seeds", "grid")}
        return dataclasses.replace(whole, out=str(study / self.folder), **chosen)


def is_study(settings: dict[str, Any]) -> bool:
    return bool(_grid(settings))


def programs(settings: dict[str, Any]) -> dict[str, Config]:
    """By name, a run of all seeds for each combination of the settings that cannot be traced."""
    grid = _grid(settings)
    traced = validation.traced_part(grid)
    fixed = {name: value for name, value in settings.items() if name not in (*grid, "grid")}
    fixed |= {
        k: validation.listed(fixed[k])[0] for k in LISTS if validation.listed(fixed.get(k, ()))
    }
    return {
        spelled(point): preset(**fixed | point, grid=traced)
        for point in points({name: x for name, x in grid.items() if name not in traced})
    }


def _grid(settings: dict[str, Any]) -> Grid:
    """The grid, with any lists of algorithms and tasks as two more of its settings."""
    grid = validation.parse_grid(settings.get("grid"))
    for name in sorted(grid.keys() & settings.keys()):
        raise UsageError(f"{name} is both set and in the grid. Give it in one place.")
    lists = {name: validation.listed(settings.get(name, ())) for name in LISTS}
    grid |= {name: tuple(values) for name, values in lists.items() if len(values) > 1}
    return validation.parse_grid(grid)


def divide(plans: dict[str, planning.Plan], hosts: int) -> list[Part]:
    """Hosts take the parts in turn, so each program's seeds are first cut into a block per host."""
    parts: list[Part] = []
    for program, (name, plan) in enumerate(plans.items()):
        whole = plan.config
        blocks = [list(_fitting(plan, block)) for block in _seed_blocks(whole, hosts)]
        for config in (x[i] for i in range(max(map(len, blocks))) for x in blocks if i < len(x)):
            its: dict[str, Any] = dict(config.grid or {}) if config.grid != whole.grid else {}
            if config.seeds != whole.seeds:
                its["seeds"] = f"{config.first_seed}-{config.seed_numbers[-1]}"
            folder = identity.file_name(f"{len(parts)} {name} {spelled(its)}".strip())
            parts.append(Part(folder, program, config.first_seed, config.seeds, config.grid))
    return parts


def _fitting(plan: planning.Plan, config: Config) -> Iterator[Config]:
    """`config`, or the pieces that halving its grid, and then its seeds, leaves."""
    its = plan._replace(config=config)
    if its.fits_memory(_SHARE_OF_MEMORY) or config.size == 1:
        its._replace(needs=its.memories).check()
        yield config
        return
    halves = _seed_blocks(config, 2)
    for name, values in (grid := config.grid or {}).items():
        if middle := len(values) // 2:
            grids = grid | {name: values[:middle]}, grid | {name: values[middle:]}
            halves = [dataclasses.replace(config, grid=x) for x in grids]
    for half in halves:
        yield from _fitting(plan, half)


def _seed_blocks(config: Config, count: int) -> list[Config]:
    blocks = filter(len, np.array_split(np.arange(config.seeds), count))
    return [
        dataclasses.replace(config, first_seed=config.first_seed + int(x[0]), seeds=len(x))
        for x in blocks
    ]
