"""Environments behind one small protocol: clean transitions, and actions in [-1, 1]."""

from coco_jax.config import Config
from coco_jax.envs.base import Envs, Step, Task
from coco_jax.envs.pool import PoolTask

__all__ = ["Envs", "Step", "Task", "find"]


def find(config: Config) -> Task:
    """The task that `config.env` names, or a `UsageError` that says why it cannot be learned."""
    return PoolTask(config.env)
