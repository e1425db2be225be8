"""The algorithms, each as its departures from the defaults in `Config`."""

import re
from typing import Any

from coco_jax import compatibility, envs, validation
from coco_jax.config import Config
from coco_jax.errors import UsageError, unknown

DEFAULT_ALGO = "coco"

_COCO = {"weighting": ("self_imitation", "entropy", "confidence")}
_ACRE = {
    "weighting": (),
    "novelty": "mixture",
    "entropy_term": False,
    "first_to_step": "critics",
    "initialiser": "fan_in",
    "learning_rate": 1e-3,
    "batch_size": 100,
    "update_after": 1_000,
}
# The ACRE paper's baselines are Tonic's.
_TONIC = {"weighting": (), "initialiser": "fan_in", "normalise_obs": True}
_TONIC_OFF_POLICY = _TONIC | {
    "first_to_step": "critics",
    "learning_rate": 1e-3,
    "batch_size": 100,
    "random_steps": 20_000,
    "update_after": 10_000,
}
_DETERMINISTIC = _TONIC_OFF_POLICY | {"policy": "deterministic", "entropy_term": False}
_ON_POLICY = _TONIC | {
    "policy": "gaussian",
    "hidden": (64, 64),
    "activation": "tanh",
    "critic_learning_rate": 1e-3,
    "chunk": 4_096,
    "random_steps": 0,
    "eval_actions": "sampled",
}

PRESETS: dict[str, dict[str, Any]] = {
    "sac": {"weighting": ()},
    "coco": _COCO,
    "coco_sc": {"weighting": ("self_imitation",)},
    "coco_im": {"weighting": ("entropy", "confidence")},
    "lfiw": {"weighting": ("on_policiness",)},
    "discor": {"weighting": ("accumulated_error",)},
    "remern": {"weighting": ("on_policiness", "accumulated_error")},
    "remert": {"weighting": ("on_policiness", "nearness")},
    "acre": _ACRE,
    "acre_rnd": _ACRE | {"novelty": "rnd"},
    "coco_acre": _ACRE | _COCO | {"entropy_term": True},
    "ddpg": _DETERMINISTIC | {"critics": 1},
    "td3": _DETERMINISTIC | {"target_noise": 0.2, "policy_delay": 2},
    "sac_tonic": _TONIC_OFF_POLICY
    | {"policy": "squashed_softplus", "initial_alpha": 0.2, "learn_alpha": False},
    "a2c": _ON_POLICY | {"update": "a2c"},
    "ppo": _ON_POLICY | {"update": "ppo"},
    "trpo": _ON_POLICY | {"update": "trpo", "kl_limit": 0.01},
    "ppo_gmm": _ON_POLICY
    | {
        "update": "ppo",
        "novelty": "mixture",
        "mixture_iterations": 100,
        "policy": "gaussian_linear",
        "hidden": (256, 256),
        "normalise_obs": False,
        "learning_rate": 1e-3,
        "critic_learning_rate": None,
        "chunk": 4_000,
        "clip_ratio": 0.4,
        "kl_stop": "before",
        "value_target": "discounted",
    },
}

_ROLLOUTS = {
    "update": "a2c",
    "policy": "categorical",
    "weighting": (),
    "envs_per_seed": 16,
    "chunk": 80,
    "random_steps": 0,
    "eval_actions": "sampled",
    "learning_rate": 7e-4,
    "hidden": (64, 64),
    "activation": "tanh",
}
_SIL = _ROLLOUTS | {"replay_updates": 4, "batch_size": 512, "buffer_size": 100_000}
DISCRETE_PRESETS: dict[str, dict[str, Any]] = {
    "a2c": _ROLLOUTS,
    "a2c_sil": _SIL,
    "a2c_coco": _SIL | _COCO | {"priority_exponent": 0.0, "si_buffer_size": 20_000},
}
_ATARI = {
    "hidden": (512,),
    "activation": "relu",
    "clip_rewards": True,
    "steps": 5_000_000,
    "eval_every": 250_000,
    "log_every": 10_000,
}
ALGORITHMS = list(PRESETS | DISCRETE_PRESETS)

# An estimator's scale, and so its beta, is its own. Tasks go by their id without its version.
# On-policy advantages are standardised, so there one beta serves any estimator.
_BY_BONUS: dict[Any, dict[str, Any]] = {
    "rnd": {"beta": 50.0, "novelty_sample": 1_000},
    "advantage": {"beta": 1.0},
}
_BY_TASK: dict[tuple[Any, str], dict[str, Any]] = {
    ("mixture", "MountainCarContinuous"): {"beta": 0.01},
    ("rnd", "MountainCarContinuous"): {"beta": 100.0, "rnd_outputs": 4},
    ("advantage", "MountainCarContinuous"): {"beta": 0.05},
}


def preset(algo: str = DEFAULT_ALGO, **settings: Any) -> Config:
    """The settings of `algo` for the task, with `settings` in place of its own."""
    if len(validation.listed(algo)) > 1 or len(validation.listed(settings.get("env"))) > 1:
        raise UsageError("Several algorithms or tasks take several runs. Use coco_jax.study.")
    if str(algo) not in ALGORITHMS:
        raise unknown("algorithm", str(algo), ALGORITHMS)
    given = validation.parse(settings)
    chosen = _own(algo, given) | given
    if chosen.get("update_after") and "random_steps" in given and "update_after" not in given:
        chosen["update_after"] = min(chosen["update_after"], given["random_steps"])
    return compatibility.checked(Config(algo=algo, **suited(chosen) | chosen))


def _own(algo: str, given: dict[str, Any]) -> dict[str, Any]:
    """The algorithm's settings. Those for discrete actions depend on what the task shows."""
    if algo in DISCRETE_PRESETS:
        spec = envs.look_up(Config(algo=algo, **{"weighting": ()} | given)).spec  # type: ignore[arg-type]
        if spec.discrete or algo not in PRESETS:
            return DISCRETE_PRESETS[algo] | (_ATARI if spec.frames else {})
    return PRESETS[algo]


def usual(settings: dict[str, Any]) -> dict[str, Any]:
    """What the algorithm of a stored run sets, as far as that is known without its task."""
    family = DISCRETE_PRESETS if settings["policy"] == "categorical" else PRESETS
    return family.get(settings["algo"], {}) | suited(settings)


def suited(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that follow from the novelty bonus and the task."""
    bonus, task = settings.get("novelty"), re.sub(r".*:|-v\d+$", "", str(settings.get("env")))
    if bonus and settings.get("update", Config.update) != Config.update:
        bonus = "advantage"
    return _BY_BONUS.get(bonus, {}) | _BY_TASK.get((bonus, task), {})
