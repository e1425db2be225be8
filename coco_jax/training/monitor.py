"""Turns each learned chunk into evaluations, rows of the run folder and progress."""

import math
import time
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from coco_jax import trees
from coco_jax.config import Config, spelled
from coco_jax.errors import DivergedError
from coco_jax.reporting.progress import Progress, say
from coco_jax.reporting.result import Result
from coco_jax.reporting.run_folder import RunFolder
from coco_jax.training.collector import Episode
from coco_jax.training.evaluation import Evaluation
from coco_jax.training.programs import Report
from coco_jax.training.schedule import Segment
from coco_jax.training.scores import Scores
from coco_jax.types import Tree

_MAX_EVALUATIONS_WAITING = 2  # Past this the loop waits, so that snapshots cannot pile up.
_SECONDS_BETWEEN_PLOTS = 60


class Monitor:
    def __init__(self, config: Config, folder: RunFolder, scores: Scores, began: float) -> None:
        self._config, self._folder, self._scores = config, folder, scores
        self._members, self._progress = config.members, Progress(config)
        self._step = 0
        self._diverged_at = np.full(config.size, np.inf)
        self._metric_sums: dict[str, np.ndarray] = {}
        self._updates = 0  # In those sums.
        self._began, self._plotted = began, -math.inf
        self._timed_steps, self._timed_seconds = 0, 0.0  # The seconds: before this process.
        self._timed_since: tuple[int, float] | None = None  # This process's first update.

    def before_learning(self, segment: Segment) -> None:
        if segment.updates and self._timed_since is None:
            self._timed_since = segment.start, time.perf_counter()

    def record(self, segment: Segment, episodes: list[Episode], report: Report) -> None:
        config, self._step = self._config, segment.stop
        self._append("episodes", episodes)
        if self._timed_since and segment.start >= self._timed_since[0]:
            self._timed_steps += segment.stop - segment.start
        if report.view and _is_pictured(segment, config):
            self._folder.keep_view(segment.stop, report.view)
        self._updates += segment.updates
        for name, means in report.metrics.items():
            total = np.asarray(means, np.float64) * segment.updates
            self._metric_sums[name] = self._metric_sums.get(name, 0) + total
        if segment.passes(config.log_every):
            self._write_metrics()
        self._note_diverged(np.asarray(report.finite))
        if segment.passes(config.eval_every):
            self._scores.submit(segment.stop, report.policy)
        self._write_evaluations(keep_waiting=_MAX_EVALUATIONS_WAITING)

    def finish(self, policy: Tree) -> None:
        """The last step is always logged and evaluated."""
        self._write_metrics()
        self._scores.submit(self._step, policy)
        self._write_evaluations(keep_waiting=0)

    def summarise(self, status: str) -> Result:
        seeds, diverged = [x.name for x in self._members], np.isfinite(self._diverged_at)
        result = Result(
            folder=self._folder.path,
            status=status,
            steps=self._step,
            steps_per_second=self._steps_per_second(),
            wall_seconds=time.perf_counter() - self._began,
            final_returns=dict(zip(seeds, self._latest_returns(), strict=False)),
            diverged_seeds={seeds[i]: int(self._diverged_at[i]) for i in np.flatnonzero(diverged)},
        )
        self._folder.write_summary(result)
        return result

    def close(self, status: str) -> Result:
        """Writes the summary and the pictures as they stand, however the run ended."""
        self._progress.close()
        result = self.summarise(status)
        self._folder.plot(self._scores.steps, self._scores.returns, last=status != "interrupted")
        return result

    def state(self) -> dict[str, Any]:
        return {
            "scores": self._scores.state(),
            "diverged_at": self._diverged_at,
            "metric_sums": self._metric_sums,
            "updates": self._updates,
            "timed_steps": self._timed_steps,
            "timed_seconds": self._seconds_timed(),
            "wall_seconds": time.perf_counter() - self._began,
        }

    def restore(self, step: int, saved: dict[str, np.ndarray], example_policy: Tree) -> None:
        self._step, self._diverged_at = step, np.array(saved["diverged_at"])
        self._metric_sums, self._updates = trees.under("metric_sums", saved), int(saved["updates"])
        self._timed_steps = int(saved["timed_steps"])
        self._timed_seconds = float(saved["timed_seconds"])
        self._began -= float(saved["wall_seconds"])
        self._scores.restore(trees.under("scores", saved), example_policy)
        self._folder.write_policies(self._scores.kept)

    def _note_diverged(self, finite: np.ndarray) -> None:
        for index in np.flatnonzero(~finite & np.isinf(self._diverged_at)):
            self._diverged_at[index] = self._step
            seed, point = self._members[index]
            where = f" at {spelled(point)}" * bool(point)
            say(f"Seed {seed}{where} diverged (NaN or infinity) by step {self._step:,}.")
        if np.isfinite(self._diverged_at).all():
            self._write_metrics()
            self._write_evaluations(keep_waiting=0)
            raise DivergedError(
                f"Every seed diverged (NaN or infinity) by step {self._step:,}. "
                "Try a lower --learning_rate, and check the task's rewards and observations."
            )

    def _write_metrics(self) -> None:
        if self._updates:
            means = [sums / self._updates for _, sums in sorted(self._metric_sums.items())]
            rows = enumerate(np.array(means, np.float32).T)
            self._append("metrics", [(index, self._step, *x) for index, x in rows])
            self._metric_sums, self._updates = {}, 0

    def _write_evaluations(self, keep_waiting: int) -> None:
        for evaluation in self._scores.gather(keep_waiting, self._diverged_at):
            self._write_evaluation(evaluation)
        self._progress.show(self._step, self._steps_per_second(), self._latest_returns())

    def _write_evaluation(self, evaluation: Evaluation) -> None:
        config, (step, returns, lengths), now = self._config, evaluation, time.perf_counter()
        rows = enumerate(zip(returns.mean(1), returns.std(1), lengths.mean(1), strict=True))
        self._append("eval", [(index, step, *x) for index, x in rows])
        self._folder.tables.append("timing", [(step, round(now - self._began, 3))])
        self._folder.write_policies(self._scores.kept)
        self.summarise("running")
        if (lengths == config.eval_horizon).any():
            say(f"At step {step:,}, --eval_horizon cut an evaluation episode short.")
        if step < config.last_step and now - self._plotted > _SECONDS_BETWEEN_PLOTS:
            self._folder.plot(self._scores.steps, self._scores.returns, last=False)
            self._plotted = now

    def _append(self, table: str, rows: Iterable[Sequence[Any]]) -> None:
        """Takes rows that start with a member's index, and writes its seed and its point."""
        named = ((self._members[index], values) for index, *values in rows)
        self._folder.tables.append(table, [(x.seed, *row, *x.point.values()) for x, row in named])

    def _latest_returns(self) -> list[float]:
        latest = self._scores.returns[-1:]
        return np.where(np.isfinite(self._diverged_at), np.nan, latest).ravel().tolist()

    def _seconds_timed(self) -> float:
        now = time.perf_counter()
        return self._timed_seconds + (now - self._timed_since[1] if self._timed_since else 0)

    def _steps_per_second(self) -> float | None:
        steps = self._timed_steps * self._config.size
        return steps / self._seconds_timed() if steps else None


def _is_pictured(segment: Segment, config: Config) -> bool:
    """Whether a round is the run's last, or has reached number 1, 2, 4, 8 and so on."""
    steps = segment.start, segment.stop, config.last_step
    before, number, last = (step // (config.round_period or 1) for step in steps)
    return number == last or number.bit_length() > before.bit_length()
