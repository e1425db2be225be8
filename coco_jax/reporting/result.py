"""The outcome of a run, as `train` returns it and `summary.json` stores it."""

import dataclasses
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from coco_jax.errors import UsageError

SUMMARY = "summary.json"


@dataclasses.dataclass(frozen=True)
class Result:
    folder: Path
    status: str  # running, finished, interrupted or failed
    steps: int  # Per seed, so far.
    steps_per_second: float | None  # All seeds, from the first update on. None before it.
    wall_seconds: float
    # By seed or, in a grid, by a name like "gamma=0.99 seed=3".
    final_returns: dict[int | str, float]  # At the latest evaluation. NaN if it diverged.
    diverged_seeds: dict[int | str, int]  # The step by which each had diverged.

    def to_json(self) -> dict[str, Any]:
        stored = {name: value for name, value in vars(self).items() if name != "folder"}
        returns = {seed: x if math.isfinite(x) else None for seed, x in self.final_returns.items()}
        return stored | {"final_returns": returns}

    @classmethod
    def read(cls, folder: Path) -> "Result | None":
        """The folder's summary, if it has one."""
        path = folder / SUMMARY
        if not path.exists():
            return None
        try:
            stored = json.loads(path.read_bytes())
            by_seed = {name: _by_seed(stored[name]) for name in ("final_returns", "diverged_seeds")}
            return cls(folder, **stored | by_seed)
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise UsageError(f"{path} is damaged ({error!r}). Repair or remove it.") from None

    def table(self) -> str:
        """Each seed's return, then their aggregates. A diverged seed makes those NaN."""
        width = max([6, *(len(str(seed)) for seed in self.final_returns)])
        lines = [f"{'seed':>{width}}  {'return':>10}"]
        for seed, value in self.final_returns.items():
            step = self.diverged_seeds.get(seed)
            note = f"  diverged by {step:,}" if step else ""
            lines.append(f"{seed:>{width}}  {value:10.1f}{note}")
        returns = list(self.final_returns.values())
        if len(returns) > 1:
            lines.append(f"{'mean':>{width}}  {np.mean(returns):10.1f}")
            lines.append(f"{'median':>{width}}  {np.median(returns):10.1f}")
        speed = f" at {self.steps_per_second:,.0f} steps/s" if self.steps_per_second else ""
        lines.append(f"{self.steps:,} steps per seed{speed}, {self.wall_seconds:,.0f} s in all")
        return "\n".join([*lines, f"Results are in {self.folder}"])


def _by_seed(stored: dict[str, Any]) -> dict[int | str, Any]:
    return {
        int(seed) if seed.isdecimal() else seed: math.nan if x is None else x
        for seed, x in stored.items()
    }
