"""Tabular learning on the CoCo paper's grid worlds. Draws its Figs. 1, 4, 13 and 14.

python -m experiments.cliff [--seeds=200] [--first_seed=0] [--episodes=2500] [--out=runs/cliff]

--episodes is rounded up to hundreds.
"""

import functools
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np

from coco_jax import UsageError, cli, flags
from coco_jax.comparison.formats import Table
from coco_jax.reporting import drawing, files
from coco_jax.tabular import learning, worlds
from coco_jax.tabular.learning import Outcome, Settings
from coco_jax.training import backend
from experiments import cliff_figure

WORLDS = {
    "Cliff 12x8": (worlds.cliff(8, 12), {}),
    "Cliff 12x4": (worlds.cliff(4, 12), {}),
    "Myopic 12x8": (worlds.myopic(8, 12), {"gamma": 0.9}),
    "Myopic 6x4": (worlds.myopic(4, 6), {"gamma": 0.9, "epsilon": 0.3, "temperature": 2.0}),
}
FIGURES = {
    "fig1": [("Cliff 12x8", "on_policiness"), ("Cliff 12x4", "on_policiness")],
    "fig4": [("Cliff 12x8", method) for method in ("on_policiness", "coco", "coco_sc")],
    "fig13": [("Myopic 12x8", "on_policiness"), ("Myopic 12x8", "coco")],
    "fig14": [("Myopic 6x4", "on_policiness"), ("Myopic 6x4", "coco")],
}
SEEDS, EPISODES = 200, 2_500
_DEFAULTS: dict[str, Any] = {
    "seeds": SEEDS,
    "first_seed": 0,
    "episodes": EPISODES,
    "out": "runs/cliff",
}
_MEASURES = ("first_found", "kept_from", "locked_by", "return")
_LOCKED_SHARE = 0.8  # Of the visits in a block of episodes.
_MOST_EPISODES = 20_000_000  # Of all seeds. Their curves are kept in memory.
_MOST_AT_ONCE = 500_000  # Episodes, of all seeds of a program. Their histories are kept, too.


def learn(world: str, method: str, seeds: np.ndarray, blocks: int) -> Outcome:
    """Each array has a leading seed axis."""
    grid, settings = WORLDS[world]
    learner = learning.Learner(grid, Settings(method, **settings))  # type: ignore[arg-type]
    program = jax.jit(jax.vmap(functools.partial(learner.run, blocks=blocks)))
    groups = min(-(-len(seeds) * blocks * learning.BLOCK // _MOST_AT_ONCE), len(seeds))
    parts = [jax.device_get(program(group)) for group in np.array_split(seeds, groups)]
    return jax.tree.map(lambda *x: np.concatenate(x), *parts)


def by_seed(outcomes: dict[tuple[str, str], Outcome], seeds: np.ndarray) -> Table:
    rows = []
    for (world, method), outcome in outcomes.items():
        grid, solved, visits = WORLDS[world][0], outcome.solved, outcome.visits
        kept = np.cumprod(solved[:, ::-1], axis=1)[:, ::-1]
        on_path = visits[..., grid.best_cells].sum(axis=-1)
        locked = learning.BLOCK * _first(on_path >= _LOCKED_SHARE * visits.sum(axis=-1))
        returns = outcome.returns[:, -learning.BLOCK :].mean(axis=1)
        columns = seeds.tolist(), _first(solved), _first(kept), locked, returns
        rows += [(world, method, *x) for x in zip(*columns, strict=True)]
    return Table("", ["world", "method", "seed", *_MEASURES], rows)


def _first(happened: Any) -> np.ndarray:
    """For each row, the number of the first column in which it did, from 1; or infinity."""
    return np.where(happened.any(axis=1), happened.argmax(axis=1) + 1, np.inf)


def summary(seeds: Table, count: int) -> Table:
    rows = []
    for start in range(0, len(seeds.rows), count):
        *_, first, kept, locked, returns = zip(*seeds.rows[start : start + count], strict=True)
        medians = (int(x) if np.isfinite(x) else x for x in np.median([first, kept, locked], 1))
        facts = count, int(np.isfinite(kept).sum()), *medians, np.mean(returns)
        rows.append((*seeds.rows[start][:2], *facts))
    title = "Seeds that end on the best path, median episodes to it, and the last 100 returns"
    return Table(title, ["world", "method", "seeds", "solved", *_MEASURES], rows)


def main(arguments: Sequence[str]) -> None:
    if cli.wants_help(arguments):
        print(__doc__)
        return
    options = _DEFAULTS | flags.parse(arguments, _DEFAULTS)
    count, episodes = (flags.count(name, options[name]) for name in ("seeds", "episodes"))
    first = flags.count("first_seed", options["first_seed"], low=0)
    out = Path(options["out"]).expanduser()
    print(f"{run(FIGURES, range(first, first + count), episodes, out)}\nThe figures are in {out}")


def run(names: Iterable[str], numbers: range, episodes: int, out: Path, note: str = "") -> str:
    """Draws the figures of these names, writes `seeds.csv`, and gives a summary."""
    blocks = -(-episodes // learning.BLOCK)
    if len(numbers) * blocks * learning.BLOCK > _MOST_EPISODES or numbers.stop > 2**31:
        raise UsageError(
            f"Seeds must be below 2**31, and seeds * episodes at most {_MOST_EPISODES:,}."
        )
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write to {out}: {error.strerror}.") from error
    backend.keep_compiled_programs()
    seeds = np.array(numbers, np.int32)
    wanted = dict.fromkeys(x for name in names for x in FIGURES[name])
    with ThreadPoolExecutor(backend.cores()) as pool:
        started = {x: pool.submit(learn, *x, seeds, blocks) for x in wanted}
        for name in names:
            runs = [(*x, WORLDS[x[0]][0], started[x].result()) for x in FIGURES[name]]
            drawing.save(cliff_figure.draw(runs), out / name, note)
    each = by_seed({x: future.result() for x, future in started.items()}, seeds)
    files.replace(out / "seeds.csv", each.csv().encode())
    return summary(each, len(seeds)).text()


if __name__ == "__main__":
    cli.run(main)
