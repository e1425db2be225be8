"""What the loop asks of an agent."""

from typing import Protocol

from coco_jax.types import Array, Key, Metrics, Transition, Tree


class Agent(Protocol):
    """Pure functions of one seed's state."""

    def init(self, key: Key) -> Tree:
        """The state before any experience."""

    def policy(self, state: Tree) -> Tree:
        """The small part of the state that `act` needs."""

    def act(self, policy: Tree, obs: Array, noise: Array) -> Array:
        """Actions, which the task clips to [-1, 1]. `noise` is standard normal, or zero."""

    def learn(self, state: Tree, chunk: Transition, key: Key, updates: int) -> tuple[Tree, Metrics]:
        """Takes in a chunk, [tick, env], and makes `updates` updates. Metrics are their means."""

    def round(self, state: Tree, key: Key) -> tuple[Tree, dict[str, Array]]:
        """Slower work, every `config.round_period` steps. Also gives arrays for a picture."""

    def cut_episodes(self, state: Tree, cut: Array) -> Tree:
        """Notes that the environments in the mask `cut` have left their episodes unfinished."""
