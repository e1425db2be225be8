"""SBX and Stable-Baselines3 on our task and settings, one seed per process."""

import importlib
import multiprocessing
import os
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

from coco_jax import Config, envs
from coco_jax.training import backend

MODULES = {"sbx": "sbx", "sb3": "stable_baselines3"}
_WARM_UP = 200  # Steps with updates that go untimed, so that compilation is excluded.
_MOST_SECONDS = 15  # Their rate is steady: they neither evaluate nor save.


def counterpart(peer: str, config: Config) -> str | None:
    """The peer's algorithm that does the work of `config`, less any weighting or novelty."""
    if config.updates_per_step != 1 or config.env_kwargs or not isinstance(config.env, str):
        return None
    if config.discrete:
        return "a2c" if peer == "sb3" and not config.replay_updates else None
    if config.on_policy:
        return "ppo" if config.update == "ppo" and not config.novelty else None
    if config.policy == "deterministic":
        return "td3" if config.critics > 1 else "ddpg"
    return "sac"


def steps_per_second(
    peer: str, config: Config, processes: int, every: int, pinned: bool, seconds: float
) -> float:
    """The sum over `processes` seeds. Off-policy ones make `every` updates at a time."""
    context = multiprocessing.get_context("spawn")
    cores = np.array_split(sorted(os.sched_getaffinity(0)), processes if pinned else 1)
    with context.Manager() as manager, ProcessPoolExecutor(processes, context) as pool:
        together = manager.Barrier(processes, timeout=900)
        runs = [
            pool.submit(
                _train,
                peer,
                config,
                seed,
                every,
                cores[seed % len(cores)].tolist(),
                together,
                seconds,
            )
            for seed in range(processes)
        ]
        return sum(run.result() for run in runs)


def _train(
    peer: str,
    config: Config,
    seed: int,
    every: int,
    cores: list[int],
    together: Any,
    seconds: float,
) -> float:
    os.sched_setaffinity(0, cores)
    os.environ["OMP_NUM_THREADS"] = str(len(cores))
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The processes share one card.
    warnings.simplefilter("ignore")  # Gymnasium suggests a newer version of each task.
    algo = str(counterpart(peer, config))
    make = getattr(importlib.import_module(MODULES[peer]), algo.upper())
    shared = {"learning_rate": config.learning_rate, "gamma": config.gamma, "seed": seed}
    model = make(**shared | _arguments(algo, config, every))
    model.learn(config.random_steps + max(_WARM_UP, config.chunk))
    together.wait()
    step, began = model.num_timesteps, time.perf_counter()
    while time.perf_counter() - began < min(seconds, _MOST_SECONDS):
        model.learn(max(_WARM_UP // config.chunk, 1) * config.chunk, reset_num_timesteps=False)
    model.predict(model.observation_space.sample())  # Waits for the last update.
    return (model.num_timesteps - step) / (time.perf_counter() - began)


def _arguments(algo: str, config: Config, every: int) -> dict[str, Any]:
    if algo == "a2c":
        frames = envs.find(config).spec.frames
        its = {"policy": "CnnPolicy" if frames else "MlpPolicy", "env": _envpool_for_sb3(config)}
        return its | {
            "n_steps": config.chunk_ticks,
            "ent_coef": config.entropy_cost,
            "vf_coef": config.value_cost,
        }
    plain = {
        "policy": "MlpPolicy",
        "env": config.env_name,
        "policy_kwargs": {"net_arch": list(config.hidden)},
    }
    if algo == "ppo":
        return plain | {
            "n_steps": config.chunk,
            "batch_size": config.chunk,
            "n_epochs": config.actor_steps,
        }
    return plain | {
        "buffer_size": config.buffer_size,
        "learning_starts": config.random_steps,
        "batch_size": config.batch_size,
        "tau": config.polyak,
        "train_freq": every,
        "gradient_steps": every,
    }


def _envpool_for_sb3(config: Config) -> Any:
    """The very environments that we use, which are faster than its own."""
    from gymnasium import spaces
    from stable_baselines3.common.vec_env import VecEnv

    task, count = envs.find(config), config.envs_per_seed
    pool, spec = task.make(count, backend.cores()), task.spec
    shape, choices = (count, *(spec.frames or (spec.obs_size,))), np.eye(spec.action_size)

    class Pool(VecEnv):
        def reset(self) -> Any:
            return pool.reset(range(count)).reshape(shape)

        def step_async(self, actions: np.ndarray) -> None:
            self._step = pool.step(choices[actions])

        def step_wait(self) -> Any:
            step = self._step
            return step.obs.reshape(shape), step.reward, step.ended, [{} for _ in range(count)]

        def get_attr(self, *_: Any, **__: Any) -> list[Any]:
            return [None] * count

        set_attr = env_method = env_is_wrapped = close = get_attr  # type: ignore[assignment, unused-ignore]

    box = spaces.Box(0, 255, shape[1:], spec.zeros().obs.dtype)
    return Pool(count, box, spaces.Discrete(spec.action_size))
