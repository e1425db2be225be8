"""Any Gymnasium environment, vectorised by Gymnasium, in subprocesses where that is faster."""

import contextlib
import functools
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cloudpickle
import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from coco_jax.envs.base import Position, Step
from coco_jax.envs.spaces import Actions, Observations, spec_of
from coco_jax.envs.subprocesses import Factory, Subprocesses
from coco_jax.errors import RunError, UsageError, describe

_SUBPROCESS_SECONDS = 150e-6  # What a subprocess adds to each step.
_MOST_SUBPROCESSES = 128  # Unless the user asks for them.


class GymTask:
    """Implements `Task`. It tries one environment first, to learn its spaces and its speed."""

    cheap_copies = False

    def __init__(self, name: str, factory: Factory, subprocesses: bool | None) -> None:
        self.name, self._factory, self._subprocesses = name, factory, subprocesses
        env = factory()
        if not isinstance(env, gymnasium.Env):
            raise UsageError(f"{name} must make one gymnasium.Env, not {type(env).__name__}.")
        with env:
            self.actions = Actions.of(name, env.action_space)
            self.observations = Observations.of(name, env.observation_space)
            limit = env.spec.max_episode_steps if env.spec else None
            self.spec = spec_of(self.observations, self.actions, limit)
            if subprocesses is None:
                self._step_seconds = self._time_a_step(env)
        try:
            cloudpickle.dumps(factory)
        except Exception:
            if subprocesses:
                raise
            self._subprocesses = False  # It cannot be sent to another process.

    def make(self, count: int, threads: int) -> "GymEnvs":
        subprocesses = self._subprocesses
        if subprocesses is None:
            saved = self._step_seconds * (1 - 1 / min(count, threads))
            subprocesses = saved > _SUBPROCESS_SECONDS and count <= _MOST_SUBPROCESSES
        factories = [functools.partial(_Guarded, self._factory)] * count
        with _reporting_failures(self.name):
            if subprocesses:
                return GymEnvs(self, Subprocesses(factories))
            vector = SyncVectorEnv(factories, copy=False, autoreset_mode=AutoresetMode.DISABLED)
            return GymEnvs(self, vector)

    def _time_a_step(self, env: gymnasium.Env[Any, Any]) -> float:
        action = self.actions.to_task(np.zeros((1, self.actions.size)))[0]
        env.reset(seed=0)
        seconds: list[float] = []
        while len(seconds) < 9 and sum(seconds) < 0.5:
            began = time.perf_counter()
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
            seconds.append(time.perf_counter() - began)
        return statistics.median(seconds)


class GymEnvs:
    """Implements `Envs`."""

    def __init__(self, task: GymTask, vector: Any) -> None:
        self._task, self._vector = task, vector

    def reset(self, seeds: Sequence[int], positions: Sequence[Position] = ()) -> np.ndarray:
        with _reporting_failures(self._task.name):
            if positions:
                to_task = self._task.actions.to_task
                self._vector.set_attr(
                    "replay", [(x.episode, to_task(x.actions)) for x in positions]
                )
            return self._task.observations.flatten(self._vector.reset(seed=list(seeds))[0])

    def step(self, actions: np.ndarray, needed: np.ndarray | None = None) -> Step:
        task = self._task
        with _reporting_failures(task.name):
            raw, reward, terminated, truncated, _ = self._vector.step(task.actions.to_task(actions))
            obs = next_obs = task.observations.flatten(raw)
            ended = terminated | truncated
            if ended.any():
                first, _ = self._vector.reset(options={"reset_mask": ended})
                obs = np.where(ended[:, None], task.observations.flatten(first), next_obs)
        return Step(next_obs, reward, terminated, ended, obs)

    def picture(self) -> np.ndarray:
        with _reporting_failures(self._task.name):
            return self._vector.render()[0]

    def close(self) -> None:
        self._vector.close()


@contextlib.contextmanager
def _reporting_failures(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = error if isinstance(error, RunError) else describe(error)
        raise RunError(f"The environment {name} failed: {cause}") from error


class _Guarded(gymnasium.Env[Any, Any]):
    """The user's environment, with plain results and errors that can cross to another process.

    Each episode has a seed of its own, so that it can be replayed without those before it.
    """

    replay: tuple[int, Any] = (0, ())  # The episode and the actions for the next seeded reset.

    def __init__(self, factory: Factory) -> None:
        self._env = factory()
        self._seed = self._episode = 0
        self.action_space = self._env.action_space
        self.observation_space = self._env.observation_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        actions: Any
        if seed is None:
            self._episode, actions = self._episode + 1, ()
        else:
            self._seed, (self._episode, actions), self.replay = seed, self.replay, _Guarded.replay
        (word,) = np.random.SeedSequence([self._seed, self._episode]).generate_state(1)
        obs, _ = self._call(self._env.reset, seed=int(word >> 1))
        for action in actions:
            obs, _, terminated, truncated, _ = self.step(action)
            if terminated or truncated:  # The replay has gone another way.
                return self.reset()
        return obs, {}

    def step(self, action: Any) -> Any:
        obs, reward, terminated, truncated, _ = self._call(self._env.step, action)
        return obs, float(np.asarray(reward).item()), bool(terminated), bool(truncated), {}

    def render(self) -> Any:
        return self._call(self._env.render)

    def close(self) -> None:
        self._env.close()

    @staticmethod
    def _call(method: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        try:
            return method(*arguments, **keywords)
        except (Exception, SystemExit) as error:
            raise RunError(describe(error)) from error
