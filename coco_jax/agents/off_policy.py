"""An agent that stores each chunk in a replay buffer and learns from uniform batches."""

from typing import NamedTuple

import jax

from coco_jax.agents import behaviour
from coco_jax.agents.actor_critic import ActorCritic, Learned
from coco_jax.agents.update import update
from coco_jax.config import Config
from coco_jax.networks import normaliser
from coco_jax.replay import Replay, buffer
from coco_jax.types import Array, Key, Metrics, Spec, Transition, Tree


class State(NamedTuple):
    replay: Replay
    learned: Learned


class OffPolicyAgent:
    """Implements `Agent`."""

    def __init__(self, config: Config, spec: Spec) -> None:
        self._config, self._spec = config, spec
        self._model = ActorCritic(config, spec)

    def init(self, key: Key) -> State:
        config = self._config
        replay = buffer.init(self._spec, config.rows(config.buffer_size), config.envs_per_seed)
        return State(replay, self._model.init(key))

    def policy(self, state: State) -> Tree:
        return behaviour.snapshot(self._config, state.learned.actor, state.learned.moments)

    def act(self, policy: Tree, obs: Array, noise: Array) -> Array:
        return behaviour.act(self._config, policy, obs, noise)

    def learn(
        self, state: State, chunk: Transition, key: Key, updates: int
    ) -> tuple[State, Metrics]:
        store_key, updates_key = jax.random.split(key)
        replay, learned = state = self._store(state, chunk, store_key)
        if not updates:
            return state, {}
        keys = jax.random.split(updates_key, updates)
        drawn = jax.vmap(lambda key: self._model.draw(learned, replay, key))(keys)
        learned, metrics = jax.lax.scan(
            lambda learned, drawn: update(self._model, learned, replay, drawn), learned, drawn
        )
        return State(replay, learned), {name: values.mean() for name, values in metrics.items()}

    def round(self, state: State, key: Key) -> tuple[State, dict[str, Array]]:
        replay, learned = state
        assert self._model.novelty
        novelty, view = self._model.novelty.round(
            learned.novelty, replay, normaliser(learned.moments), key
        )
        return State(replay, learned._replace(novelty=novelty)), view

    def cut_episodes(self, state: State, cut: Array) -> State:
        return state._replace(replay=buffer.cut_episodes(state.replay, cut))

    def _store(self, state: State, chunk: Transition, key: Key) -> State:
        model, learned = self._model, state.learned
        replay = buffer.add(state.replay, behaviour.perceived(self._config, chunk, key))
        stored = model.batch(learned, replay, buffer.latest(replay, len(chunk.reward))[0])
        learned = learned._replace(
            weighting=model.weighting.observe(learned.weighting, stored),
            novelty=model.novelty.observe(learned.novelty, chunk) if model.novelty else None,
            moments=learned.moments.updated(chunk.obs) if learned.moments else None,
        )
        return State(replay, learned)
