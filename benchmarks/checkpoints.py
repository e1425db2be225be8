"""Times a run's default checkpoints, and looks for creep over a long run."""

import dataclasses
import statistics
import time
from collections.abc import Sequence
from typing import Any, NamedTuple
from unittest import mock

import psutil

from benchmarks import measure
from coco_jax import Config, cli, preset
from coco_jax.training.checkpoints import Checkpoints

_TIMED_SECONDS = 135  # Long enough for a checkpoint by the clock, and the last one.


class Save(NamedTuple):
    seconds: float  # From the first copy until all is on disk. Training goes on for most of it.
    resident_bytes: int


def main(arguments: Sequence[str]) -> None:
    if arguments:
        print(__doc__, "It takes no flags.")
        return
    _cost()
    _creep()


def _cost() -> None:
    trial = preset("coco", seeds=10, random_steps=1_000, steps=1_500, eval_episodes=1)
    steps = round(measure.in_own_process(_watched, trial)[0] / trial.seeds * _TIMED_SECONDS)
    config = dataclasses.replace(trial, steps=trial.random_steps + steps)
    rate, saves = measure.in_own_process(_watched, config)
    seconds, saving = steps * config.seeds / rate, sum(save.seconds for save in saves)
    print(
        f"In {seconds:.0f} s of training, {len(saves)} saves were under way for {saving:.1f} s. "
        f"That bounds their cost at {saving / seconds:.1%}."
    )


def _creep() -> None:
    """Few updates make a long run quick. The replay is full after half of it."""
    sizes = {"steps": 60_000, "buffer_size": 30_000, "checkpoint_every": 2_000}
    config = preset("coco", seeds=10, updates_per_step=0.002, eval_episodes=1, **sizes)
    _, saves = measure.in_own_process(_watched, config)
    tenth = len(saves) // 10
    print("\n| Tenth of the run | A save, median seconds | Memory, median MB |\n|---|---|---|")
    for index in (0, 1, 4, 9):
        seconds, memory = zip(*saves[index * tenth :][:tenth], strict=True)
        cells = f"{statistics.median(seconds):.2f} | {statistics.median(memory) / 1e6:,.0f}"
        print(f"| {index + 1} | {cells} |")


def _watched(config: Config) -> tuple[float, list[Save]]:
    saves, write = [], Checkpoints._write

    def watch(self: Checkpoints, *arguments: Any) -> None:
        write(self, *arguments)
        saves.append(Save(time.monotonic() - self._time, psutil.Process().memory_info().rss))

    with mock.patch.object(Checkpoints, "_write", watch):
        return measure.steps_per_second(config), saves


if __name__ == "__main__":
    cli.run(main)
