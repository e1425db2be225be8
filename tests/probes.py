"""Tiny tasks whose right answers are known."""

import numpy as np

from coco_jax.envs import Step
from coco_jax.envs.spaces import Actions, Observations
from coco_jax.types import Spec


class Probe:
    """A task and its environments. `rule(step, action, index)` gives (reward, terminated)."""

    cheap_copies = True
    actions = Actions([-1.0], [1.0], [1], "float32")
    observations = Observations([{"path": [], "shape": [3]}])

    def __init__(self, rule, limit, shows_step=True):
        self.rule, self.shows_step = rule, shows_step
        self.spec = Spec(obs_size=3, action_size=1, max_episode_steps=limit)

    def make(self, count, threads):
        return Probe(self.rule, self.spec.max_episode_steps, self.shows_step)

    def reset(self, seeds):
        self.steps, self.rng = np.zeros(len(seeds)), np.random.default_rng(seeds)
        return self._obs()

    def step(self, actions, needed=None):
        assert np.isfinite(actions).all()
        actions = actions.clip(-1, 1)
        index = np.arange(len(actions))
        outcome = self.rule(self.steps, actions[:, 0], index)
        reward, terminated, _ = np.broadcast_arrays(*outcome, index)
        self.steps = self.steps + 1
        next_obs, ended = self._obs(), terminated | (self.steps == self.spec.max_episode_steps)
        self.steps[ended] = 0
        return Step(next_obs, reward, terminated, ended, self._obs())

    def close(self):
        pass

    def _obs(self):
        # CoCo gives the batch's surest state no weight, so no two states may be quite the same.
        distraction = self.rng.uniform(-1, 1, (len(self.steps), 2))
        return np.float32(np.column_stack([self.steps * self.shows_step, distraction]))
