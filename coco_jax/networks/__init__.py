"""Flax Linen modules, the policy's distribution, and parameters with their optimiser."""

from coco_jax.networks.distributions import TanhGaussian
from coco_jax.networks.modules import MLP, Actor, Critics, perceptron
from coco_jax.networks.moments import Moments
from coco_jax.networks.trainable import Trainable

__all__ = ["MLP", "Actor", "Critics", "Moments", "TanhGaussian", "Trainable", "perceptron"]
