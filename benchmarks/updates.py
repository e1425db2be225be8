"""Times updates alone, in turns short enough for a shared machine's drift to cancel.

It sets CoCo against SAC, and a full replay of a million rows against one of 100,000.
"""

import contextlib
import statistics
import time
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from coco_jax import cli, envs, preset
from coco_jax.training import backend
from coco_jax.training.learners import Learners, needed
from coco_jax.training.programs import Learner, Programs
from coco_jax.training.schedule import Segment

_CASES = (("sac", 1_000_000), ("coco", 1_000_000), ("coco", 100_000))
_TURNS = 15


def main(arguments: Sequence[str]) -> None:
    if arguments:
        print(__doc__, "It takes no flags.")
        return
    with contextlib.ExitStack() as stack:
        runs = [_prepare(stack, *case) for case in _CASES]
        turns = [[_seconds(*run) for run in runs] for _ in range(_TURNS)]
    cost, growth = (statistics.median(turn[1] / turn[other] for turn in turns) for other in (0, 2))
    print(f"CoCo takes {cost:.2f} times SAC's time.")
    print(f"With 1,000,000 rows it takes {growth:.2f} times its time with 100,000.")


def _prepare(stack: contextlib.ExitStack, algo: str, rows: int) -> tuple[Learners, Any]:
    config = preset(algo, buffer_size=rows, seeds=backend.cores())
    spec, devices = envs.find(config).spec, needed(backend.find_devices("auto"), config.seeds)
    learners = stack.enter_context(contextlib.closing(Learners(Programs(config, spec), devices)))
    learners.start()
    learners.change(_filled)
    return learners, spec.zeros(config.seeds, config.chunk, 1)


def _filled(learner: Learner) -> Learner:
    replay, ring = learner.state.replay, learner.state.replay.ring
    rows = jax.tree.map(
        lambda x: jax.random.normal(learner.key, x.shape) if x.dtype == jnp.float32 else x,
        ring.rows,
    )
    replay = replay._replace(ring=ring._replace(rows=rows, size=jnp.int32(ring.capacity)))
    return learner._replace(state=learner.state._replace(replay=replay))


def _seconds(learners: Learners, chunk: Any) -> float:
    steps, began = chunk.reward.shape[1], time.perf_counter()
    learners.learn(Segment(0, steps, random=False, updates=steps), chunk).result()
    return time.perf_counter() - began


if __name__ == "__main__":
    cli.run(main)
