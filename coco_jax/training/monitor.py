"""Turns each learned chunk into evaluations, rows of the run folder and progress."""

import math
import time
from collections import Counter, deque
from concurrent.futures import Future
from typing import Any

import numpy as np

from coco_jax.config import Config
from coco_jax.errors import RunError
from coco_jax.reporting.progress import Progress
from coco_jax.reporting.result import Result
from coco_jax.reporting.run_folder import RunFolder
from coco_jax.training.collector import Episode
from coco_jax.training.evaluation import Evaluation, Evaluator
from coco_jax.training.programs import Report
from coco_jax.training.schedule import Segment

_MAX_EVALUATIONS_WAITING = 2  # Past this the loop waits, so that snapshots cannot pile up.
_SECONDS_BETWEEN_PLOTS = 60


class Monitor:
    def __init__(
        self, config: Config, folder: RunFolder, evaluator: Evaluator, began: float
    ) -> None:
        self._config, self._folder, self._evaluator, self._began = config, folder, evaluator, began
        self._progress = Progress(config)
        self._evaluations: deque[Future[Evaluation]] = deque()
        self._metric_sums: Any = Counter()
        self._updates = 0
        self._step = 0
        self._returns: dict[int, float] = {}
        self._diverged: dict[int, int] = {}
        self._first_update: tuple[int, float] | None = None  # Its step and its time.
        self._plotted = -math.inf

    def before_learning(self, segment: Segment) -> None:
        if segment.updates and self._first_update is None:
            self._first_update = segment.start, time.perf_counter()

    def record(self, segment: Segment, episodes: list[Episode], report: Report) -> None:
        config, self._step = self._config, segment.stop
        last = segment.stop == config.last_step
        self._folder.append("episodes", episodes)
        self._note_diverged(np.asarray(report.finite))
        if report.view and _is_pictured(segment, config):
            self._folder.keep_view(segment.stop, report.view)
        self._updates += segment.updates
        for name, means in report.metrics.items():
            self._metric_sums[name] += np.asarray(means, np.float64) * segment.updates
        if self._updates and (last or segment.passes(config.log_every)):
            self._write_metrics()
        if len(self._diverged) == config.seeds:
            self._write_evaluations(keep_waiting=0)
            raise RunError(
                f"Every seed diverged (NaN or infinity) by step {segment.stop:,}. "
                "Try a lower --learning_rate, and check the task's rewards and observations."
            )
        if last or segment.passes(config.eval_every):
            self._evaluations.append(self._evaluator.submit(report.policy, segment.stop))
        self._write_evaluations(keep_waiting=_MAX_EVALUATIONS_WAITING)
        self._progress.show(segment.stop, self._steps_per_second(), self._returns)

    def finish(self) -> None:
        self._write_evaluations(keep_waiting=0)
        self._progress.show(self._step, self._steps_per_second(), self._returns)

    def close(self, status: str) -> Result:
        """Writes the summary and the curves as they stand, however the run ended."""
        self._progress.close()
        result = self._summarise(status)
        self._folder.plot(last=True)
        return result

    def _note_diverged(self, finite: np.ndarray) -> None:
        for seed in (self._config.seed_numbers[index] for index in np.flatnonzero(~finite)):
            if seed not in self._diverged:
                self._diverged[seed] = self._step
                self._progress.say(
                    f"Seed {seed} diverged (NaN or infinity) by step {self._step:,}."
                )

    def _write_metrics(self) -> None:
        means = [sums / self._updates for _, sums in sorted(self._metric_sums.items())]
        rows = zip(self._config.seed_numbers, np.array(means, np.float32).T, strict=True)
        self._folder.append("metrics", [(seed, self._step, *values) for seed, values in rows])
        self._metric_sums, self._updates = Counter(), 0

    def _write_evaluations(self, keep_waiting: int) -> None:
        waiting = self._evaluations
        while waiting and (len(waiting) > keep_waiting or waiting[0].done()):
            step, returns, lengths = waiting.popleft().result()
            rows = []
            for seed, its, length in zip(self._config.seed_numbers, returns, lengths, strict=True):
                lost = self._diverged.get(seed, math.inf) <= step
                scores = [math.nan] * 3 if lost else [its.mean(), its.std(), length.mean()]
                rows.append((seed, step, *scores))
                self._returns[seed] = float(scores[0])
            self._folder.append("eval", rows)
            if lengths.max() == self._config.eval_horizon:
                cut = f"--eval_horizon={self._config.eval_horizon}"
                self._progress.say(f"Evaluation at step {step:,} cut an episode off at {cut}.")
            now = time.perf_counter()
            self._folder.append("timing", [(step, round(now - self._began, 3))])
            self._summarise("running")
            if step < self._config.last_step and now - self._plotted > _SECONDS_BETWEEN_PLOTS:
                self._folder.plot(last=False)
                self._plotted = now

    def _steps_per_second(self) -> float | None:
        if self._first_update is None or self._step <= self._first_update[0]:
            return None
        step, when = self._first_update
        return (self._step - step) * self._config.seeds / (time.perf_counter() - when)

    def _summarise(self, status: str) -> Result:
        result = Result(
            folder=self._folder.path,
            status=status,
            steps=self._step,
            steps_per_second=self._steps_per_second(),
            wall_seconds=time.perf_counter() - self._began,
            final_returns=self._returns | dict.fromkeys(self._diverged, math.nan),
            diverged_seeds=dict(self._diverged),
        )
        self._folder.write_summary(result)
        return result


def _is_pictured(segment: Segment, config: Config) -> bool:
    """Whether a round is the run's last, or has reached number 1, 2, 4, 8 and so on."""
    before, number, last = (
        step // config.round_every for step in (segment.start, segment.stop, config.last_step)
    )
    return number == last or number.bit_length() > before.bit_length()
