"""The algorithms, each as its departures from the defaults in `Config`."""

from typing import Any

from coco_jax import validation
from coco_jax.config import Config
from coco_jax.errors import unknown

DEFAULT_ALGO = "coco"

PRESETS: dict[str, dict[str, Any]] = {
    "sac": {"weighting": ()},
    "coco": {"weighting": ("self_imitation", "entropy", "confidence")},
    "coco_sc": {"weighting": ("self_imitation",)},
    "coco_im": {"weighting": ("entropy", "confidence")},
}


def preset(algo: str = DEFAULT_ALGO, **settings: Any) -> Config:
    """The settings of `algo`, with `settings` in place of its own."""
    if algo not in PRESETS:
        raise unknown("algorithm", str(algo), PRESETS)
    return validation.checked(Config(algo=algo, **PRESETS[algo] | validation.parse(settings)))
