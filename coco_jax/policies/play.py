"""Plays stored policies in their task, or in another with the same spaces."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

import jax
import numpy as np

from coco_jax import envs, validation
from coco_jax.config import Config
from coco_jax.errors import UsageError
from coco_jax.policies.stored import Policy
from coco_jax.training import backend
from coco_jax.training.evaluation import Evaluation, Evaluator, noises
from coco_jax.training.streams import Role, env_seeds


def evaluate(policies: Sequence[Policy], **settings: Any) -> Evaluation:
    """Fresh episodes of policies of one run. `settings` replace the run's."""
    config, task = _task(policies[0], settings)
    params = backend.on_host(jax.tree.map(lambda *x: np.stack(x), *(p.params for p in policies)))
    with closing(Evaluator(config, task, [p.seed for p in policies], params)) as evaluator:
        return evaluator.submit(params, 0, Role.AFTERWARDS).result()


def pictures(policy: Policy, most_steps: int, stride: int, **settings: Any) -> Iterator[np.ndarray]:
    """Every `stride`-th step of the first episode that `evaluate` plays."""
    config, task = _task(policy, settings | {"subprocesses": False}, pictures=True)
    act, seeds = jax.jit(policy.act), env_seeds([policy.seed], Role.AFTERWARDS, 1)[0]
    with closing(task.make(1, threads=1)) as env:
        obs = env.reset(seeds.tolist())
        for tick, noise in zip(
            range(most_steps), noises(config, policy.actions.size, seeds), strict=False
        ):
            if tick % stride == 0:
                yield env.picture()
            step = env.step(np.asarray(act(policy.params, obs, noise)))
            obs = step.obs
            if step.ended[0]:
                return


def _task(policy: Policy, settings: Any, pictures: bool = False) -> tuple[Config, envs.Task]:
    # The run's keyword arguments belong to the run's task.
    settings = ({"env_kwargs": None} if "env" in settings else {}) | settings
    config = dataclasses.replace(policy.config, **validation.parse(settings))
    try:
        task = envs.find(config, pictures)
    except UsageError as error:
        raise UsageError(
            f"{error}\nName the task with --env=Id-v0 or --env=module:function."
        ) from None
    ends = np.array([[-1.0], [1.0]]).repeat(policy.actions.size, axis=1)
    same_bounds = task.actions.size == policy.actions.size and np.allclose(
        task.actions.to_task(ends).ravel(), policy.actions.to_task(ends).ravel()
    )
    if task.observations != policy.observations or not same_bounds:
        raise UsageError(
            f"{config.env_name} has other observations or actions than the policy's task."
        )
    return config, task
