"""What a comparison finds: each method's scores on each task, and the tables made of them."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from coco_jax.comparison import atari, statistics
from coco_jax.comparison.formats import Table
from coco_jax.comparison.runs import Curve, label_of
from coco_jax.errors import UsageError, unknown


class Scored(NamedTuple):
    """One method on one task. From its divergence on, a seed has the task's lowest return."""

    steps: np.ndarray  # Those that all its seeds have.
    returns: np.ndarray  # [evaluation, seed]
    seconds: np.ndarray  # [evaluation, seed]
    compared: int  # The evaluation at which methods are compared.
    diverged: list[int]  # The seeds that had diverged by then.

    @property
    def finals(self) -> np.ndarray:
        return self.returns[self.compared]

    def cost(self, target: float) -> tuple[int, float, float]:
        """How many seeds reach `target`, and the median steps and seconds to it, or infinity."""
        passed = self.returns[: self.compared + 1] >= target
        first, reached = passed.argmax(axis=0), passed.any(axis=0)
        costs = self.steps[first], self.seconds[first, np.arange(len(first))]
        steps, seconds = (np.median(np.where(reached, cost, np.inf)) for cost in costs)
        return int(reached.sum()), round(steps) if np.isfinite(steps) else steps, seconds


class Comparison:
    def __init__(
        self, curves: Sequence[Curve], baseline: str | None = None, step: int | None = None
    ) -> None:
        self.baseline = None if baseline is None else label_of(baseline, curves)
        self.notes = list[str]()
        self.methods = sorted({curve.label for curve in curves})
        self.algos = {curve.label: curve.settings["algo"] for curve in curves}
        self.tasks = {
            task: self._score(task, list(its), step)
            for task, its in itertools.groupby(curves, key=lambda curve: curve.task)
        }
        self._by_human = baseline is None and all(task in atari.GAMES for task in self.tasks)
        self.normalised = {task: self._normalise(task) for task in self.tasks}
        self.shared = [t for t, x in self.normalised.items() if len(x) == len(self.methods)]
        if left_out := [task for task in self.tasks if task not in self.shared]:
            cause = "a method lacks each" + ", or the baseline's mean there is 0" * bool(baseline)
            self.notes.append(f"Aggregates leave out {', '.join(left_out)}: {cause}.")

    def samples(self, method: str) -> list[np.ndarray]:
        return [self.normalised[task][method] for task in self.shared]

    def scores(self) -> Table:
        rows = []
        for task, methods in self.tasks.items():
            its: list[Any] = []
            for method, x in methods.items():
                estimate = map(float, statistics.bootstrap(statistics.pooled_iqm, [x.finals]))
                normalised = np.mean(self.normalised[task].get(method, math.nan))
                facts = normalised, int(x.steps[x.compared]), len(x.diverged)
                its.append((method, task, len(x.finals), x.finals.mean(), *estimate, *facts))
            rows += sorted(its, key=lambda row: -row[4])
        names = "algo env seeds mean iqm low high normalised step diverged"
        return Table("Returns, and the 95% interval of their IQM", names.split(), rows)

    @functools.cached_property
    def aggregate(self) -> Table:
        rows: list[Any] = []
        for method in self.methods if self.shared else ():
            samples = self.samples(method)
            means = [x.mean() for x in samples]
            estimate = statistics.bootstrap(statistics.pooled_iqm, samples)
            diverged = sum(len(self.tasks[task][method].diverged) for task in self.shared)
            facts = *map(float, estimate), np.mean(means), np.median(means), diverged
            rows.append((method, len(samples), *facts))
        scale = f"{self.baseline} is 1" if self.baseline else "each task runs from 0 to 1"
        scale = "random play is 0, and a human 1" if self._by_human else scale
        names = ["algo", "tasks", "iqm", "low", "high", "mean", "median", "diverged"]
        return Table(f"Normalised scores ({scale})", names, sorted(rows, key=lambda row: -row[2]))

    @functools.cached_property
    def improvement(self) -> Table:
        """Each method over the baseline; without one, the best over each, or all pairs of a few."""
        ranked = [row[0] for row in self.aggregate.rows]
        if self.baseline:
            pairs = [(method, self.baseline) for method in ranked if method != self.baseline]
        else:
            pairs = list(itertools.combinations(ranked, 2)) if len(ranked) <= 5 else []
            pairs = pairs or [(ranked[0], method) for method in ranked[1:]]
        rows = []
        for x, y in pairs:
            samples = self.samples(x) + self.samples(y)
            rows.append((x, y, *map(float, statistics.bootstrap(statistics.improvement, samples))))
        return Table(
            "Probability of improvement", ["algo", "over", "probability", "low", "high"], rows
        )

    def to_score(self, targets: Mapping[str | None, float]) -> Table:
        """By default the score to reach is the baseline's final mean, or else the weakest one's."""
        for task in targets.keys() - {None, *self.tasks}:
            raise unknown("task in --target:", str(task), self.tasks)
        rows: list[Any] = []
        for task, methods in self.tasks.items():
            means = {method: x.finals.mean() for method, x in methods.items()}
            usual = means.get(self.baseline or "", min(means.values()))
            target = targets.get(task, targets.get(None, usual))
            for method, x in methods.items():
                rows.append((method, task, target, len(x.finals), *x.cost(target)))
        names = ["algo", "env", "target", "seeds", "reached", "steps", "seconds"]
        return Table("Median steps and seconds to a score", names, rows)

    def games(self) -> Table:
        """The CoCo paper's measures on its Atari games, beside its own numbers."""
        rows: list[Any] = []
        for task in filter(atari.GAMES.__contains__, self.tasks):
            game, methods = atari.GAMES[task], self.tasks[task]
            plain = methods.get(self.baseline or "a2c")
            for method, x in methods.items():
                ours = game.measures(x.finals.mean(), plain.finals.mean() if plain else math.nan)
                steps = int(x.steps[x.compared]), x.cost(game.human)[1]
                rows.append(
                    (method, task, steps[0], *ours, steps[1], *game.published(self.algos[method]))
                )
        measures = ["score", "human_normalised", "improvement", "steps_to_human"]
        names = ["algo", "env", "step", *measures, *(f"paper_{name}" for name in measures)]
        return Table("Atari, beside the CoCo paper's scores at 5M steps", names, rows)

    def _score(self, task: str, curves: list[Curve], step: int | None) -> dict[str, Scored]:
        seeds = [seed for curve in curves for seed in curve.seeds.values()]
        lowest = min((x for seed in seeds for x in seed.returns.values()), default=0.0)
        reaches = {seed.reach for seed in seeds} - {math.inf}
        end = min(reaches or [max(seed.diverged_at for seed in seeds)])
        if step is not None and step > end:
            raise UsageError(f"On {task}, not all runs have reached --step={step}, only {end}.")
        if step is None and len(reaches) > 1:
            self.notes.append(
                f"Runs on {task} are of unequal length, up to {max(reaches):,} steps. "
                f"They are compared at {end:,}, which all have reached."
            )
        scored = {curve.label: _scored(curve, step or int(end), lowest) for curve in curves}
        if len({x.steps[x.compared] for x in scored.values()}) > 1:
            self.notes.append(f"On {task}, methods were evaluated at different steps. See `step`.")
        for method, x in scored.items():
            if x.diverged:
                self.notes.append(
                    f"{method} on {task}: seeds {x.diverged} diverged, and from then on count as "
                    f"the task's lowest return, {lowest:.6g}."
                )
        return scored

    def _normalise(self, task: str) -> dict[str, np.ndarray]:
        """Each method's final scores on a scale that tasks share, if this task has one."""
        methods = self.tasks[task]
        if self._by_human:
            game = atari.GAMES[task]
            zero, unit = game.random, game.human - game.random
        elif self.baseline is None:
            zero = min(x.returns[: x.compared + 1].min() for x in methods.values())
            unit = max(x.finals.max() for x in methods.values()) - zero or 1
        elif self.baseline in methods and (mean := methods[self.baseline].finals.mean()):
            zero, unit = mean - abs(mean), abs(mean)  # A ratio would turn negative returns around.
        else:
            return {}
        return {method: (x.finals - zero) / unit for method, x in methods.items()}


def _scored(curve: Curve, end: int, lowest: float) -> Scored:
    numbers = sorted(curve.seeds)
    seeds = [curve.seeds[number] for number in numbers]
    known = {step for seed in seeds for step in seed.returns}
    known |= {end} if all(seed.diverged_at <= end for seed in seeds) else set()
    steps = [t for t in sorted(known) if all(t in x.returns or t >= x.diverged_at for x in seeds)]
    compared = int(np.searchsorted(steps, end, side="right")) - 1
    if compared < 0:
        raise UsageError(
            f"The seeds of {curve.label} on {curve.task} share no evaluation by step {end:,}. "
            "Leave out the shortest run."
        )
    return Scored(
        np.array(steps),
        np.array([[seed.returns.get(step, lowest) for seed in seeds] for step in steps]),
        np.array([[seed.seconds.get(step, np.nan) for seed in seeds] for step in steps]),
        compared,
        [number for number in numbers if curve.seeds[number].diverged_at <= steps[compared]],
    )
