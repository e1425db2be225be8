"""ACRE's exploration bonus: an estimator scores states, and a network learns their return."""

from coco_jax import parts
from coco_jax.config import Config
from coco_jax.novelty import mixture
from coco_jax.novelty.base import Estimator
from coco_jax.novelty.density import density
from coco_jax.novelty.returns import NoveltyReturn
from coco_jax.novelty.rnd import rnd
from coco_jax.novelty.scoring import Scorer
from coco_jax.types import Spec

__all__ = ["ESTIMATORS", "Estimator", "NoveltyReturn", "Scorer", "build", "mixture", "scorer"]

ESTIMATORS = {"mixture": density, "rnd": rnd}


def build(config: Config, spec: Spec) -> NoveltyReturn | None:
    return NoveltyReturn(config, its) if (its := scorer(config, spec)) else None


def scorer(config: Config, spec: Spec) -> Scorer | None:
    if not config.novelty:
        return None
    return Scorer(config, spec, parts.resolve("novelty estimator", config.novelty, ESTIMATORS))
