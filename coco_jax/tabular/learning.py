"""Epsilon-greedy Q-learning for one seed, with a weighted replay after each episode."""

from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp

from coco_jax import lockstep
from coco_jax.config import Config
from coco_jax.replay import Ring, ring
from coco_jax.tabular.worlds import ACTIONS, World
from coco_jax.types import Array, Key
from coco_jax.weighting.confidence import from_counts
from coco_jax.weighting.entropy import min_max_scaled

LONGEST_EPISODE = 100
BLOCK = 100  # Episodes per map of visits.
_FAVOURED_ROWS = {"on_policiness": 1_000, "coco": 2_000, "coco_sc": 2_000}


class Settings(NamedTuple):
    method: Literal["on_policiness", "coco", "coco_sc"]
    gamma: float = 0.5
    epsilon: float = 0.1
    temperature: float = Config.classifier_temperature
    step_size: float = 0.1


class State(NamedTuple):
    q: Array  # By pair, which is `cell * ACTIONS + action`.
    history: Ring  # Every move, with the steps that followed it in its episode.
    draws: Array  # Of each row of the history.
    seen: Array  # Each pair's count in the history.
    favoured: Ring  # The newest pairs or, for CoCo, those of record episodes.
    liked: Array  # Each pair's count among those.
    best_return: Array


class Outcome(NamedTuple):
    """By episode, but for `visits`."""

    returns: Array
    td_error: Array  # Its mean size, over the episode's own steps.
    path_q: Array  # [episode, move of the best path]
    solved: Array  # Whether the greedy policy then takes the best path.
    visits: Array  # [block of episodes, cell]


class Learner:
    def __init__(self, world: World, settings: Settings) -> None:
        self._world, self._settings, self._pairs = world, settings, world.cells * ACTIONS
        self._next_state, self._reward, self._terminated = map(jnp.asarray, world[1:4])

    def run(self, seed: Array, blocks: int) -> Outcome:
        def block(state: State, key: Key) -> tuple[State, Outcome]:
            after, facts = jax.lax.scan(self._episode, state, jax.random.split(key, BLOCK))
            return after, Outcome(
                *facts, (after.seen - state.seen).reshape(-1, ACTIONS).sum(axis=1)
            )

        keys = jax.random.split(jax.random.key(seed), blocks)
        _, outcome = jax.lax.scan(block, self.init(blocks * BLOCK), keys)
        by_episode = jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), outcome)
        return by_episode._replace(visits=outcome.visits)

    def init(self, episodes: int) -> State:
        rows, counts = episodes * LONGEST_EPISODE, jnp.zeros(self._pairs, jnp.int32)
        return State(
            q=jnp.zeros(self._pairs, jnp.float32),
            history=ring.init((jnp.int16(0), jnp.int8(0)), rows),
            draws=jnp.zeros(rows, jnp.int16),
            seen=counts,
            favoured=ring.init(jnp.int32(0), _FAVOURED_ROWS[self._settings.method]),
            liked=counts,
            best_return=jnp.float32(-jnp.inf),
        )

    def backup(self, q: Array, move: Array, weight: Array) -> tuple[Array, Array]:
        """`Q += min(1, step_size * weight) * error`. Also gives that error."""
        settings, pair = self._settings, move % self._pairs
        ahead = jnp.where(self._terminated[move], 0, self._values(q, self._next_state[move]).max())
        error = self._reward[move] + settings.gamma * ahead - q[pair]
        return q.at[pair].add(jnp.minimum(settings.step_size * weight, 1) * error), error

    def store(self, state: State, moves: Array, length: Array) -> State:
        """Takes in an episode: the first `length` of `moves`."""
        order, pairs = jnp.arange(LONGEST_EPISODE), moves % self._pairs
        made = order < length
        total = jnp.where(made, self._reward[moves], 0).sum()
        kept = made & ((total >= state.best_return) | (self._settings.method == "on_policiness"))
        slots, overwritten = ring.slots_at(state.favoured, state.favoured.capacity - 1 - order)
        lost = ring.take(state.favoured.rows, slots)
        row = moves.astype(jnp.int16), (length - 1 - order).astype(jnp.int8)
        return state._replace(
            history=ring.add(state.history, row, keep=made),
            seen=state.seen.at[pairs].add(made),
            favoured=ring.add(state.favoured, pairs, keep=kept),
            liked=state.liked.at[pairs].add(kept).at[lost].subtract(kept & overwritten),
            best_return=jnp.maximum(state.best_return, total),
        )

    def weigh(self, state: State, slots: Array, used: Array) -> tuple[State, Array, Array]:
        """The moves at `slots`, and their weights: of mean 1 where `used`, and else 0."""
        slots = jnp.where(used, slots, slots[0])
        moves, steps_to_end = (x.astype(jnp.int32) for x in ring.take(state.history.rows, slots))
        pairs = moves % self._pairs
        # The ratio of frequencies, but for a constant that the mean takes out.
        ratio = (state.liked[pairs] + 1) / (state.seen[pairs] + 1)
        weights = ratio ** (1 / self._settings.temperature)
        if self._settings.method == "coco":
            state = state._replace(draws=state.draws.at[slots].add(used.astype(jnp.int16)))
            q = state.q.reshape(-1, ACTIONS)[pairs // ACTIONS].T
            log_policy = jax.nn.log_softmax(q, axis=0)
            weights *= min_max_scaled(-jnp.sum(jnp.exp(log_policy) * log_policy, axis=0))
            counts = steps_to_end + state.draws[slots]
            weights *= from_counts(counts, Config.confidence_decay)
        return state, moves, weights * used / weights.mean(where=used)

    def _episode(self, state: State, key: Key) -> tuple[State, tuple[Array, Array, Array, Array]]:
        play_key, replay_key = jax.random.split(key)
        q, moves, length, error = self._play(state.q, play_key)
        made = jnp.arange(LONGEST_EPISODE) < length
        state = self.store(state._replace(q=q), moves, length)
        slots = ring.sample(state.history, replay_key, LONGEST_EPISODE)
        state, replayed, weights = self.weigh(state, slots, made)
        q = jax.lax.fori_loop(
            0, lockstep.largest(length), lambda i, q: self.backup(q, replayed[i], weights[i])[0], q
        )
        path = self._world.walk(self._world.best_path)
        rivals = q.reshape(-1, ACTIONS)[path // ACTIONS]
        solved = jnp.sum(rivals >= q[path][:, None]) == len(path)
        total = jnp.where(made, self._reward[moves], 0).sum()
        return state._replace(q=q), (total, error / length, q[path], solved)

    def _play(self, q: Array, key: Key) -> tuple[Array, Array, Array, Array]:
        """One episode, learning as it goes: Q, its moves, its length and its summed error."""
        dice = jax.random.uniform(key, (LONGEST_EPISODE, 2))

        def step(carry: Any) -> Any:
            tick, running, state, q, moves, length, errors = carry
            values, (explore, pick) = self._values(q, state), dice[tick]
            open_actions = jnp.cumsum((values == values.max()) | (explore < self._settings.epsilon))
            move = state * ACTIONS + jnp.sum(open_actions <= pick * open_actions[-1])
            q, error = self.backup(q, move, weight=running)
            totals = moves.at[tick].set(move), length + running, errors + running * abs(error)
            return tick + 1, running & ~self._terminated[move], self._next_state[move], q, *totals

        zero, moves = jnp.int32(0), jnp.zeros(LONGEST_EPISODE, jnp.int32)
        start, errors = jnp.int32(self._world.start), jnp.float32(0)
        first: Any = zero, jnp.bool(True), start, q, moves, zero, errors
        return jax.lax.while_loop(
            lambda carry: (carry[0] < LONGEST_EPISODE) & lockstep.largest(carry[1]), step, first
        )[3:]

    def _values(self, q: Array, state: Array) -> Array:
        return q.reshape(-1, ACTIONS)[state % self._world.cells]
