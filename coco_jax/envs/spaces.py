"""Between a task's own spaces and the agent's flat observations and actions in [-1, 1]."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from coco_jax.errors import UsageError


class Actions:
    """Maps [-1, 1] onto the bounds of a Box, dimension by dimension."""

    def __init__(self, env: str, space: Any) -> None:
        from gymnasium.spaces import Box

        if not isinstance(space, Box) or not np.issubdtype(space.dtype, np.floating):
            raise UsageError(
                f"{env} has the actions {space}, and these algorithms need continuous ones "
                "(a Box of floats). Try a task such as Pendulum-v1 or HalfCheetah-v4."
            )
        self.low, self.high = (x.astype(np.float64).ravel() for x in (space.low, space.high))
        self.size = self.low.size
        self._shape, self._dtype = space.shape, space.dtype

    def to_task(self, actions: np.ndarray) -> np.ndarray:
        """Rows of actions in the task's units, shape and type."""
        share = (actions.astype(np.float64) + 1) / 2
        scaled = (self.low * (1 - share) + self.high * share).clip(self.low, self.high)
        return scaled.astype(self._dtype, copy=False).reshape(len(actions), *self._shape)


class Observations:
    """Flattens batches of observations, nested or not, in the order of the space's keys."""

    def __init__(self, env: str, space: Any) -> None:
        self._leaves = list(_leaves(space))
        for _, leaf in self._leaves:
            if len(leaf.shape) >= 3:
                raise UsageError(
                    f"{env} observes images, of shape {leaf.shape}, and these algorithms need "
                    "vectors. Choose a task that observes its state."
                )
        self.size = sum(math.prod(leaf.shape) for _, leaf in self._leaves)

    def flatten(self, obs: Any) -> np.ndarray:
        columns = []
        for path, _ in self._leaves:
            value = obs
            for key in path:
                value = value[key]
            columns.append(value.reshape(len(value), -1))
        return np.concatenate(columns, axis=1, dtype=np.float32)


def _leaves(space: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if isinstance(space, Mapping):
        for key, inner in space.items():
            yield from _leaves(inner, (*path, key))
    else:
        yield path, space
