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
from coco_jax.config import ABOUT, Config
from coco_jax.envs.spaces import Actions, Observations
from coco_jax.errors import UsageError, unknown
from coco_jax.reporting import identity
from coco_jax.reporting.run_folder import POLICIES
from coco_jax.training import backend
from coco_jax.types import Array, Spec, Tree


@dataclasses.dataclass(frozen=True, eq=False)
class Policy:
    """One seed's deterministic policy. Call it with an observation, or with a batch of them."""

    seed: int
    step: int
    eval_return: float
    config: Config = dataclasses.field(repr=False)
    observations: Observations = dataclasses.field(repr=False)
    actions: Actions = dataclasses.field(repr=False)
    params: Tree = dataclasses.field(repr=False)

    def __call__(self, observation: Any) -> np.ndarray:
        """The action in the task's own units, shape and type."""
        batch_shape = self._batch_shape(observation)
        actions = self._jitted(self._placed, self.observations.flatten(observation))
        return self.actions.to_task(np.asarray(actions)).reshape(
            (*batch_shape, *self.actions.shape)
        )

    def act(self, params: Tree, obs: Array) -> Array:
        """A pure function from rows of flat observations to actions in [-1, 1]."""
        spec = Spec(self.observations.size, self.actions.size)
        no_noise = jnp.zeros((obs.shape[0], spec.action_size), jnp.float32)
        return agents.build(self.config, spec).act(params, obs, no_noise)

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
    folder: Path | str, seed: int | None = None, at: Literal["last", "best"] = "last"
) -> Policy:
    """The policy of `seed` (by default the run's first) at its last or its best evaluation."""
    (policy,) = load_policies(folder, [seed], at)
    return sound(policy)


def load_policies(folder: Path | str, seeds: list[int | None] | None, at: str) -> list[Policy]:
    """The policies of `seeds`, or of all, diverged ones included."""
    folder = Path(folder).expanduser()
    stored = identity.read(folder)
    # Acting needs none of the plug-ins, which may be code that is no longer at hand.
    settings = {name: stored[name] for name in ABOUT} | {"weighting": (), "novelty": None}
    config = Config(**validation.parse(settings))
    observations, actions = Observations(**stored["observations"]), Actions(**stored["actions"])
    agent = agents.build(config, Spec(observations.size, actions.size))
    example = jax.eval_shape(lambda key: agent.policy(agent.init(key)), np.zeros(2, np.uint32))
    arrays, numbers = _read(folder / POLICIES, at), config.seed_numbers

    def one(seed: int) -> Policy:
        if seed not in numbers:
            raise UsageError(f"{folder} has the seeds {numbers[0]} to {numbers[-1]}, not {seed!r}.")
        its = {name: x[numbers.index(seed)] for name, x in arrays.items()}
        params = trees.like(example, trees.under("policy", its))
        step, score = int(its["step"]), float(its["return"])
        return Policy(seed, step, score, config, observations, actions, params)

    return [one(numbers[0] if seed is None else seed) for seed in seeds or numbers]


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
