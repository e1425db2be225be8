"""The data that environments, agents and the loop exchange."""

import dataclasses
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np

Array: TypeAlias = jax.Array
Key: TypeAlias = jax.Array
Tree: TypeAlias = Any  # A pytree of arrays.
Metrics: TypeAlias = dict[str, Array]


class Transition(NamedTuple):
    """Steps of experience. A chunk has the leading axes [tick, env]; a batch has [sample]."""

    obs: Array
    action: Array  # In [-1, 1] or, of discrete actions, largest at the one chosen.
    reward: Array
    next_obs: Array  # Of the same episode, also on its last step.
    terminated: Array  # A true end. A time limit is not one.
    ended: Array  # The episode's last step, for either reason.


@dataclasses.dataclass(frozen=True)
class Spec:
    """What an agent needs to know of a task."""

    obs_size: int
    action_size: int
    max_episode_steps: int | None = None
    discrete: bool = False  # If so, `action_size` counts the choices.
    frames: tuple[int, ...] | None = None  # The shape of observations that are uint8 frames.

    @property
    def stack(self) -> int:
        """How many steps an observation shows."""
        return self.frames[0] if self.frames else 1

    def zeros(self, *shape: int) -> Transition:
        """Blank transitions on the host, with the leading axes `shape`."""
        kind = np.uint8 if self.frames else np.float32
        blank: dict[str, Any] = {
            "obs": np.zeros((*shape, self.obs_size), kind),
            "action": np.zeros((*shape, self.action_size), np.float32),
            "reward": np.zeros(shape, np.float32),
            "next_obs": np.zeros((*shape, self.obs_size), kind),
            "terminated": np.zeros(shape, bool),
            "ended": np.zeros(shape, bool),
        }
        return Transition(**blank)
