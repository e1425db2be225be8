"""The one loop: while the device learns from a chunk, the host collects the next."""

from collections import deque
from concurrent.futures import Future
from typing import Any

import numpy as np

from coco_jax import trees
from coco_jax.training import backend
from coco_jax.training.checkpoints import Checkpoints
from coco_jax.training.collector import Collector, Episode
from coco_jax.training.learners import Learners
from coco_jax.training.monitor import Monitor
from coco_jax.training.programs import Report
from coco_jax.training.schedule import Schedule, Segment
from coco_jax.training.stopping import Stop
from coco_jax.types import Tree


class Loop:
    def __init__(
        self,
        schedule: Schedule,
        policy: Tree,
        collector: Collector,
        learners: Learners,
        monitor: Monitor,
    ) -> None:
        self._schedule, self._collector = schedule, collector
        self._learners, self._monitor = learners, monitor
        self._step = 0
        self._learning: deque[tuple[Segment, list[Episode], Future[Report]]] = deque()
        self._policies = deque([policy] * (schedule.lag + 1), schedule.lag + 1)  # The newest.

    def run(self, checkpoints: Checkpoints, stop: Stop) -> None:
        """Trains to the last step, or until asked to stop. Either way it saves."""
        for segment in self._schedule.after(self._step):
            if stop.requested:
                break
            # The acting policy trails by `lag` chunks, however many have been learned by now.
            policy = self._policies[len(self._learning)]
            chunk, episodes = self._collector.collect(policy, segment)
            self._monitor.before_learning(segment)
            self._learning.append((segment, episodes, self._learners.learn(segment, chunk)))
            self._wait_until(chunks_left=self._schedule.lag)
            if checkpoints.due(segment):
                self._save(checkpoints)
        self._save(checkpoints)
        if not stop.requested:
            self._monitor.finish(self._policies[-1])
        checkpoints.wait()
        stop.obey()

    def restore(self, step: int, saved: dict[str, np.ndarray]) -> np.ndarray:
        """Goes on from a checkpoint. Returns the environments, [seed, env], that start afresh."""
        self._step = step
        policies = trees.like(list(self._policies), trees.under("policies", saved))
        self._policies.extend(backend.on_host(policies))
        self._monitor.restore(step, trees.under("monitor", saved), self._policies[-1])
        restarted = self._collector.restore(trees.under("collector", saved))
        if restarted.any():
            self._learners.cut_episodes(restarted)
        return restarted

    def _wait_until(self, chunks_left: int) -> None:
        while len(self._learning) > chunks_left:
            segment, episodes, future = self._learning.popleft()
            report = future.result()
            self._monitor.record(segment, episodes, report)
            self._policies.append(report.policy)
            self._step = segment.stop

    def _save(self, checkpoints: Checkpoints) -> None:
        self._wait_until(chunks_left=0)
        host: dict[str, Any] = {
            "collector": self._collector.state(),
            "monitor": self._monitor.state(),
        }
        checkpoints.save(self._step, host | {"policies": list(self._policies)})
