"""Random network distillation: a state is novel where a fixed random network is hard to predict."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from coco_jax.config import Config
from coco_jax.networks import MLP, Moments, Trainable
from coco_jax.novelty.base import Estimator
from coco_jax.types import Array, Key, Metrics, Tree

_INPUT_LIMIT = 5.0


class State(NamedTuple):
    target: Tree
    predictor: Trainable
    moments: Moments


def rnd(config: Config, size: int) -> Estimator:
    """The predictor's mean squared error, on inputs scaled by their running moments."""
    network: Any = MLP(
        config.rnd_hidden, config.rnd_outputs, initialiser=config.initialiser, activation=jnp.tanh
    )

    def init(key: Key) -> State:
        target, predictor = (network.init(k, jnp.zeros(size)) for k in jax.random.split(key))
        moments = Moments.init(1 if config.rnd_scaling == "pooled" else size)
        return State(target, Trainable.of(predictor), moments)

    def observe(state: State, inputs: Array) -> State:
        return state._replace(moments=state.moments.updated(inputs))

    def problem(state: State, inputs: Array) -> tuple[Array, Array]:
        scaled = jnp.clip(state.moments.normalise(inputs), -_INPUT_LIMIT, _INPUT_LIMIT)
        return scaled, network.apply(state.target, scaled)

    def errors(params: Tree, scaled: Array, answers: Array) -> Array:
        return jnp.mean((network.apply(params, scaled) - answers) ** 2, axis=-1)

    def fit(state: State, inputs: Array, key: Key) -> tuple[State, Metrics]:
        posed = problem(state, inputs)
        predictor, loss = state.predictor.fit(
            lambda params: errors(params, *posed).mean(), config.learning_rate, config.novelty_steps
        )
        return state._replace(predictor=predictor), {"rnd_loss": loss}

    def score(state: State, inputs: Array) -> Array:
        return errors(state.predictor.params, *problem(state, inputs))

    return Estimator(init, fit, score, observe)
