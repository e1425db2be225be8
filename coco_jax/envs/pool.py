"""envpool's tasks."""

import warnings
from collections.abc import Sequence
from typing import Any

import envpool
import numpy as np

from coco_jax.envs.base import Position, Step
from coco_jax.envs.spaces import Actions, Observations, spec_of
from coco_jax.errors import UsageError, unknown

# envpool warns of this whenever it describes a space. The spaces are only read here.
_HARMLESS = ".*precision lowered by casting"
_PICTURES = {"render_mode": "rgb_array", "render_width": 480, "render_height": 368}
_ATARI_PICTURES = {"render_width": 320, "render_height": 420}
_OURS_TO_SET = ("num_envs", "num_threads", "batch_size", "seed", "env_seed", "max_num_players")
# envpool gives these tasks the observations of all their family. dm_control gives them these.
_QUADRUPED = ("egocentric_state", "torso_velocity", "torso_upright", "imu", "force_torque")
_OBSERVED = {"QuadrupedWalk-v1": _QUADRUPED, "QuadrupedRun-v1": _QUADRUPED}


def ids() -> list[str]:
    return envpool.list_all_envs()


class PoolTask:
    """Implements `Task`."""

    cheap_copies = True

    def __init__(self, env: str, keywords: dict[str, Any], pictures: bool) -> None:
        offered = [
            name for name in envpool.make_spec(env).config._fields if name not in _OURS_TO_SET
        ]
        for name in keywords.keys() - offered:
            hint = f"For Gymnasium's version of the task, pass --env=gymnasium:{env}."
            raise UsageError(f"{unknown(f'argument of {env} in envpool:', name, offered)}\n{hint}")
        described = envpool.make_spec(env, **keywords)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", _HARMLESS)
            self.actions = Actions.of(env, described.gymnasium_action_space)
            space = described.gymnasium_observation_space
        observed = {key: space[key] for key in _OBSERVED[env]} if env in _OBSERVED else space
        atari = "noop_max" in offered and described.config.gray_scale
        if atari and described.config.episodic_life:
            raise UsageError("episodic_life is not supported: a lost life would start a new game.")
        self.observations = (
            Observations.of_frames(space.shape) if atari else Observations.of(env, observed)
        )
        shown = _PICTURES | (_ATARI_PICTURES if atari else {})
        self.env, self.keywords = env, keywords | (shown if pictures else {})
        limit = described.config.max_episode_steps
        self.spec = spec_of(self.observations, self.actions, limit)

    def make(self, count: int, threads: int) -> "PoolEnvs":
        return PoolEnvs(self, min(count, threads))


class PoolEnvs:
    """Implements `Envs`."""

    def __init__(self, task: PoolTask, threads: int) -> None:
        self._task, self._threads = task, threads
        self._pool: Any = None

    def reset(self, seeds: Sequence[int], positions: Sequence[Position] = ()) -> np.ndarray:
        # A pool takes its seeds only when it is built.
        ours = {"num_envs": len(seeds), "num_threads": self._threads, "seed": list(seeds)}
        self._pool = envpool.make_gymnasium(self._task.env, **self._task.keywords, **ours)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", _HARMLESS)
            obs, _ = self._pool.reset()
        obs = self._task.observations.flatten(obs)
        return self._replay(obs, positions) if positions else obs

    def _replay(self, obs: np.ndarray, positions: Sequence[Position]) -> np.ndarray:
        """envpool cannot save a state. But most tasks draw random numbers only when they reset."""
        episodes, lengths = np.transpose([(x.episode, len(x.actions)) for x in positions])
        for episode in range(episodes.max()):
            first, info = self._pool.reset(np.flatnonzero(episodes > episode))
            obs[info["env_id"]] = self._task.observations.flatten(first)
        for tick in range(lengths.max()):
            ids = np.flatnonzero(lengths > tick)
            obs[ids] = self._step(
                np.array([positions[i].actions[tick] for i in ids.tolist()]), ids
            ).obs
        return obs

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

    def picture(self) -> np.ndarray:
        return self._pool.render()[0]

    def close(self) -> None:
        self._pool = None
