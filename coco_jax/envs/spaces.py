"""Between a task's own spaces and the agent's flat observations and actions in [-1, 1]."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from coco_jax.errors import UsageError

_UNBOUNDED = 1e30  # Some tasks write "no bound" as the largest float32.
_IMAGE_SIDE = 32


class Actions:
    """Maps [-1, 1] onto the bounds of a Box, dimension by dimension."""

    def __init__(self, env: str, space: Any) -> None:
        if not isinstance(space, spaces.Box) or not np.issubdtype(space.dtype, np.floating):
            raise UsageError(
                f"{env} has the actions {space}, and these algorithms need continuous ones "
                "(a Box of floats). Try a task such as Pendulum-v1 or HalfCheetah-v4."
            )
        self.low, self.high = (x.astype(np.float64).ravel() for x in (space.low, space.high))
        if not (np.abs([self.low, self.high]) < _UNBOUNDED).all():
            raise UsageError(
                f"{env} has unbounded actions, {space}. The policy's range is finite: "
                "give the Box a finite low and high in every dimension."
            )
        self.size = self.low.size
        self._shape, self._dtype = space.shape, space.dtype

    def to_task(self, actions: np.ndarray) -> np.ndarray:
        """Rows of actions in the task's units, shape and type."""
        share = (actions.astype(np.float64) + 1) / 2
        scaled = (self.low * (1 - share) + self.high * share).clip(self.low, self.high)
        return scaled.astype(self._dtype, copy=False).reshape(len(actions), *self._shape)


class Observations:
    """Flattens batches of observations in the order of the space's keys. Categories go one-hot."""

    def __init__(self, env: str, space: Any) -> None:
        self._leaves = list(_leaves(env, space))
        self.size = sum(size for _, size, _ in self._leaves)

    def flatten(self, obs: Any) -> np.ndarray:
        columns = []
        for path, _, categories in self._leaves:
            value = obs
            for key in path:
                value = value[key]
            value = value.reshape(len(value), -1)
            columns.append(
                value if categories is None else value[:, categories[0]] == categories[1]
            )
        return np.concatenate(columns, axis=1, dtype=np.float32)


def _leaves(env: str, space: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[Any, int, Any]]:
    """Each array's path and flat size and, for categories, each column's source and value."""
    if isinstance(space, Mapping | spaces.Tuple):
        for key, inner in space.items() if isinstance(space, Mapping) else enumerate(space):
            yield from _leaves(env, inner, (*path, key))
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        ranges = zip(np.ravel(space.start).tolist(), np.ravel(counts).tolist(), strict=True)
        columns = [(i, start + k) for i, (start, n) in enumerate(ranges) for k in range(n)]
        yield path, len(columns), np.transpose(columns)
    elif not isinstance(space, spaces.Box | spaces.MultiBinary):
        raise UsageError(f"{env} observes {space}, which is not an array of a fixed size.")
    elif _is_image(space):
        raise UsageError(
            f"{env} observes images, of shape {space.shape}, and these algorithms need vectors. "
            "Observe the task's state instead; or, if this is no image, flatten it in the task."
        )
    else:
        yield path, math.prod(space.shape), None


def _is_image(space: Any) -> bool:
    long_sides = sum(side >= _IMAGE_SIDE for side in space.shape)
    return long_sides >= 2 or (space.dtype == np.uint8 and len(space.shape) >= 3)
