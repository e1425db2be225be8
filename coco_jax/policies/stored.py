"""Policies as a run folder keeps them. Loading one needs no task, no replay and no pickle."""

import dataclasses
import functools
import zipfile
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np

from coco_jax import agents, trees, validation
from coco_jax.config import ABOUT, Config, Member, spelled
from coco_jax.envs.spaces import Actions, Choices, Observations, spec_of
from coco_jax.errors import UsageError, unknown
from coco_jax.reporting import identity
from coco_jax.reporting.run_folder import POLICIES
from coco_jax.training import backend
from coco_jax.types import Array, Tree


@dataclasses.dataclass(frozen=True, eq=False)
class Policy:
    """One seed's deterministic policy. Call it with an observation, or with a batch of them."""

    seed: int
    point: dict[str, float]  # Its place in the run's grid.
    step: int
    eval_return: float
    config: Config = dataclasses.field(repr=False)
    observations: Observations = dataclasses.field(repr=False)
    actions: Actions | Choices = dataclasses.field(repr=False)
    params: Tree = dataclasses.field(repr=False)

    def __call__(self, observation: Any) -> np.ndarray:
        """The action in the task's own units, shape and type."""
        batch_shape = self._batch_shape(observation)
        actions = self._jitted(self._placed, self.observations.flatten(observation))
        return self.actions.to_task(np.asarray(actions)).reshape(
            (*batch_shape, *self.actions.shape)
        )

    def act(self, params: Tree, obs: Array, noise: Array | None = None) -> Array:
        """A pure function from rows of flat observations to the agent's actions."""
        spec = spec_of(self.observations, self.actions)
        noise = jnp.zeros((obs.shape[0], spec.action_size), jnp.float32) if noise is None else noise
        return agents.build(self.config, spec).act(params, obs, noise)

    @functools.cached_property
    def _jitted(self) -> Any:
        return jax.jit(self.act)

    @functools.cached_property
    def _placed(self) -> Tree:
        return backend.on_host(self.params)

    def _batch_shape(self, observation: Any) -> tuple[int, ...]:
        try:
            picked = list(self.observations.pick(observation))
        except (LookupError, TypeError, ValueError):
            picked = []
        if picked:
            batch = picked[0][1].shape[: max(picked[0][1].ndim - len(picked[0][0]["shape"]), 0)]
            if all(value.shape == (*batch, *array["shape"]) for array, value in picked):
                return batch
        wanted = (
            "".join(f"[{key!r}]" for key in array["path"]) + f" of shape {tuple(array['shape'])}"
            for array in self.observations.arrays
        )
        raise UsageError(
            f"This policy takes an observation{', '.join(wanted)}, or a batch of them."
        )


def load_policy(
    folder: Path | str,
    seed: int | None = None,
    at: Literal["last", "best"] = "last",
    **point: float,
) -> Policy:
    """The policy of `seed` (by default the run's first) at its last or its best evaluation.

    In a grid, `point` gives a value for each of its settings.
    """
    return sound(first(load_policies(folder, seed, at, point)))


def first(policies: list[Policy]) -> Policy:
    """The first seed's, if all are of one point of the grid."""
    if policies[-1].point != policies[0].point:
        chosen = " ".join(f"--grid={name}={x}" for name, x in policies[0].point.items())
        raise UsageError(f"This run is a grid. Choose a value of each setting, as in {chosen}.")
    return policies[0]


def load_policies(folder: Path | str, seed: int | None, at: str, grid: Any) -> list[Policy]:
    """The policies of `seed`, or of all, diverged ones included, within a part of the grid."""
    folder = Path(folder).expanduser()
    if (folder / identity.STUDY).exists():
        runs = ", ".join(sorted(x.parent.name for x in folder.glob("*/config.json"))[:10])
        raise UsageError(f"{folder} is a study. Name one of the runs in it: {runs}")
    stored = identity.read(folder)
    # Acting needs none of the plug-ins, which may be code that is no longer at hand.
    settings = {name: stored[name] for name in ABOUT} | {"weighting": (), "novelty": None}
    config = Config(**validation.parse(settings))
    observations = Observations(**stored["observations"])
    actions = (Choices if config.discrete else Actions)(**stored["actions"])
    agent = agents.build(config, spec_of(observations, actions))
    example = jax.eval_shape(lambda key: agent.policy(agent.init(key)), np.zeros(2, np.uint32))
    arrays, numbers = _read(folder / POLICIES, at), config.seed_numbers
    if seed is not None and seed not in numbers:
        raise UsageError(f"{folder} has the seeds {numbers[0]} to {numbers[-1]}, not {seed!r}.")
    wanted = validation.parse_grid(grid)
    for name, values in wanted.items():
        if not set(values) <= set((config.grid or {}).get(name, ())):
            has = f"the grid {spelled(config.grid)}" if config.grid else "no grid"
            raise UsageError(f"{folder} has {has}, not {spelled({name: values})}.")

    def one(index: int, member: Member) -> Policy:
        its = {name: x[index] for name, x in arrays.items()}
        params = trees.like(example, trees.under("policy", its))
        step, score = int(its["step"]), float(its["return"])
        its_config = dataclasses.replace(config, grid=None, **member.point)  # type: ignore[arg-type]
        return Policy(*member, step, score, its_config, observations, actions, params)

    return [
        one(index, member)
        for index, member in enumerate(config.members)
        if seed in (None, member.seed) and all(member.point[k] in x for k, x in wanted.items())
    ]


def sound(policy: Policy) -> Policy:
    if np.isnan(policy.eval_return):
        raise UsageError(
            f"Seed {policy.seed} had diverged by step {policy.step:,}. Try its best policy."
        )
    return policy


def _read(path: Path, at: str) -> dict[str, np.ndarray]:
    if at not in ("last", "best"):
        raise unknown("evaluation", str(at), ["last", "best"])
    if not path.exists():
        raise UsageError(f"{path.parent} has no policy yet. One is stored at each evaluation.")
    try:
        with np.load(path, allow_pickle=False) as file:
            return trees.under(at, {name: file[name] for name in file if name.startswith(at)})
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise UsageError(f"{path} is damaged ({type(error).__name__}).") from error
