"""All seeds' policies, acting on the host, where a step costs no trip to the accelerator."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from coco_jax import agents
from coco_jax.config import Config
from coco_jax.training import backend
from coco_jax.types import Array, Spec, Tree

# (policy, obs, noise) -> actions. The arrays are [seed * env, ...], as the environments are.
Act = Callable[[Tree, np.ndarray, np.ndarray], np.ndarray]


def compile_act(config: Config, spec: Spec, policy: Tree, envs_per_seed: int) -> Act:
    agent, seeds = agents.build(config, spec), len(jax.tree.leaves(policy)[0])
    count = seeds * envs_per_seed

    def act(policy: Tree, obs: Array, noise: Array) -> Array:
        obs, noise = (x.reshape(seeds, envs_per_seed, -1) for x in (obs, noise))
        if spec.frames:  # Large products are faster one seed at a time.
            actions = jax.lax.map(lambda x: agent.act(*x), (policy, obs, noise))
        else:
            actions = jax.vmap(agent.act)(policy, obs, noise)
        # A diverged seed must not break the simulator.
        return jnp.nan_to_num(actions.reshape(count, -1))

    blank = spec.zeros(count)
    on_host = jax.sharding.SingleDeviceSharding(backend.host())
    compiled = (
        jax.jit(act, in_shardings=on_host)
        .lower(policy, blank.obs, blank.action)
        .compile(backend.compiler_options("cpu", deterministic=False))
    )
    return lambda policy, obs, noise: np.asarray(compiled(policy, obs, noise))
