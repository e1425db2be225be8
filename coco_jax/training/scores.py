"""The run's evaluations: those under way, every result, and each seed's last and best policy."""

from collections import deque
from collections.abc import Iterator
from concurrent import futures
from typing import Any

import jax
import numpy as np

from coco_jax import trees
from coco_jax.training import backend
from coco_jax.training.evaluation import Evaluation, Evaluator
from coco_jax.training.stopping import Stop
from coco_jax.types import Tree


class Scores:
    def __init__(self, seeds: int, evaluator: Evaluator, stop: Stop) -> None:
        self._evaluator, self._stop = evaluator, stop
        self._waiting: deque[tuple[int, Tree, futures.Future[Evaluation]]] = deque()
        self.steps = np.zeros(0, np.int64)
        self.returns = np.zeros((0, seeds))  # [evaluation, seed]
        self.kept: dict[str, np.ndarray] = {}  # Named under "last" and "best", with a seed axis.

    def submit(self, step: int, policy: Tree) -> None:
        """Evaluates `policy` in the background, unless that step has been submitted."""
        if step not in (*self.steps[-1:], *(waiting[0] for waiting in self._waiting)):
            self._waiting.append((step, policy, self._evaluator.submit(policy, step)))

    def gather(self, keep_waiting: int, diverged_at: np.ndarray) -> Iterator[Evaluation]:
        """Finished evaluations, in order. Waits while more than `keep_waiting` are under way."""
        while self._waiting:
            step, policy, future = self._waiting[0]
            if not future.done():
                if len(self._waiting) <= keep_waiting or self._stop.requested:
                    return
                futures.wait([future], timeout=0.1)
                continue
            self._waiting.popleft()
            lost = (diverged_at <= step)[:, None]
            evaluation = Evaluation(step, *(np.where(lost, np.nan, x) for x in future.result()[1:]))
            self._keep(step, evaluation.returns.mean(axis=1), policy)
            yield evaluation

    def state(self) -> dict[str, Any]:
        waiting = {str(step): policy for step, policy, _ in self._waiting}
        return {"steps": self.steps, "returns": self.returns, "kept": self.kept, "waiting": waiting}

    def restore(self, saved: dict[str, np.ndarray], example_policy: Tree) -> None:
        self.steps, self.returns = saved["steps"], saved["returns"]
        self.kept, waiting = trees.under("kept", saved), trees.under("waiting", saved)
        for step in sorted({int(name.split(".")[0]) for name in waiting}):
            policy = trees.like(example_policy, trees.under(str(step), waiting))
            self.submit(step, backend.on_host(policy))

    def _keep(self, step: int, returns: np.ndarray, policy: Tree) -> None:
        self.steps, self.returns = np.append(self.steps, step), np.vstack([self.returns, returns])
        facts = {"step": np.full(len(returns), step), "return": returns}
        last = trees.named(facts | {"policy": jax.device_get(policy)})
        best = trees.under("best", self.kept) or last
        better = (returns > best["return"]) | np.isnan(best["return"])
        best = {name: np.where(better, x.T, best[name].T).T for name, x in last.items()}
        self.kept = trees.named({"last": last, "best": best})
