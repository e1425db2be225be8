"""A2C for discrete actions and, after each of its updates, any self-imitation from a replay."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from coco_jax import lockstep, weighting
from coco_jax.agents import behaviour, losses
from coco_jax.config import Config
from coco_jax.networks import Trainable
from coco_jax.networks.shared import Shared
from coco_jax.replay import Replay, buffer, imitation
from coco_jax.types import Array, Key, Metrics, Spec, Transition, Tree
from coco_jax.weighting import Batch

_LEAST_ROWS = 100  # Replay starts past this many.
_LEAST_DIVISOR = 64  # So that a few imitated samples do not make a large step.


class State(NamedTuple):
    network: Trainable
    memory: imitation.Memory | None
    weighting: Tree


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
        self._network: Any = Shared(
            spec, config.hidden, getattr(nn, config.activation), config.precision
        )
        self._weighting = weighting.build(config, spec)
        self._rmsprop = optax.chain(
            optax.clip_by_global_norm(config.max_gradient_norm),
            optax.scale_by_rms(decay=0.99, eps=1e-5, initial_scale=1),
        )

    def init(self, key: Key) -> State:
        config, (network_key, weighting_key) = self._config, jax.random.split(key)
        params, memory = self._network.init(network_key, self._spec.zeros(1).obs), None
        if config.replay_updates:
            memory = imitation.init(
                self._spec, config.rows(config.buffer_size), config.envs_per_seed
            )
        return State(
            Trainable.of(params, self._rmsprop), memory, self._weighting.init(weighting_key)
        )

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
        state = self._store(state, chunk) if state.memory else state
        if not updates:
            return state, {}
        network, metrics = self._step_on_policy(state.network, chunk)
        state = state._replace(network=network)
        state, more = self._replay(state, replay_key) if state.memory else (state, {})
        return state, metrics | more

    def round(self, state: State, key: Key) -> tuple[State, dict[str, Array]]:
        return state, {}

    def cut_episodes(self, state: State, cut: Array) -> State:
        if not state.memory:
            return state
        replay = buffer.cut_episodes(state.memory.replay, cut)
        return state._replace(memory=state.memory._replace(replay=replay))

    def _rewards(self, steps: Transition) -> Array:
        return jnp.sign(steps.reward) if self._config.clip_rewards else steps.reward

    def _step_on_policy(self, network: Trainable, chunk: Transition) -> tuple[Trainable, Metrics]:
        config = self._config

        def values(obs: Array) -> Array:
            return self._network.apply(network.params, obs).value

        # Returns need the value after the last tick alone, unless a time limit has come before.
        next_value = jax.lax.cond(
            lockstep.largest(jnp.any(chunk.ended & ~chunk.terminated)),
            lambda: jax.lax.map(values, chunk.next_obs),
            lambda: jnp.broadcast_to(values(chunk.next_obs[-1]), chunk.reward.shape),
        )
        learned_from = chunk._replace(reward=self._rewards(chunk))
        returns = losses.lambda_returns(learned_from, next_value, config.gamma, weight=1)

        @functools.partial(jax.grad, has_aux=True)
        def gradient(
            params: Tree, obs: Array, action: Array, returns: Array
        ) -> tuple[Array, Metrics]:
            """Some of the chunk's share of the mean loss, and of the metrics."""
            policy, value, _ = self._network.apply(params, obs)
            each = losses.a2c_loss(
                policy, value, action, returns, (config.entropy_cost, config.value_cost)
            )
            metrics = {
                "entropy": policy.uncertainty(),
                "value": value,
                "critic_loss": (value - returns) ** 2,
            }
            return jax.tree.map(lambda x: x.sum() / chunk.reward.size, (each, metrics))

        data, whole = (
            (chunk.obs, chunk.action, returns),
            functools.partial(gradient, network.params),
        )
        # Frames' activations fit a CPU's cache only one tick at a time.
        on_cpu = functools.partial(_summed, whole) if self._spec.frames else whole
        total, metrics = jax.lax.platform_dependent(*data, cpu=on_cpu, default=whole)
        return network.descend(total, config.learning_rate, self._rmsprop), metrics

    def _store(self, state: State, chunk: Transition) -> State:
        assert state.memory
        memory, admitted = imitation.add(
            self._spec, state.memory, chunk, self._rewards(chunk), self._config.gamma
        )
        if self._config.replay_loss == "imitation":  # No other episode can set a record.
            chunk = chunk._replace(ended=admitted)
        slots, _ = buffer.latest(memory.replay, len(chunk.reward))
        batch = self._batch(state.network.params, memory.replay, slots, chunk)
        return State(state.network, memory, self._weighting.observe(state.weighting, batch))

    def _batch(self, params: Tree, replay: Replay, slots: Array, rows: Transition) -> Batch:
        policy = self._network.apply(params, rows.obs).policy
        return Batch(
            replay, slots, rows, policy, lambda obs: self._network.apply(params, obs).features
        )

    def _replay(self, state: State, key: Key) -> tuple[State, Metrics]:
        """The replay updates, once there are enough rows to draw from."""
        config, memory = self._config, state.memory
        assert memory
        drawable = imitation.has_obs(self._spec, memory.replay)
        drawable &= (
            memory.priorities > 0
            if config.replay_loss == "imitation"
            else imitation.has_next(memory.replay)
        )
        rows = drawable.sum()
        active = rows > _LEAST_ROWS

        @jax.jit
        def update(learned: Tree, key: Key) -> tuple[Tree, Metrics]:
            stepped, metrics = self._step_from_replay(memory, drawable, learned, key)
            # Under vmap, an idle seed comes along with the others. Unchanged arrays are not copied.
            stepped = jax.tree.map(
                lambda new, old: old if new is old else jnp.where(active, new, old),
                stepped,
                learned,
            )
            return stepped, {
                k: jnp.where(active, x / config.replay_updates, 0) for k, x in metrics.items()
            }

        def step(index: Array, carry: tuple[Tree, Metrics]) -> tuple[Tree, Metrics]:
            learned, metrics = update(carry[0], jax.random.fold_in(key, index))
            return learned, jax.tree.map(jnp.add, carry[1], metrics)

        learned = state.network, memory.priorities, state.weighting
        blank = jax.tree.map(jnp.zeros_like, update.eval_shape(learned, key)[1])
        count = config.replay_updates * lockstep.largest(active)
        (network, priorities, weights), metrics = jax.lax.fori_loop(
            0, count, step, (learned, blank)
        )
        state = State(network, memory._replace(priorities=priorities), weights)
        return state, metrics | {"replay_size": rows}

    def _step_from_replay(
        self, memory: imitation.Memory, drawable: Array, learned: Tree, key: Key
    ) -> tuple[Tree, Metrics]:
        network, priorities, weights = learned
        config, (slots_key, weighting_key) = self._config, jax.random.split(key)
        imitates, size = config.replay_loss == "imitation", config.batch_size
        odds = jnp.where(drawable, priorities if imitates else 1.0, 0)
        slots, importance = imitation.sample(
            odds, slots_key, size, config.priority_exponent, config.priority_correction
        )
        used = (jnp.arange(size) < drawable.sum()) & (importance > 0)
        rows, target = (
            imitation.transitions(self._spec, memory.replay, slots),
            memory.returns[slots],
        )
        if not imitates:
            ahead = self._network.apply(network.params, rows.next_obs).value
            target = losses.bellman_target(
                self._rewards(rows), rows.terminated, config.gamma, ahead
            )
        batch, drawn = (
            self._batch(network.params, memory.replay, slots, rows),
            self._weighting.draw(weights, weighting_key),
        )

        def loss(params: Tree) -> tuple[Array, Any]:
            policy, value, _ = self._network.apply(params, rows.obs)
            gain = jax.lax.stop_gradient(target - value)
            omega, state, metrics = self._weighting.update(
                weights, batch._replace(td_error=-gain[None]), drawn
            )
            if imitates:
                each = losses.imitation_loss(
                    policy, value, rows.action, target, config.entropy_cost
                )
                divisor = jnp.maximum(jnp.sum(used & (gain > 0)), _LEAST_DIVISOR)
            else:
                each, divisor = config.value_cost * (value - target) ** 2, used.sum()
            return jnp.sum(used * importance * omega * each) / divisor, (gain, state, metrics)

        network, value, (gain, weights, metrics) = network.step(
            loss, config.learning_rate, self._rmsprop
        )
        if imitates:
            renewed = jnp.clip(gain, imitation.LEAST_PRIORITY, 1)
            priorities = priorities.at[jnp.where(used, slots, len(priorities))].set(
                renewed, mode="drop"
            )
        metrics |= {"replay_error": value, "imitated_share": jnp.mean(gain > 0, where=used)}
        return (network, priorities, weights), metrics
