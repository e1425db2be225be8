"""Between a task's own spaces and the agent's flat observations and actions in [-1, 1].

Both mappings are plain data, which a run stores, so that a policy works without its task.
"""

import dataclasses
import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from coco_jax.errors import UsageError
from coco_jax.types import Spec

_UNBOUNDED = 1e30  # Some tasks write "no bound" as the largest float32.
_IMAGE_SIDE = 32


@dataclasses.dataclass(frozen=True)
class Actions:
    """Maps [-1, 1] onto the bounds of a Box, dimension by dimension."""

    low: list[float]  # Flat.
    high: list[float]
    shape: list[int]
    dtype: str

    @classmethod
    def of(cls, env: str, space: Any) -> "Actions | Choices":
        from gymnasium import spaces

        if isinstance(space, spaces.Discrete):
            return Choices(int(space.n), int(space.start))
        if not isinstance(space, spaces.Box) or not np.issubdtype(space.dtype, np.floating):
            raise UsageError(
                f"{env} has the actions {space}. They must be continuous (a Box of floats), "
                "or one Discrete."
            )
        low, high = space.low.ravel().tolist(), space.high.ravel().tolist()
        if not (np.abs([low, high]) < _UNBOUNDED).all():
            raise UsageError(
                f"{env} has unbounded actions, {space}. The policy's range is finite: "
                "give the Box a finite low and high in every dimension."
            )
        return cls(low, high, list(space.shape), str(space.dtype))

    @property
    def size(self) -> int:
        return len(self.low)

    @functools.cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.low), np.array(self.high)

    def scaled(self, actions: Any) -> Any:
        """Rows of actions, of NumPy or JAX, in the task's units and shape."""
        (low, high), share = self.bounds, (actions + 1) / 2
        return (low * (1 - share) + high * share).clip(low, high).reshape(-1, *self.shape)

    def to_task(self, actions: np.ndarray) -> np.ndarray:
        return self.scaled(actions.astype(np.float64)).astype(self.dtype, copy=False)


@dataclasses.dataclass(frozen=True)
class Choices:
    """Discrete actions. The agent gives a value for each, and the largest is taken."""

    size: int
    start: int
    shape: ClassVar[list[int]] = []

    def scaled(self, actions: Any) -> Any:
        return self.start + actions.argmax(axis=-1)

    def to_task(self, actions: np.ndarray) -> np.ndarray:
        return self.scaled(actions)


@dataclasses.dataclass(frozen=True)
class Observations:
    """Flattens batches of observations in the order of the space's keys. Categories go one-hot."""

    # Each array's "path" and "shape" and, for "categories", each column's source and value.
    arrays: list[dict[str, Any]]

    @classmethod
    def of(cls, env: str, space: Any) -> "Observations":
        return cls(list(_arrays(env, space, [])))

    @classmethod
    def of_frames(cls, shape: tuple[int, ...]) -> "Observations":
        """Stacks of frames, the newest last, which stay uint8."""
        return cls([{"path": [], "shape": list(shape), "frames": True}])

    @property
    def frames(self) -> tuple[int, ...] | None:
        return next((tuple(x["shape"]) for x in self.arrays if "frames" in x), None)

    @property
    def size(self) -> int:
        return sum(
            len(x["categories"][0]) if "categories" in x else math.prod(x["shape"])
            for x in self.arrays
        )

    def pick(self, obs: Any) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
        """Each array's description, with its value in `obs`."""
        for array in self.arrays:
            value = obs
            for key in array["path"]:
                value = value[key]
            yield array, np.asarray(value)

    def flatten(self, obs: Any) -> np.ndarray:
        """One observation or a batch of them, as rows."""
        columns = []
        for array, value in self.pick(obs):
            value = value.reshape(-1, math.prod(array["shape"]))
            if "categories" in array:
                value = value[:, array["categories"][0]] == array["categories"][1]
            columns.append(value)
        return columns[0] if self.frames else np.concatenate(columns, axis=1, dtype=np.float32)


def spec_of(
    observations: Observations, actions: Actions | Choices, limit: int | None = None
) -> Spec:
    discrete = isinstance(actions, Choices)
    return Spec(observations.size, actions.size, limit, discrete, observations.frames)


def _arrays(env: str, space: Any, path: list[Any]) -> Iterator[dict[str, Any]]:
    from gymnasium import spaces

    if isinstance(space, Mapping | spaces.Tuple):
        for key, inner in space.items() if isinstance(space, Mapping) else enumerate(space):
            yield from _arrays(env, inner, [*path, key])
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        ranges = zip(np.ravel(space.start).tolist(), np.ravel(counts).tolist(), strict=True)
        columns = [(i, start + k) for i, (start, n) in enumerate(ranges) for k in range(n)]
        shape = list(np.shape(counts))
        yield {"path": path, "shape": shape, "categories": np.transpose(columns).tolist()}
    elif not isinstance(space, spaces.Box | spaces.MultiBinary):
        raise UsageError(f"{env} observes {space}, which is not an array of a fixed size.")
    elif _is_image(space):
        raise UsageError(
            f"{env} observes images, of shape {space.shape}, and only Atari's can be learned from. "
            "Observe the task's state instead; or, if this is no image, flatten it in the task."
        )
    elif math.prod(space.shape):
        yield {"path": path, "shape": list(space.shape)}


def _is_image(space: Any) -> bool:
    long_sides = sum(side >= _IMAGE_SIDE for side in space.shape)
    return long_sides >= 2 or (space.dtype == np.uint8 and len(space.shape) >= 3)
