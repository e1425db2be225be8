"""The novelty return Nov: a network's estimate of the discounted novelty that lies ahead."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from coco_jax.config import Config
from coco_jax.networks import Trainable, perceptron
from coco_jax.novelty.scoring import Scorer
from coco_jax.replay import Replay, buffer, episodes, ring
from coco_jax.types import Array, Key, Metrics, Transition, Tree


class State(NamedTuple):
    estimator: Tree
    network: Trainable
    metrics: Metrics  # Of the latest round.


def window(replay: Replay, ticks: int) -> tuple[Array, Array]:
    """The slots, [tick, env], that a round scores, and which of them are stored.

    They end where each environment's last finished episode ends, or with the newest step if the
    running episode fills a window by itself.
    """
    ticks = min(ticks, replay.ring.capacity // replay.envs)
    running = replay.episodes.upcoming.step
    return buffer.latest(replay, ticks, skip=jnp.where(running < ticks, running, 0))


class NoveltyReturn:
    def __init__(self, config: Config, scorer: Scorer) -> None:
        self._config, self._scorer, self._network = config, scorer, perceptron(config)

    def init(self, key: Key) -> State:
        estimator_key, network_key = jax.random.split(key)
        estimator, metrics = self._scorer.init(estimator_key, self._config.novelty_sample)
        network = Trainable.of(self._network.init(network_key, jnp.zeros(self._scorer.size)))
        return State(
            estimator, network, metrics | dict.fromkeys(["novelty", "novelty_loss"], jnp.float32(0))
        )

    def observe(self, state: State, chunk: Transition) -> State:
        return state._replace(estimator=self._scorer.observe(state.estimator, chunk))

    def bonus(self, state: State, obs: Array, action: Array) -> Array:
        """`beta * Nov`, of observations as networks see them. At beta = 0 it is 0, whatever Nov."""
        beta = self._config.beta
        return jnp.where(beta == 0, 0, beta * self._predict(state.network.params, obs, action))

    def metrics(self, state: State, bonus: Array, reward: Array) -> Metrics:
        size, both = abs(bonus).mean(), abs(bonus).mean() + abs(reward).mean()
        share = size / jnp.where(both == 0, 1, both)
        return state.metrics | {"bonus": bonus.mean(), "bonus_share": share}

    def round(
        self, state: State, replay: Replay, normalise: Callable[[Array], Array], key: Key
    ) -> tuple[State, dict[str, Array]]:
        """Refits the estimator, scores the newest experience, and fits Nov to its returns."""
        config, (sample_key, fit_key) = self._config, jax.random.split(key)
        rows = buffer.transitions(
            replay, ring.sample(replay.ring, sample_key, config.novelty_sample)
        )
        sample = self._scorer.inputs(rows.obs, rows.action)
        estimator, metrics = self._scorer.fit(state.estimator, sample, fit_key)

        slots, stored = window(replay, config.ticks(config.round_every))
        rows = buffer.transitions(replay, slots.ravel())
        scores = self._scorer.score(estimator, self._scorer.inputs(rows.obs, rows.action))
        newest = buffer.transitions(replay, slots[-1])
        beyond = self._predict(state.network.params, normalise(newest.next_obs), newest.action)
        returns = episodes.discounted_sums(
            scores.reshape(slots.shape), rows.ended.reshape(slots.shape), config.gamma, beyond
        ).ravel()

        def mean(values: Array) -> Array:
            return jnp.where(stored.ravel(), values, 0).sum() / jnp.maximum(stored.sum(), 1)

        obs = normalise(rows.obs)
        network, loss = state.network.fit(
            lambda params: mean((self._predict(params, obs, rows.action) - returns) ** 2),
            config.learning_rate,
            config.novelty_steps,
        )
        metrics |= {"novelty": mean(scores), "novelty_loss": loss}
        return State(estimator, network, metrics), self._scorer.view(estimator, sample)

    def _predict(self, params: Tree, obs: Array, action: Array) -> Array:
        return jnp.squeeze(self._network.apply(params, self._scorer.inputs(obs, action)), -1)
