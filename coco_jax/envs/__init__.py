"""Environments behind one small protocol: clean transitions, and actions in [-1, 1].

envpool and Gymnasium are imported on first use, because that takes seconds.
"""

import dataclasses
import functools
from typing import Any

from coco_jax import parts
from coco_jax.config import Config
from coco_jax.envs.base import Envs, Position, Step, Task
from coco_jax.errors import UsageError, describe, unknown

__all__ = ["Envs", "Position", "Step", "Task", "find", "look_up"]


def find(config: Config, pictures: bool = False) -> Task:
    """The task that `config.env` names, or a `UsageError` that says why it cannot be learned."""
    task = look_up(config, pictures)
    if task.spec.discrete and not config.discrete:
        raise UsageError(
            f"{config.env_name} has discrete actions, and {config.algo} needs continuous ones. "
            "Try --algo=a2c, a2c_sil or a2c_coco, or a task such as Pendulum-v1."
        )
    if config.discrete and not task.spec.discrete:
        raise UsageError(
            f"{config.env_name} has continuous actions, and {config.algo} needs discrete ones. "
            "Try --algo=coco, or a task such as CartPole-v1 or Pong-v5."
        )
    return task


def look_up(config: Config, pictures: bool = False) -> Task:
    """The task that `config.env` names, whichever agent is to learn it.

    A bare id is envpool's if it has it, and else Gymnasium's. `module:Id` is always Gymnasium's,
    and `module:function` makes a Gymnasium environment.
    """
    try:
        return _find(config, pictures)
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"Cannot start {config.env_name}: {describe(error)}") from error


def _find(config: Config, pictures: bool) -> Task:
    import gymnasium

    from coco_jax.envs.gym import GymTask

    env = config.env
    keywords: Any = (config.env_kwargs or {}) | ({"render_mode": "rgb_array"} if pictures else {})
    if callable(env):
        return GymTask(config.env_name, functools.partial(env, **keywords), config.subprocesses)
    module, name = parts.split(env)
    known = list(gymnasium.registry)
    if module is None:
        from coco_jax.envs import pool

        if name in pool.ids():
            return pool.PoolTask(name, config.env_kwargs or {}, pictures)
        known += pool.ids()
    elif name not in gymnasium.registry and callable(factory := getattr(module, name, None)):
        return GymTask(env, functools.partial(factory, **keywords), config.subprocesses)
    if name not in gymnasium.registry:
        raise unknown("environment", name, known)
    # Subprocesses get the class itself: they may not be able to import it by name.
    entry = gymnasium.spec(name)
    if isinstance(entry.entry_point, str):
        creator: Any = gymnasium.envs.registration.load_env_creator(entry.entry_point)
        entry = dataclasses.replace(entry, entry_point=creator)
    return GymTask(env, functools.partial(gymnasium.make, entry, **keywords), config.subprocesses)
