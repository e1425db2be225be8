"""Random streams. Each derives from a seed's own number, a role and a position, and no more."""

import enum
from collections.abc import Iterable

import numpy as np


class Role(enum.IntEnum):
    LEARNING = 0
    ACTING = 1
    TRAINING_ENVS = 2
    EVALUATION_ENVS = 3
    AFTERWARDS = 4  # Episodes that had no say in which policy is a seed's best.


def stream(seed: int, role: Role, step: int = 0) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed, spawn_key=(role, step))


def env_seeds(seeds: Iterable[int], role: Role, count: int, step: int = 0) -> np.ndarray:
    """Seeds for `count` environments per seed, as [seed, env], in the range of an int32."""
    words = np.stack([stream(seed, role, step).generate_state(count) for seed in seeds])
    return (words >> 1).astype(np.int64)
