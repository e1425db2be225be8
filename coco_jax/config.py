"""Every setting of a run. Each field is also a flag of the same name."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

Part: TypeAlias = str | Callable[..., Any]  # A built-in name, "module:function", or the function.
Grid: TypeAlias = dict[str, tuple[Any, ...]]  # Settings, each with the values to try.
PolicyKind: TypeAlias = Literal[
    "squashed", "squashed_softplus", "deterministic", "gaussian", "gaussian_linear", "categorical"
]

RUN, SPEED, AGENT, COCO, ACRE = "Run", "Speed", "Actor and critics", "CoCo", "ACRE"
BASELINES, ON_POLICY = "Other off-policy methods", "On-policy methods"
DISCRETE = "Discrete actions"


@dataclasses.dataclass(frozen=True)
class About:
    """A setting's help and valid range. `low` and `high` are allowed values; `above` is not."""

    group: str
    help: str
    low: float | None = None
    high: float | None = None
    above: float | None = None
    traced: bool = False  # An input of the compiled programs, not a constant in them.


def _setting(group: str, default: Any, help: str, **limits: Any) -> Any:
    return dataclasses.field(default=default, metadata={"about": About(group, help, **limits)})


def _number(group: str, default: float | None, help: str, **limits: Any) -> Any:
    return _setting(group, default, help, traced=True, **limits)


class Member(NamedTuple):
    """One learner of a run: a seed, at a point of the run's grid."""

    seed: int
    point: dict[str, float]

    @property
    def name(self) -> int | str:
        return spelled(self.point | {"seed": self.seed}) if self.point else self.seed


def points(grid: Mapping[str, Sequence[Any]] | None) -> list[dict[str, Any]]:
    """Every combination of a grid's values. No grid has one point, the empty one."""
    grid = grid or {}
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def spelled(settings: Mapping[str, Any]) -> str:
    """Settings as they are typed: `gamma=0.99 hidden=64,64`."""

    def one(value: Any) -> str:
        if isinstance(value, tuple | list):
            return ",".join(map(one, value)) or "none"
        return str(getattr(value, "__name__", value))

    return " ".join(f"{name}={one(value)}" for name, value in settings.items())


_OF_PRESET = dataclasses.MISSING
_MAX_ROWS = 2**30  # Positions in a ring, and sums of two of them, fit an int32.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """The settings of one run. Build it with `coco_jax.preset`."""

    algo: str = _setting(RUN, _OF_PRESET, "the algorithm: a preset of the other settings")
    env: Part = _setting(RUN, "HalfCheetah-v4", "an envpool or Gymnasium id, or module:Id-v0")
    env_kwargs: dict[str, Any] | None = _setting(RUN, None, 'its arguments, as in {"g": 9.8}')
    seeds: int = _setting(RUN, 1, "how many seeds train at once", low=1, high=100_000)
    first_seed: int = _setting(RUN, 0, "the first seed's number", low=0)
    grid: Grid | None = _setting(RUN, None, "name=v1,v2: values to cross with seeds; repeatable")
    steps: int = _setting(RUN, 1_000_000, "environment steps per seed", low=1)
    random_steps: int = _setting(RUN, 10_000, "how many of them act at random", low=0)
    update_after: int | None = _setting(RUN, None, "when updates start; None: random_steps", low=0)
    eval_every: int = _setting(RUN, 20_000, "steps between evaluations", low=1)
    eval_episodes: int = _setting(RUN, 10, "episodes per seed and evaluation", low=1, high=1_000)
    eval_actions: Literal["mean", "sampled"] = _setting(RUN, "mean", "how evaluation acts")
    eval_horizon: int = _setting(RUN, 100_000, "their limit, if the task has none", low=1)
    log_every: int = _setting(RUN, 1_000, "steps between rows of metrics.csv", low=1)
    out: str | None = _setting(RUN, None, "the run folder; None: runs/<algo>-<env>-<hash>")
    checkpoints: bool = _setting(RUN, True, "save, so that the run can go on later")
    checkpoint_every: int | None = _setting(RUN, None, "in steps; None: every 2 minutes", low=1)
    name: str | None = _setting(RUN, None, "what reports and wandb call it; None: the algorithm")
    wandb: Literal["disabled", "offline", "online"] = _setting(RUN, "disabled", "log to wandb")
    wandb_project: str | None = _setting(RUN, None, "None: WANDB_PROJECT, or else coco-jax")

    device: Literal["auto", "cpu", "gpu", "tpu"] = _setting(SPEED, "auto", "where to learn")
    chunk: int = _setting(SPEED, 50, "steps collected at a time; 1 alternates strictly", low=1)
    envs_per_seed: int = _setting(SPEED, 1, "environments that feed each seed", low=1, high=4_096)
    subprocesses: bool | None = _setting(SPEED, None, "for Gymnasium tasks; None: if faster")
    updates_per_step: float = _setting(SPEED, 1.0, "updates per environment step", low=0.001)
    precision: Literal["float32", "bfloat16"] = _setting(SPEED, "float32", "of hidden layers")
    deterministic: bool = _setting(SPEED, False, "repeat bit for bit on a GPU, too")

    update: Literal["off_policy", "a2c", "ppo", "trpo"] = _setting(AGENT, "off_policy", "the rule")
    policy: PolicyKind = _setting(AGENT, "squashed", "the distribution of actions")
    learning_rate: float = _number(AGENT, 3e-4, "Adam's, for actor, critics and alpha", above=0)
    critic_learning_rate: float | None = _number(AGENT, None, "None: learning_rate", above=0)
    gamma: float = _number(AGENT, 0.99, "the discount", low=0, high=1)
    polyak: float = _number(AGENT, 0.005, "the target critics' step", above=0, high=1)
    batch_size: int = _setting(AGENT, 256, "transitions per update", low=1, high=2**20)
    buffer_size: int = _setting(AGENT, 1_000_000, "replay rows per seed", low=1, high=_MAX_ROWS)
    hidden: tuple[int, ...] = _setting(AGENT, (256, 256), "hidden widths", low=1, high=2**16)
    activation: Literal["relu", "tanh"] = _setting(AGENT, "relu", "of hidden layers")
    critics: int = _setting(AGENT, 2, "how many; their least value counts", low=1, high=64)
    initialiser: Literal["xavier", "fan_in"] = _setting(AGENT, "xavier", "the networks' start")
    first_to_step: Literal["actor", "critics"] = _setting(AGENT, "actor", "an update's order")
    normalise_obs: bool = _setting(AGENT, False, "scale observations by running statistics")
    entropy_term: bool = _setting(AGENT, True, "SAC's entropy bonus")
    learn_alpha: bool = _setting(AGENT, True, "or keep its coefficient at initial_alpha")
    initial_alpha: float = _number(AGENT, 1.0, "the entropy coefficient at the start", above=0)
    target_entropy: float | None = _number(AGENT, None, "alpha's aim; None: -(action dimensions)")
    reward_noise: float = _number(AGENT, 0.0, "deviation of noise on training rewards", low=0)
    weighting: tuple[Part, ...] = _setting(AGENT, _OF_PRESET, "factors of the critics' weight")

    si_buffer_size: int = _setting(COCO, 200_000, "rows of record episodes", low=1, high=_MAX_ROWS)
    si_return: Literal["undiscounted", "discounted"] = _setting(
        COCO, "undiscounted", "the return that ranks episodes"
    )
    classifier_form: Literal["sigmoid", "ratio"] = _setting(
        COCO, "sigmoid", "sigmoid(z/T) or exp(z/T)"
    )
    classifier_temperature: float = _number(COCO, 7.5, "T, on the classifier's logit z", above=0)
    classifier_hidden: tuple[int, ...] = _setting(COCO, (128, 128), "its widths", low=1, high=2**16)
    classifier_learning_rate: float = _number(COCO, 3e-4, "its Adam's", above=0)
    entropy_from: Literal["current", "stored"] = _setting(
        COCO, "current", "the policy whose entropy weights a sample"
    )
    confidence_steps: Literal["to_end", "from_start"] = _setting(
        COCO, "to_end", "how a sample's place in its episode is counted"
    )
    confidence_decay: float = _number(COCO, 0.996, "base of the confidence", above=0, high=1)

    novelty: Part | None = _setting(ACRE, None, "the estimator: mixture, rnd or module:function")
    beta: float = _number(ACRE, 0.0007, "the weight of the novelty bonus", low=0)
    novelty_input: Literal["state", "state_action"] = _setting(ACRE, "state", "what can be novel")
    round_every: int = _setting(ACRE, 1_000, "steps between novelty rounds", low=1, high=2**20)
    novelty_sample: int = _setting(ACRE, 16_384, "replay rows that a round fits", low=1, high=2**22)
    novelty_steps: int = _setting(ACRE, 80, "Adam steps per round and network", low=1, high=10_000)
    mixture_components: int = _setting(ACRE, 7, "how many Gaussians", low=1, high=1_024)
    mixture_covariance: Literal["diagonal", "full"] = _setting(ACRE, "diagonal", "their form")
    mixture_iterations: int = _setting(ACRE, 5, "EM's most, per round", low=1, high=10_000)
    rnd_hidden: tuple[int, ...] = _setting(ACRE, (128, 128), "RND's widths", low=1, high=2**16)
    rnd_outputs: int = _setting(ACRE, 64, "RND's outputs", low=1, high=2**16)
    rnd_scaling: Literal["pooled", "per_dimension"] = _setting(ACRE, "pooled", "of RND's inputs")

    recent_size: int = _setting(BASELINES, 100_000, "LFIW's recent rows", low=1, high=_MAX_ROWS)
    error_hidden: tuple[int, ...] = _setting(
        BASELINES, (256, 256, 256), "widths of DisCor's error networks", low=1, high=2**16
    )
    error_learning_rate: float = _number(BASELINES, 3e-4, "their Adam's", above=0)
    error_temperature: float = _number(BASELINES, 10.0, "DisCor's tau at the start", above=0)
    nearness_form: Literal["linear", "hard"] = _setting(BASELINES, "linear", "of ReMERT's factor")
    exploration_noise: float = _number(BASELINES, 0.1, "on a deterministic policy's actions", low=0)
    target_noise: float = _number(BASELINES, 0.0, "on its target actions, as in TD3", low=0)
    target_noise_clip: float = _number(BASELINES, 0.5, "that noise's bound", low=0)
    policy_delay: int = _setting(
        BASELINES, 1, "updates per step of actor and targets", low=1, high=2**20
    )

    gae_lambda: float = _number(ON_POLICY, 0.97, "the advantages' lambda", low=0, high=1)
    value_target: Literal["lambda", "discounted"] = _setting(
        ON_POLICY, "lambda", "the critic's return"
    )
    critic_steps: int = _setting(ON_POLICY, 80, "full-batch steps per chunk", low=1, high=10_000)
    actor_steps: int = _setting(ON_POLICY, 80, "PPO's most, per chunk", low=1, high=10_000)
    clip_ratio: float = _number(ON_POLICY, 0.2, "how far PPO's ratio may leave 1", above=0)
    kl_limit: float = _number(ON_POLICY, 0.015, "PPO's early stop, or TRPO's region", above=0)
    kl_stop: Literal["after", "before"] = _setting(
        ON_POLICY, "after", "the step that starts past it"
    )

    entropy_cost: float = _number(DISCRETE, 0.01, "the entropy's weight in the losses", low=0)
    value_cost: float = _number(DISCRETE, 0.25, "the value error's weight", low=0)
    max_gradient_norm: float = _number(DISCRETE, 0.5, "gradients are clipped to it", above=0)
    clip_rewards: bool = _setting(DISCRETE, False, "learn from their signs alone")
    replay_loss: Literal["imitation", "value_only"] = _setting(
        DISCRETE, "imitation", "what replay learns"
    )
    replay_updates: int = _setting(DISCRETE, 0, "after each A2C update", low=0, high=1_000)
    priority_exponent: float = _number(DISCRETE, 0.6, "0 replays uniformly", low=0, high=1)
    priority_correction: float = _number(
        DISCRETE, 0.1, "the importance weights' exponent", low=0, high=1
    )

    @property
    def env_name(self) -> str:
        return self.env if isinstance(self.env, str) else getattr(self.env, "__name__", "custom")

    @property
    def seed_numbers(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)

    @property
    def members(self) -> list[Member]:
        """The run's learners: all the seeds, for each point of the grid in turn."""
        return [Member(seed, point) for point in points(self.grid) for seed in self.seed_numbers]

    @property
    def size(self) -> int:
        """How many members there are."""
        return self.seeds * math.prod(map(len, (self.grid or {}).values()))

    @property
    def chunk_ticks(self) -> int:
        """A chunk's length in ticks. In one tick, each environment takes one step."""
        return self.ticks(self.chunk)

    @property
    def chunk_steps(self) -> int:
        return self.chunk_ticks * self.envs_per_seed

    @property
    def on_policy(self) -> bool:
        """Whether each chunk is learned from once, by the very policy that collected it."""
        return self.update != "off_policy"

    @property
    def discrete(self) -> bool:
        return self.policy == "categorical"

    @property
    def critics_rate(self) -> float:
        rate = self.critic_learning_rate
        return self.learning_rate if rate is None else rate

    @property
    def last_step(self) -> int:
        """`steps`, rounded up to whole ticks."""
        return self.ticks(self.steps) * self.envs_per_seed

    @property
    def round_period(self) -> int | None:
        """Steps between the agent's rounds, if it has any."""
        period = self.chunk_steps if self.on_policy else self.round_every
        return period if self.novelty else None

    def ticks(self, steps: int) -> int:
        """How many ticks give each seed at least `steps` steps."""
        return -(-steps // self.envs_per_seed)

    def rows(self, buffer_size: int) -> int:
        """The rows to allocate for a buffer: little more than the run can fill.

        A power of two lets runs of similar length share their compiled programs.
        """
        return min(buffer_size, 1 << (self.last_step - 1).bit_length())

    def numbers(self, point: Mapping[str, float]) -> dict[str, float]:
        """The traced settings that have a value, at a point of the grid."""
        traced = {name: getattr(self, name) for name, about in ABOUT.items() if about.traced}
        return {name: value for name, value in {**traced, **point}.items() if value is not None}


ABOUT: dict[str, About] = {f.name: f.metadata["about"] for f in dataclasses.fields(Config)}

# These say where, how fast and for how long. A run may go on under other values.
FREE = {"out", "steps", "device", "deterministic", "subprocesses", "checkpoint_every"}
FREE |= {"name", "wandb", "wandb_project"}
# Runs that differ in no more than these are seeds of one method, on one task.
INCIDENTAL = FREE | {"seeds", "first_seed", "grid", "log_every", "checkpoints"}
