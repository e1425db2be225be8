"""Checkpoints from which a run goes on exactly as if it had never stopped."""

from coco_jax.training.checkpoints.manager import Checkpoints

__all__ = ["Checkpoints"]
