"""Off-policy reinforcement learning in JAX, with many seeds at once."""

from coco_jax.agents import preset
from coco_jax.config import Config
from coco_jax.errors import RunError, UsageError
from coco_jax.novelty import Estimator
from coco_jax.reporting.result import Result
from coco_jax.training.run import train
from coco_jax.weighting import Weighting

__all__ = [
    "Config",
    "Estimator",
    "Result",
    "RunError",
    "UsageError",
    "Weighting",
    "preset",
    "train",
]
