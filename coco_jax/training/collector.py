"""Collects chunks of experience for all seeds."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from coco_jax.config import Config
from coco_jax.envs import Position, Task
from coco_jax.training import backend
from coco_jax.training.acting import compile_act
from coco_jax.training.schedule import Segment
from coco_jax.training.streams import Role, env_seeds, stream
from coco_jax.types import Transition, Tree

_LONGEST_REPLAY = 100_000  # Steps. A longer episode starts afresh when its run goes on.


class Episode(NamedTuple):
    member: int  # Its index.
    step: int  # The seed's steps when it ended.
    total_reward: float
    length: int


class Collector:
    def __init__(self, config: Config, task: Task, example_policy: Tree) -> None:
        self._config, self._spec = config, task.spec
        self._act = compile_act(config, task.spec, example_policy, config.envs_per_seed)
        numbers = [member.seed for member in config.members]
        seeds = env_seeds(numbers, Role.TRAINING_ENVS, config.envs_per_seed)
        self._seeds = seeds.ravel().tolist()
        self._envs = task.make(seeds.size, backend.cores())
        self._obs = self._envs.reset(self._seeds)
        self._returns = np.zeros(seeds.size)
        self._episodes, self._lengths = np.zeros((2, seeds.size), np.int64)
        self._actions: deque[np.ndarray] = deque()  # By tick, back to the oldest episode's start.

    def collect(self, policy: Tree, segment: Segment) -> tuple[Transition, list[Episode]]:
        """The segment's chunk, as [seed, tick, env], and the episodes that ended in it."""
        width = self._config.envs_per_seed
        noise = self._noise(segment)
        rows: Any = self._spec.zeros(*noise.shape[:2])
        episodes = []
        for tick, its_noise in enumerate(noise):
            action = its_noise if segment.random else self._act(policy, self._obs, its_noise)
            step = self._envs.step(action)
            values = self._obs, action, step.reward, step.next_obs, step.terminated, step.ended
            for column, value in zip(rows, values, strict=True):
                column[tick] = value
            self._obs = step.obs
            self._returns += step.reward
            self._lengths += 1
            for env in step.ended.nonzero()[0].tolist():
                episodes.append(self._close_episode(env, segment.start + (tick + 1) * width))
        self._actions.extend(rows.action)
        for _ in range(len(self._actions) - min(self._lengths.max(), _LONGEST_REPLAY)):
            self._actions.popleft()
        by_seed = (x.reshape(len(x), -1, width, *x.shape[2:]).swapaxes(0, 1) for x in rows)
        return Transition(*by_seed), episodes

    def state(self) -> dict[str, np.ndarray]:
        actions = np.reshape(self._actions, (-1, len(self._seeds), self._spec.action_size))
        progress = {"episodes": self._episodes, "lengths": self._lengths, "returns": self._returns}
        return progress | {"obs": self._obs, "actions": actions.astype(np.float32)}

    def restore(self, saved: dict[str, np.ndarray]) -> np.ndarray:
        """Replays the open episodes. Those that come out otherwise start afresh: [seed, env]."""
        actions, restarted = saved["actions"], saved["lengths"] > len(saved["actions"])
        while True:
            self._episodes = saved["episodes"] + restarted
            self._lengths = np.where(restarted, 0, saved["lengths"])
            self._returns = np.where(restarted, 0, saved["returns"])
            positions = [
                Position(int(episode), actions[len(actions) - length :, env])
                for env, (episode, length) in enumerate(
                    zip(self._episodes, self._lengths, strict=True)
                )
            ]
            self._obs = self._envs.reset(self._seeds, positions)
            same = np.isclose(self._obs, saved["obs"], rtol=0, atol=0, equal_nan=True).all(axis=1)
            if (same | restarted).all():
                self._actions = deque(actions)
                return restarted.reshape(self._config.size, -1)
            restarted = restarted | ~same

    def close(self) -> None:
        self._envs.close()

    def _noise(self, segment: Segment) -> np.ndarray:
        """Uniform actions or the policy's normal noise, as [tick, seed * env, action]."""
        width = self._config.envs_per_seed
        shape = ((segment.stop - segment.start) // width, width, self._spec.action_size)
        draws = []
        for seed in self._config.seed_numbers:
            rng = np.random.default_rng(stream(seed, Role.ACTING, segment.start))
            draws.append(rng.uniform(-1, 1, shape) if segment.random else rng.normal(size=shape))
        points = self._config.size // self._config.seeds  # A seed draws alike at each.
        return np.concatenate(draws * points, axis=1, dtype=np.float32)

    def _close_episode(self, env: int, step: int) -> Episode:
        member = env // self._config.envs_per_seed
        episode = Episode(member, step, float(self._returns[env]), int(self._lengths[env]))
        self._returns[env] = self._lengths[env] = 0
        self._episodes[env] += 1
        return episode
