"""CoCo's self-imitation factor: more weight on samples that resemble the best episodes."""

from typing import NamedTuple

import jax.numpy as jnp
import optax

from coco_jax.config import Config
from coco_jax.networks import Trainable
from coco_jax.replay import ring
from coco_jax.types import Array, Key, Metrics, Spec
from coco_jax.weighting import record_episodes
from coco_jax.weighting.base import Batch, Weighting
from coco_jax.weighting.classifier import Classifier


class State(NamedTuple):
    records: record_episodes.Records
    classifier: Trainable


def self_imitation(config: Config, spec: Spec) -> Weighting:
    """A function of the classifier's logit. Until an episode ends it is 1, and nothing learns."""
    classifier = Classifier(config, spec)

    def init(key: Key) -> State:
        return State(record_episodes.init(config, spec), classifier.init(key))

    def observe(state: State, chunk: Batch) -> State:
        return state._replace(records=record_episodes.observe(config, state.records, chunk))

    def draw(state: State, key: Key) -> Array:
        return ring.sample(state.records.pairs, key, config.batch_size)

    def update(state: State, batch: Batch, slots: Array) -> tuple[Array, State, Metrics]:
        pairs = state.records.pairs
        weights, stepped, loss = classifier.weigh(
            state.classifier, batch, record_episodes.examples(spec, pairs, slots)
        )
        active = pairs.size > 0
        weights = jnp.where(active, weights, 1)
        state = state._replace(classifier=optax.tree.where(active, stepped, state.classifier))
        metrics = {
            "weight_self_imitation": weights.mean(),
            "classifier_loss": jnp.where(active, loss, 0),
            "si_size": pairs.size,
        }
        return weights, state, metrics

    return Weighting(update, init, observe, draw)
