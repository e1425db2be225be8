"""Off-policy reinforcement learning in JAX, with many seeds at once."""

from coco_jax.comparison.report import report
from coco_jax.config import Config
from coco_jax.errors import RunError, UsageError
from coco_jax.novelty import Estimator
from coco_jax.policies.stored import Policy, load_policy
from coco_jax.presets import preset
from coco_jax.reporting.result import Result
from coco_jax.studies import Study, study
from coco_jax.training.run import plan, train
from coco_jax.weighting import Weighting

__all__ = [
    "Config",
    "Estimator",
    "Policy",
    "Result",
    "RunError",
    "Study",
    "UsageError",
    "Weighting",
    "load_policy",
    "plan",
    "preset",
    "report",
    "study",
    "train",
]
