"""LFIW's factor (Sinha et al., 2022): more weight on samples that resemble the newest ones."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from coco_jax.config import Config
from coco_jax.networks import Trainable
from coco_jax.replay import buffer, ring
from coco_jax.types import Array, Key, Metrics, Spec
from coco_jax.weighting.base import Batch, Weighting
from coco_jax.weighting.classifier import Classifier


class State(NamedTuple):
    classifier: Trainable
    recent: Array  # How many of the replay's newest rows count. They need no buffer of their own.


def on_policiness(config: Config, spec: Spec) -> Weighting:
    classifier = Classifier(config, spec)

    def observe(state: State, chunk: Batch) -> State:
        return state._replace(recent=jnp.minimum(chunk.replay.ring.size, config.recent_size))

    def draw(state: State, key: Key) -> Array:
        return jax.random.randint(key, (config.batch_size,), 0, state.recent)

    def update(state: State, batch: Batch, ages: Array) -> tuple[Array, State, Metrics]:
        rows = buffer.transitions(batch.replay, ring.slots_at(batch.replay.ring, ages)[0])
        weights, stepped, loss = classifier.weigh(state.classifier, batch, (rows.obs, rows.action))
        metrics = {"weight_on_policiness": weights.mean(), "on_policiness_loss": loss}
        return weights, state._replace(classifier=stepped), metrics

    return Weighting(update, lambda key: State(classifier.init(key), jnp.int32(0)), observe, draw)
