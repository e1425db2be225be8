"""A2C for discrete actions and, after each of its updates, any self-imitation from a replay."""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from coco_jax import lockstep
from coco_jax.agents import behaviour, losses
from coco_jax.agents.imitator import Imitator, State
from coco_jax.config import Config
from coco_jax.networks import Trainable
from coco_jax.networks.shared import Shared
from coco_jax.replay import buffer
from coco_jax.types import Array, Key, Metrics, Spec, Transition, Tree


def _summed(function: Callable[..., Tree], *arrays: Array) -> Tree:
    """The sum of `function` over the leading axis of `arrays`."""
    zeros = optax.tree.zeros_like(jax.eval_shape(function, *(x[0] for x in arrays)))
    return jax.lax.scan(
        lambda total, x: (optax.tree.add(total, function(*x)), None), zeros, arrays
    )[0]


class DiscreteAgent:
    """Implements `Agent`."""

    def __init__(self, config: Config, spec: Spec) -> None:
        self._config, self._spec = config, spec
        activation = getattr(nn, config.activation)
        self._network: Any = Shared(spec, config.hidden, activation, config.precision)
        self._rmsprop = optax.chain(
            optax.clip_by_global_norm(config.max_gradient_norm),
            optax.scale_by_rms(decay=0.99, eps=1e-5, initial_scale=1),
        )
        self._imitator = Imitator(config, spec, self._network, self._rmsprop)

    def init(self, key: Key) -> State:
        network_key, imitator_key = jax.random.split(key)
        params = self._network.init(network_key, self._spec.zeros(1).obs)
        return self._imitator.init(Trainable.of(params, self._rmsprop), imitator_key)

    def policy(self, state: State) -> Tree:
        return state.network.params

    def act(self, policy: Tree, obs: Array, noise: Array) -> Array:
        return self._network.clone(precision="float32").apply(policy, obs).policy.action(noise)

    def learn(
        self, state: State, chunk: Transition, key: Key, updates: int
    ) -> tuple[State, Metrics]:
        noise_key, replay_key = jax.random.split(key)
        chunk = behaviour.perceived(self._config, chunk, noise_key)
        chosen = jax.nn.one_hot(chunk.action.argmax(axis=-1), self._spec.action_size)
        chunk = chunk._replace(action=chosen)  # Random steps come as a value for each action.
        state = self._imitator.store(state, chunk) if state.memory else state
        if not updates:
            return state, {}
        network, metrics = self._step_on_policy(state.network, chunk)
        state = state._replace(network=network)
        state, more = self._imitator.replay(state, replay_key) if state.memory else (state, {})
        return state, metrics | more

    def round(self, state: State, key: Key) -> tuple[State, dict[str, Array]]:
        return state, {}

    def cut_episodes(self, state: State, cut: Array) -> State:
        if not state.memory:
            return state
        replay = buffer.cut_episodes(state.memory.replay, cut)
        return state._replace(memory=state.memory._replace(replay=replay))

    def _step_on_policy(self, network: Trainable, chunk: Transition) -> tuple[Trainable, Metrics]:
        config = self._config
        costs = config.entropy_cost, config.value_cost

        def values(obs: Array) -> Array:
            return self._network.apply(network.params, obs).value

        # Returns need the value after the last tick alone, unless a time limit has come before.
        next_value = jax.lax.cond(
            lockstep.largest(jnp.any(chunk.ended & ~chunk.terminated)),
            lambda: jax.lax.map(values, chunk.next_obs),
            lambda: jnp.broadcast_to(values(chunk.next_obs[-1]), chunk.reward.shape),
        )
        learned_from = chunk._replace(reward=behaviour.clipped(config, chunk.reward))
        returns = losses.lambda_returns(learned_from, next_value, config.gamma, weight=1)

        @functools.partial(jax.grad, has_aux=True)
        def gradient(
            params: Tree, obs: Array, action: Array, returns: Array
        ) -> tuple[Array, Metrics]:
            """Some of the chunk's share of the mean loss, and of the metrics."""
            policy, value, _ = self._network.apply(params, obs)
            each = losses.a2c_loss(policy, value, action, returns, costs)
            metrics = {
                "entropy": policy.uncertainty(),
                "value": value,
                "critic_loss": (value - returns) ** 2,
            }
            return jax.tree.map(lambda x: x.sum() / chunk.reward.size, (each, metrics))

        data = chunk.obs, chunk.action, returns
        whole = functools.partial(gradient, network.params)
        # Frames' activations fit a CPU's cache only one tick at a time.
        on_cpu = functools.partial(_summed, whole) if self._spec.frames else whole
        total, metrics = jax.lax.platform_dependent(*data, cpu=on_cpu, default=whole)
        return network.descend(total, config.learning_rate, self._rmsprop), metrics
