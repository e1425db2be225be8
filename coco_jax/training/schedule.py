"""How a run's steps divide into chunks. It does not depend on evaluation, logging or timing."""

import itertools
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from coco_jax.config import Config


class Segment(NamedTuple):
    """One chunk: each seed's steps from `start` up to `stop`, and the updates that follow."""

    start: int
    stop: int
    random: bool
    updates: int
    ends_round: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        """Its steps and updates. Segments of one shape share a compiled program."""
        return self.stop - self.start, self.updates

    def passes(self, period: int) -> bool:
        """Whether it reaches a multiple of `period`."""
        return self.stop // period > self.start // period


class Schedule:
    def __init__(self, config: Config) -> None:
        self._on_policy, self._period = config.on_policy, config.round_period
        self._first_update = config.ticks(_steps_before_updates(config)) * config.envs_per_seed
        self._first_chosen = config.ticks(config.random_steps) * config.envs_per_seed
        self._rate = Fraction(config.updates_per_step).limit_denominator(1_000)
        self.lag = int(config.chunk > 1 and not config.on_policy)  # The acting policy's, in chunks.
        turns = (0, self._first_update, self._first_chosen, config.last_step)
        edges = sorted({min(edge, config.last_step) for edge in turns})
        length = config.chunk_steps
        self._phases = [range(start, stop, length) for start, stop in itertools.pairwise(edges)]

    def after(self, step: int) -> Iterator[Segment]:
        """The segments from `step` on. One that a shorter run ended within is begun there."""
        for phase in self._phases:
            if step < phase.stop:
                for start in phase[max(step - phase.start, 0) // phase.step :]:
                    yield self._segment(phase, start, step)

    def shapes(self) -> set[tuple[int, int]]:
        """The shapes of all segments. Within a phase they repeat, but for the last."""
        return {
            self._segment(phase, start).shape
            for phase in self._phases
            for start in (*phase[: self._rate.denominator], phase[-1])
        }

    def _segment(self, phase: range, start: int, done: int = 0) -> Segment:
        start, stop = max(start, done), min(start + phase.step, phase.stop)
        updates = self._updates_by(stop) - self._updates_by(start)
        segment = Segment(start, stop, random=start < self._first_chosen, updates=updates)
        if self._on_policy:  # One update, and its round, for each chunk that is whole.
            whole = updates == phase.step
            return segment._replace(updates=int(whole), ends_round=whole and bool(self._period))
        if self._period and stop >= self._first_update:
            return segment._replace(ends_round=segment.passes(self._period))
        return segment

    def _updates_by(self, step: int) -> int:
        return math.floor(max(step - self._first_update, 0) * self._rate)


def _steps_before_updates(config: Config) -> int:
    steps = config.random_steps if config.update_after is None else config.update_after
    if config.novelty and not config.on_policy:  # The bonus in the targets needs a round first.
        return max(-(-steps // config.round_every), 1) * config.round_every
    return steps
