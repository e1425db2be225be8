"""What the loop asks of environments."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from coco_jax.envs.spaces import Actions, Choices, Observations
from coco_jax.types import Spec


class Step(NamedTuple):
    """One step of each environment. Observations are flat vectors."""

    next_obs: np.ndarray  # What the action led to, also when it ended the episode.
    reward: np.ndarray
    terminated: np.ndarray
    ended: np.ndarray
    obs: np.ndarray  # What to act on next: `next_obs`, or the start of a new episode.


class Position(NamedTuple):
    """How far an environment has come since it was seeded."""

    episode: int
    actions: np.ndarray  # Those of the running episode, in [-1, 1].


class Envs(Protocol):
    """Environments that step together, and start a new episode as soon as one ends."""

    def reset(self, seeds: Sequence[int], positions: Sequence[Position] = ()) -> np.ndarray:
        """Starts each environment from its seed, replays it to its position, and observes it."""

    def step(self, actions: np.ndarray, needed: np.ndarray | None = None) -> Step:
        """Takes actions in [-1, 1]. Rows outside the mask `needed` are undefined from then on."""

    def picture(self) -> np.ndarray:
        """The first environment as an RGB image, if its task was found for `pictures`."""

    def close(self) -> None: ...


class Task(Protocol):
    spec: Spec
    actions: Actions | Choices
    observations: Observations
    cheap_copies: bool  # Whether each evaluation episode can have an environment to itself.

    def make(self, count: int, threads: int) -> Envs:
        """`count` environments, which use up to `threads` cores. Reset them before use."""
