"""A task of your own: steer a point to a goal.

python -m experiments.mujoco --env=examples.own_env:Reach-v0 --env_kwargs='{"speed": 0.2}'
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict


class Reach(gymnasium.Env[Any, Any]):
    def __init__(self, speed: float = 0.1) -> None:
        place = Box(-1, 1, (2,), np.float64)
        self.observation_space = Dict(position=place, goal=place)
        self.action_space = Box(-speed, speed, (2,), np.float64)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)  # Draw from self.np_random alone, and runs repeat.
        self.position, self.goal = self.np_random.uniform(-1, 1, (2, 2))
        return {"position": self.position.copy(), "goal": self.goal.copy()}, {}

    def step(self, action: np.ndarray) -> Any:
        self.position = np.clip(self.position + action, -1, 1)
        distance = float(np.linalg.norm(self.position - self.goal))
        obs = {"position": self.position.copy(), "goal": self.goal.copy()}
        return obs, -distance, distance < 0.05, False, {}


gymnasium.register("Reach-v0", f"{__name__}:Reach", max_episode_steps=50)
