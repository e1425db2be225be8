"""The weight on each sample's Bellman error: a normalised product of small factors."""

from coco_jax import parts
from coco_jax.config import Config
from coco_jax.types import Spec
from coco_jax.weighting.accumulated_error import accumulated_error
from coco_jax.weighting.base import Batch, Weighting, product
from coco_jax.weighting.confidence import confidence
from coco_jax.weighting.entropy import entropy
from coco_jax.weighting.nearness import nearness
from coco_jax.weighting.on_policiness import on_policiness
from coco_jax.weighting.self_imitation import self_imitation

__all__ = ["FACTORS", "Batch", "Weighting", "build", "product"]

FACTORS = {
    "self_imitation": self_imitation,
    "entropy": entropy,
    "confidence": confidence,
    "on_policiness": on_policiness,
    "accumulated_error": accumulated_error,
    "nearness": nearness,
}


def build(config: Config, spec: Spec) -> Weighting:
    """The product of the factors in `config.weighting`."""
    factories = [parts.resolve("weighting", part, FACTORS) for part in config.weighting]
    return product([factory(config, spec) for factory in factories])
