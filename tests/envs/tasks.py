"""Gymnasium environments with awkward habits."""

import os
import signal
import sys
import threading
import time

import gymnasium
import numpy as np
from gymnasium import spaces

LOW, HIGH = np.float32([[-1, 2], [0, -30]]), np.float32([[5, 3], [0.5, -10]])


class Counter(gymnasium.Env):
    """Observes its episode, its step and the last action, in one array that it reuses."""

    action_space = spaces.Box(LOW, HIGH)
    observation_space = spaces.Box(-np.inf, np.inf, (6,), np.float64)

    def __init__(self, length=3, pause=0.0):
        self.length, self.pause, self.obs = length, pause, np.array([-1.0, 0, 0, 0, 0, 0])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.obs[:2] = self.obs[0] + 1, 0
        self.obs[2:] = self.np_random.random(4)
        return self.obs, {"odd": "text"}

    def step(self, action):
        assert self.action_space.contains(action)
        time.sleep(self.pause)
        self.obs[1:] = self.obs[1] + 1, *action.ravel()
        reward = np.array([action.sum()])
        return self.obs, reward, self.obs[1] == self.length, False, {"odd": threading.Lock()}


class Nested(gymnasium.Env):
    action_space = spaces.Box(-1, 1, (), np.float64)
    observation_space = spaces.Dict(
        flags=spaces.MultiBinary(2),
        inner=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.Box(0, 255, (2, 2), np.uint8)]),
        modes=spaces.MultiDiscrete([2, 3]),
        scalar=spaces.Box(-9, 9, (), np.float16),
        truth=spaces.Box(0, 1, (1,), bool),
    )

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        Nested.latest = self.observation_space.sample()
        return Nested.latest, {}

    def step(self, action):
        return self.observation_space.sample(), float(action), False, True, {}


class Awkward(Exception):
    def __init__(self, joint, lock):
        super().__init__(f"joint {joint} broke")
        self.lock = lock


class Failing(Counter):
    def __init__(self, how):
        super().__init__(length=1000)
        self.how = how

    def step(self, action):
        if self.obs[1] == 30:
            if self.how == "raise":
                raise Awkward(7, threading.Lock())
            if self.how == "exit":
                sys.exit("no licence")
            if self.how == "orphan" and os.fork() == 0:  # A child that keeps the pipe open.
                time.sleep(20)
            os.kill(os.getpid(), signal.SIGKILL)
        return super().step(action)


def with_spaces(action=Counter.action_space, observation=Counter.observation_space):
    env = Counter()
    env.action_space, env.observation_space = action, observation
    return env
