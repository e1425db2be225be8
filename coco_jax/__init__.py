"""Off-policy reinforcement learning in JAX, with many seeds at once."""

from coco_jax.agents import preset
from coco_jax.config import Config
from coco_jax.errors import RunError, UsageError
from coco_jax.reporting.result import Result
from coco_jax.training.run import train

__all__ = ["Config", "Result", "RunError", "UsageError", "preset", "train"]
