"""How long the papers' runs would take on this machine, from a few seconds of timing."""

import dataclasses
import functools
from typing import Any

import coco_jax
from benchmarks import limit, measure
from coco_jax import envs
from coco_jax.training import backend
from experiments.papers import Run

# A step's learning time over SAC's, measured on a CPU with HalfCheetah.
_COSTS = {"coco": 1.18, "coco_sc": 1.14, "lfiw": 1.14, "remert": 1.18, "discor": 2.3, "remern": 2.5}
_COSTS |= {"acre": 0.49, "acre_rnd": 0.52, "ddpg": 0.26, "td3": 0.31, "sac_tonic": 0.44}
_COSTS |= {"a2c": 0.006, "ppo": 0.007, "trpo": 0.009, "ppo_gmm": 0.12}
_ATARI_COSTS = {"a2c": 0.36, "a2c_sil": 4.7, "a2c_coco": 6.6}  # All of a step, on SpaceInvaders.


class Machine:
    """Times SAC's updates under `settings`, and each task's simulator when it is first asked."""

    def __init__(self, settings: dict[str, Any]) -> None:
        backend.keep_compiled_programs()
        self._sac = sac = coco_jax.preset("sac", **{"seeds": 10} | settings)
        self._update_seconds = 1 / measure.limits(sac)["update_only"]
        self._flops = limit.update_flops(sac, envs.find(sac).spec)
        self._on_cpu = backend.find_devices(sac.device)[0].platform == "cpu"
        self._task = functools.cache(self._time_task)

    def hours(self, run: Run) -> float:
        return run.steps * run.seeds * self._step_seconds(run) / 3600

    def _step_seconds(self, run: Run) -> float:
        if run.env.endswith("-v5"):
            return _ATARI_COSTS[run.algo] * self._update_seconds
        width, simulating = self._task(run.env)
        learning = _COSTS.get(run.algo, 1) * self._update_seconds
        return learning * width + simulating if self._on_cpu else max(learning, simulating)

    def _time_task(self, env: str) -> tuple[float, float]:
        """Its arithmetic over that of the timed task, and its simulator's seconds a step."""
        config = dataclasses.replace(self._sac, env=env)
        flops = limit.update_flops(config, envs.find(config).spec)
        return flops / self._flops, 1 / measure.simulator_rate(config, seconds=0.1)
