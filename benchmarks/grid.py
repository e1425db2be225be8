"""Times a grid of 20 learners beside 20 plain seeds. Flags of `coco-jax train` set the work."""

import statistics
from collections.abc import Sequence
from typing import Any

from benchmarks import measure
from coco_jax import cli, flags, preset

_WORK = {"random_steps": 1_000, "steps": 1_400, "eval_episodes": 1}
_GRID = {"learning_rate": (1e-4, 3e-4), "gamma": (0.98, 0.99)}
_REPEATS = 2


def main(arguments: Sequence[str]) -> None:
    if cli.wants_help(arguments):
        print(__doc__)
        return
    work: Any = _WORK | flags.parse_settings(arguments)
    configs = preset(**work | {"seeds": 20}), preset(**work | {"seeds": 5, "grid": _GRID})
    rounds = [
        [measure.in_own_process(measure.steps_per_second, config) for config in configs]
        for _ in range(_REPEATS)
    ]
    plain, grid = map(statistics.median, zip(*rounds, strict=True))
    print(f"20 seeds: {plain:,.0f} steps/s. The grid: {grid:,.0f} steps/s, or {grid / plain:.0%}.")


if __name__ == "__main__":
    cli.run(main)
