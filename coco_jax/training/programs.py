"""What one seed computes on the device, as pure functions that are ready for jit and vmap."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from coco_jax import agents
from coco_jax.config import Config, points
from coco_jax.types import Array, Key, Metrics, Spec, Transition, Tree


class Learner(NamedTuple):
    """All that one seed keeps on the device."""

    numbers: dict[str, Array]  # The traced settings.
    key: Key
    state: Tree  # The agent's.


class Report(NamedTuple):
    """What the host gets back from a program."""

    policy: Tree
    metrics: Metrics
    finite: Array
    view: dict[str, Array] | None = None  # From the round that followed, if one did.


@dataclasses.dataclass(frozen=True)
class Programs:
    config: Config
    spec: Spec

    @functools.cached_property
    def shapes(self) -> tuple[Learner, Report]:
        numbers = jax.tree.map(np.float32, self.config.numbers(points(self.config.grid)[0]))
        return jax.eval_shape(self.init, numbers, np.zeros(2, np.uint32))

    def init(self, numbers: dict[str, Array], key: Key) -> tuple[Learner, Report]:
        key, init_key = jax.random.split(key)
        agent = self._agent(numbers)
        state = agent.init(init_key)
        return Learner(numbers, key, state), _report(agent.policy(state), {})

    def learn(self, learner: Learner, chunk: Transition, updates: int) -> tuple[Learner, Report]:
        key, learn_key = jax.random.split(learner.key)
        agent = self._agent(learner.numbers)
        state, metrics = agent.learn(learner.state, chunk, learn_key, updates)
        return Learner(learner.numbers, key, state), _report(agent.policy(state), metrics)

    def round(self, learner: Learner) -> tuple[Learner, dict[str, Array]]:
        key = jax.random.split(learner.key, 3)[2]  # `learn` takes the first two, rounds or not.
        state, view = self._agent(learner.numbers).round(learner.state, key)
        return learner._replace(state=state), view

    def cut_episodes(self, learner: Learner, cut: Array) -> Learner:
        return learner._replace(state=self._agent(learner.numbers).cut_episodes(learner.state, cut))

    def _agent(self, numbers: dict[str, Array]) -> agents.Agent:
        return agents.build(dataclasses.replace(self.config, **numbers), self.spec)  # type: ignore[arg-type]


def _report(policy: Tree, metrics: Metrics) -> Report:
    finite = jnp.stack([jnp.isfinite(x).all() for x in jax.tree.leaves((policy, metrics))]).all()
    return Report(policy, metrics, finite)
