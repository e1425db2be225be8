"""DisCor's factor (Kumar et al., 2020): less weight where the target has inherited more error."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from coco_jax.config import Config
from coco_jax.networks import MLP, Critics, Trainable
from coco_jax.types import Array, Key, Metrics, Spec, Tree
from coco_jax.weighting.base import Batch, Weighting

_LEAST_TEMPERATURE = 1e-6


class State(NamedTuple):
    """One of each for every critic."""

    errors: Trainable
    target_errors: Tree
    temperature: Array


def accumulated_error(config: Config, spec: Spec) -> Weighting:
    networks = Critics(MLP(config.error_hidden, precision=config.precision), config.critics)

    def init(key: Key) -> State:
        params = networks.init(key, *spec.zeros()[:2])
        temperature = jnp.full(config.critics, config.error_temperature, jnp.float32)
        return State(Trainable.of(params), params, temperature)

    def draw(state: State, key: Key) -> Array:
        return jax.random.normal(key, (2, config.batch_size, spec.action_size))

    def update(state: State, batch: Batch, noises: Array) -> tuple[Array, State, Metrics]:
        rows, td_error, next_action = batch.transitions, batch.td_error, batch.next_action
        assert td_error is not None and next_action

        def inherited(noise: Array) -> Array:
            next_obs = batch.normalise(rows.next_obs)
            ahead = networks.apply(state.target_errors, next_obs, next_action(noise))
            return config.gamma * jnp.where(rows.terminated, 0, ahead)

        weights = jax.nn.softmax(-inherited(noises[0]) / state.temperature[:, None])
        target = abs(td_error) + inherited(noises[1])

        def loss(params: Tree) -> tuple[Array, Array]:
            errors = networks.apply(params, batch.normalise(rows.obs), rows.action)
            return jnp.mean((errors - target) ** 2, axis=1).sum(), errors.mean(axis=1)

        errors, value, means = state.errors.step(loss, config.error_learning_rate)
        targets = optax.incremental_update(errors.params, state.target_errors, config.polyak)
        temperature = state.temperature + config.polyak * (means - state.temperature)
        state = State(errors, targets, jnp.maximum(temperature, _LEAST_TEMPERATURE))
        return weights, state, {"error_loss": value, "error_scale": state.temperature.mean()}

    return Weighting(update, init, draw=draw)
