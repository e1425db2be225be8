"""Evaluates snapshots of the policies, on environments of their own."""

import itertools
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from coco_jax.config import Config
from coco_jax.envs import Task
from coco_jax.training import backend
from coco_jax.training.acting import compile_act
from coco_jax.training.streams import Role, env_seeds
from coco_jax.types import Tree


class Evaluation(NamedTuple):
    step: int
    returns: np.ndarray  # [seed, episode]
    lengths: np.ndarray


class Evaluator:
    """Plays a fixed set of episodes, each to its end, all at once or in turn."""

    def __init__(self, config: Config, task: Task, seeds: list[int], example_policy: Tree) -> None:
        self._config, self._spec, self._seeds = config, task.spec, seeds
        self._width = config.eval_episodes if task.cheap_copies else 1
        self._act = compile_act(config, task.spec, example_policy, self._width)
        self._envs = task.make(len(seeds) * self._width, backend.cores())
        self._thread = ThreadPoolExecutor(1)
        self._closed = threading.Event()

    def submit(
        self, policy: Tree, step: int, role: Role = Role.EVALUATION_ENVS
    ) -> Future[Evaluation]:
        return self._thread.submit(self._evaluate, policy, step, role)

    def close(self) -> None:
        self._closed.set()
        self._thread.shutdown(cancel_futures=True)
        self._envs.close()

    def _evaluate(self, policy: Tree, step: int, role: Role) -> Evaluation:
        config = self._config
        seeds = env_seeds(self._seeds, role, config.eval_episodes, step)
        waves = np.split(seeds, config.eval_episodes // self._width, axis=1)
        returns, lengths = np.concatenate([self._play(policy, wave) for wave in waves], axis=2)
        return Evaluation(step, returns, lengths)

    def _play(self, policy: Tree, seeds: np.ndarray) -> np.ndarray:
        """The return and the length of one episode from each of `seeds`."""
        obs = self._envs.reset(seeds.ravel().tolist())
        noise = noises(self._config, self._spec.action_size, seeds)
        returns, lengths = totals = np.zeros((2, seeds.size))
        running = np.ones(seeds.size, bool)
        for _ in range(self._spec.max_episode_steps or self._config.eval_horizon):
            if self._closed.is_set():
                raise CancelledError
            result = self._envs.step(self._act(policy, obs, next(noise)), running)
            returns += np.where(running, result.reward, 0)
            lengths += running
            running &= ~result.ended
            obs = result.obs
            if not running.any():
                break
        return totals.reshape(2, *seeds.shape)


def noises(config: Config, size: int, seeds: np.ndarray) -> Iterator[np.ndarray]:
    """The policies' noise at each step of episodes from `seeds`, each from its own seed."""
    if config.eval_actions == "mean":
        yield from itertools.repeat(np.zeros((seeds.size, size), np.float32))
    rngs = [np.random.default_rng([seed, Role.ACTING]) for seed in seeds.ravel().tolist()]
    while True:
        yield from np.stack([rng.standard_normal((256, size), np.float32) for rng in rngs], axis=1)
