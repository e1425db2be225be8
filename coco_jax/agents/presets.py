"""The algorithms, each as its departures from the defaults in `Config`."""

import re
from typing import Any

from coco_jax import validation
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

PRESETS: dict[str, dict[str, Any]] = {
    "sac": {"weighting": ()},
    "coco": _COCO,
    "coco_sc": {"weighting": ("self_imitation",)},
    "coco_im": {"weighting": ("entropy", "confidence")},
    "acre": _ACRE,
    "acre_rnd": _ACRE | {"novelty": "rnd"},
    "coco_acre": _ACRE | _COCO | {"entropy_term": True},
}

# An estimator's scale, and so its beta, is its own. Tasks go by their id without its version.
_BY_ESTIMATOR: dict[Any, dict[str, Any]] = {"rnd": {"beta": 50.0, "novelty_sample": 1_000}}
_BY_TASK: dict[tuple[Any, str], dict[str, Any]] = {
    ("mixture", "MountainCarContinuous"): {"beta": 0.01},
    ("rnd", "MountainCarContinuous"): {"beta": 100.0, "rnd_outputs": 4},
}


def preset(algo: str = DEFAULT_ALGO, **settings: Any) -> Config:
    """The settings of `algo` for the task, with `settings` in place of its own."""
    if len(validation.listed(algo)) > 1 or len(validation.listed(settings.get("env"))) > 1:
        raise UsageError("Several algorithms or tasks take several runs. Use coco_jax.study.")
    if str(algo) not in PRESETS:
        raise unknown("algorithm", str(algo), PRESETS)
    chosen = PRESETS[algo] | validation.parse(settings)
    for_task = suited(chosen.get("novelty"), chosen.get("env"))
    return validation.checked(Config(algo=algo, **for_task | chosen))


def suited(estimator: Any, env: Any) -> dict[str, Any]:
    """The settings that follow from the novelty estimator and the task."""
    task = re.sub(r".*:|-v\d+$", "", str(env))
    return _BY_ESTIMATOR.get(estimator, {}) | _BY_TASK.get((estimator, task), {})
