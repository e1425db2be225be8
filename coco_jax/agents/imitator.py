"""Self-imitation for discrete actions: the updates from a replay that follow each of A2C's."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from coco_jax import lockstep, weighting
from coco_jax.agents import behaviour, losses
from coco_jax.config import Config
from coco_jax.networks import Trainable
from coco_jax.replay import Replay, buffer, imitation
from coco_jax.types import Array, Key, Metrics, Spec, Transition, Tree
from coco_jax.weighting import Batch

_LEAST_ROWS = 100  # Replay starts past this many.
_LEAST_DIVISOR = 64  # So that a few imitated samples do not make a large step.


class State(NamedTuple):
    """A discrete agent's. Plain A2C has no memory."""

    network: Trainable
    memory: imitation.Memory | None
    weighting: Tree


class Imitator:
    def __init__(
        self, config: Config, spec: Spec, network: Any, scaling: optax.GradientTransformation
    ) -> None:
        self._config, self._spec, self._network, self._scaling = config, spec, network, scaling
        self._weighting = weighting.build(config, spec)
        self._imitates = config.replay_loss == "imitation"

    def init(self, network: Trainable, key: Key) -> State:
        config, memory = self._config, None
        if config.replay_updates:
            rows = config.rows(config.buffer_size)
            memory = imitation.init(self._spec, rows, config.envs_per_seed)
        return State(network, memory, self._weighting.init(key))

    def store(self, state: State, chunk: Transition) -> State:
        assert state.memory
        config, rewards = self._config, behaviour.clipped(self._config, chunk.reward)
        memory, admitted = imitation.add(self._spec, state.memory, chunk, rewards, config.gamma)
        if self._imitates:  # No other episode can set a record.
            chunk = chunk._replace(ended=admitted)
        slots, _ = buffer.latest(memory.replay, len(chunk.reward))
        batch = self._batch(state.network.params, memory.replay, slots, chunk)
        return State(state.network, memory, self._weighting.observe(state.weighting, batch))

    def replay(self, state: State, key: Key) -> tuple[State, Metrics]:
        """The replay updates, once there are enough rows to draw from."""
        updates, memory = self._config.replay_updates, state.memory
        assert memory
        drawable = imitation.has_obs(self._spec, memory.replay)
        drawable &= memory.priorities > 0 if self._imitates else imitation.has_next(memory.replay)
        rows = drawable.sum()
        active = rows > _LEAST_ROWS

        def if_active(new: Array, old: Array) -> Array:
            """Under vmap, an idle seed comes along. Unchanged arrays are not copied."""
            return old if new is old else jnp.where(active, new, old)

        @jax.jit
        def update(learned: Tree, key: Key) -> tuple[Tree, Metrics]:
            stepped, metrics = self._step(memory, drawable, learned, key)
            stepped = jax.tree.map(if_active, stepped, learned)
            return stepped, {k: jnp.where(active, x / updates, 0) for k, x in metrics.items()}

        def step(index: Array, carry: tuple[Tree, Metrics]) -> tuple[Tree, Metrics]:
            learned, metrics = update(carry[0], jax.random.fold_in(key, index))
            return learned, jax.tree.map(jnp.add, carry[1], metrics)

        learned = state.network, memory.priorities, state.weighting
        start = learned, jax.tree.map(jnp.zeros_like, update.eval_shape(learned, key)[1])
        count = updates * lockstep.largest(active)
        (network, priorities, weights), metrics = jax.lax.fori_loop(0, count, step, start)
        state = State(network, memory._replace(priorities=priorities), weights)
        return state, metrics | {"replay_size": rows}

    def _step(
        self, memory: imitation.Memory, drawable: Array, learned: Tree, key: Key
    ) -> tuple[Tree, Metrics]:
        network, priorities, weights = learned
        config, (slots_key, weighting_key) = self._config, jax.random.split(key)
        odds = jnp.where(drawable, priorities if self._imitates else 1.0, 0)
        slots, importance = imitation.sample(
            odds, slots_key, config.batch_size, config.priority_exponent, config.priority_correction
        )
        used = (jnp.arange(config.batch_size) < drawable.sum()) & (importance > 0)
        rows = imitation.transitions(self._spec, memory.replay, slots)
        target = memory.returns[slots]
        if not self._imitates:
            ahead = self._network.apply(network.params, rows.next_obs).value
            rewards = behaviour.clipped(config, rows.reward)
            target = losses.bellman_target(rewards, rows.terminated, config.gamma, ahead)
        batch = self._batch(network.params, memory.replay, slots, rows)
        drawn = self._weighting.draw(weights, weighting_key)

        def loss(params: Tree) -> tuple[Array, Any]:
            policy, value, _ = self._network.apply(params, rows.obs)
            gain = jax.lax.stop_gradient(target - value)
            seen = batch._replace(td_error=-gain[None])
            omega, state, metrics = self._weighting.update(weights, seen, drawn)
            if self._imitates:
                cost = config.entropy_cost
                each = losses.imitation_loss(policy, value, rows.action, target, cost)
                divisor = jnp.maximum(jnp.sum(used & (gain > 0)), _LEAST_DIVISOR)
            else:
                each, divisor = config.value_cost * (value - target) ** 2, used.sum()
            return jnp.sum(used * importance * omega * each) / divisor, (gain, state, metrics)

        network, value, aux = network.step(loss, config.learning_rate, self._scaling)
        gain, weights, metrics = aux
        if self._imitates:
            renewed = jnp.clip(gain, imitation.LEAST_PRIORITY, 1)
            written = jnp.where(used, slots, len(priorities))
            priorities = priorities.at[written].set(renewed, mode="drop")
        metrics |= {"replay_error": value, "imitated_share": jnp.mean(gain > 0, where=used)}
        return (network, priorities, weights), metrics

    def _batch(self, params: Tree, replay: Replay, slots: Array, rows: Transition) -> Batch:
        policy = self._network.apply(params, rows.obs).policy
        return Batch(
            replay, slots, rows, policy, lambda obs: self._network.apply(params, obs).features
        )
