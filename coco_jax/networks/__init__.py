"""Flax Linen modules, policies' distributions, and parameters with their optimiser."""

from coco_jax.networks.distributions import Categorical, Deterministic, Gaussian, TanhGaussian
from coco_jax.networks.modules import MLP, Actor, Critics, Values, perceptron
from coco_jax.networks.moments import Moments, normaliser
from coco_jax.networks.trainable import Trainable

__all__ = [
    "MLP",
    "Actor",
    "Categorical",
    "Critics",
    "Deterministic",
    "Gaussian",
    "Moments",
    "TanhGaussian",
    "Trainable",
    "Values",
    "normaliser",
    "perceptron",
]
