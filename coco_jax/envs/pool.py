"""envpool's tasks. envpool is imported on first use, because that takes seconds."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from coco_jax.envs.base import Step
from coco_jax.envs.spaces import Actions, Observations
from coco_jax.errors import unknown
from coco_jax.types import Spec

# envpool warns of this whenever it describes a space. The spaces are only read here.
_HARMLESS = ".*precision lowered by casting"


class PoolTask:
    """Implements `Task`."""

    def __init__(self, env: str) -> None:
        import envpool

        if env not in envpool.list_all_envs():
            raise unknown("environment", env, envpool.list_all_envs())
        self.env = env
        described = envpool.make_spec(env)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", _HARMLESS)
            self.actions = Actions(env, described.gymnasium_action_space)
            self.observations = Observations(env, described.gymnasium_observation_space)
        limit = described.config.max_episode_steps
        self.spec = Spec(self.observations.size, self.actions.size, limit)

    def make(self, count: int, threads: int) -> "PoolEnvs":
        return PoolEnvs(self, min(count, threads))


class PoolEnvs:
    """Implements `Envs`."""

    def __init__(self, task: PoolTask, threads: int) -> None:
        self._task, self._threads = task, threads
        self._pool: Any = None

    def reset(self, seeds: Sequence[int]) -> np.ndarray:
        import envpool

        # A pool takes its seeds only when it is built.
        self._pool = envpool.make_gymnasium(
            self._task.env, num_envs=len(seeds), num_threads=self._threads, seed=list(seeds)
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", _HARMLESS)
            obs, _ = self._pool.reset()
        return self._task.observations.flatten(obs)

    def step(self, actions: np.ndarray, needed: np.ndarray | None = None) -> Step:
        if needed is None or needed.all():
            return self._step(actions, self._pool.all_env_ids)
        some = self._step(actions[needed], np.flatnonzero(needed))
        step = Step(*(np.zeros((len(needed), *x.shape[1:]), x.dtype) for x in some))
        for whole, part in zip(step, some, strict=True):
            whole[needed] = part
        return step

    def _step(self, actions: np.ndarray, ids: np.ndarray) -> Step:
        flatten = self._task.observations.flatten
        raw, reward, terminated, truncated, _ = self._pool.step(
            self._task.actions.to_task(actions), ids
        )
        obs = next_obs = flatten(raw)
        ended = terminated | truncated
        if ended.any():
            # Left alone, envpool would spend the next step on the reset: not a transition.
            first, info = self._pool.reset(ids[ended])
            obs = next_obs.copy()
            obs[np.searchsorted(ids, info["env_id"])] = flatten(first)
        return Step(next_obs, reward, terminated, ended, obs)

    def close(self) -> None:
        self._pool = None
