"""An agent that learns from each chunk once, in full batches, and then forgets it."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from coco_jax import novelty
from coco_jax.agents import behaviour, losses, policy_steps
from coco_jax.config import Config
from coco_jax.networks import Actor, Moments, Trainable, Values, normaliser, perceptron
from coco_jax.novelty.scoring import VIEWED_ROWS
from coco_jax.types import Array, Key, Metrics, Spec, Transition, Tree


class Novelty(NamedTuple):
    """A second reward, with a value and an advantage of its own. It counts once it is fitted."""

    estimator: Tree
    rounds: Array  # A float, which stops growing rather than overflow.
    inputs: Array  # Of the latest chunk, for the next round.
    visited: Array  # A uniform sample of all inputs so far.
    metrics: Metrics  # Of the latest round.

    @property
    def fitted(self) -> Array:
        return self.rounds > 0


class State(NamedTuple):
    actor: Trainable
    critic: Trainable
    moments: Moments | None
    novelty: Novelty | None


def standardised(advantage: Array) -> Array:
    deviation = advantage.std()
    return jnp.where(deviation == 0, advantage, (advantage - advantage.mean()) / deviation)


class OnPolicyAgent:
    """Implements `Agent`."""

    def __init__(self, config: Config, spec: Spec) -> None:
        self._config, self._spec, self._scorer = config, spec, novelty.scorer(config, spec)
        self._actor = Actor.of(config, spec.action_size)
        self._critic: Any = Values(perceptron(config), heads=2 if self._scorer else 1)

    def init(self, key: Key) -> State:
        actor_key, critic_key, novelty_key = jax.random.split(key, 3)
        obs, rows, its_novelty = self._spec.zeros().obs, self._config.chunk_steps, None
        if self._scorer:
            estimator, metrics = self._scorer.init(novelty_key, rows)
            inputs, visited = (jnp.zeros((x, self._scorer.size)) for x in (rows, VIEWED_ROWS))
            its_novelty = Novelty(estimator, jnp.float32(0), inputs, visited, metrics)
        return State(
            actor=Trainable.of(self._actor.init(actor_key, obs)),
            critic=Trainable.of(self._critic.init(critic_key, obs)),
            moments=Moments.init(len(obs)) if self._config.normalise_obs else None,
            novelty=its_novelty,
        )

    def policy(self, state: State) -> Tree:
        return behaviour.snapshot(self._config, state.actor, state.moments)

    def act(self, policy: Tree, obs: Array, noise: Array) -> Array:
        return behaviour.act(self._config, policy, obs, noise)

    def learn(
        self, state: State, chunk: Transition, key: Key, updates: int
    ) -> tuple[State, Metrics]:
        if not updates:
            return state, {}
        config, normalise = self._config, normaliser(state.moments)
        chunk = behaviour.perceived(config, chunk, key)
        state, rewards, metrics = self._rewards(state, chunk)
        obs, action = (jax.lax.collapse(x, 0, 2) for x in (normalise(chunk.obs), chunk.action))
        next_values = self._critic.apply(state.critic.params, normalise(chunk.next_obs))

        def returns(weight: float) -> Array:
            """As [reward, sample]."""
            pairs = zip(rewards, next_values, strict=True)
            streams = ((chunk._replace(reward=reward), value) for reward, value in pairs)
            return jnp.stack(
                [losses.lambda_returns(*x, config.gamma, weight).ravel() for x in streams]
            )

        values = self._critic.apply(state.critic.params, obs)
        advantage, *more = map(standardised, returns(config.gae_lambda) - values)
        counted = jnp.ones(1)
        if state.novelty:
            counted = jnp.append(counted, state.novelty.fitted)
            advantage += jnp.where(state.novelty.fitted, config.beta * more[0], 0)
        actor, its_metrics = self._step_actor(state.actor, obs, action, advantage)

        targets = returns(config.gae_lambda if config.value_target == "lambda" else 1)
        critic, loss = state.critic.fit(
            lambda params: counted @ jnp.mean((self._critic.apply(params, obs) - targets) ** 2, 1),
            config.critics_rate,
            config.critic_steps,
        )
        # Only now: the old policy above must be the one that acted.
        moments = state.moments.updated(chunk.obs) if state.moments else None
        metrics |= its_metrics | {"critic_loss": loss, "value": values[0].mean()}
        return State(actor, critic, moments, state.novelty), metrics

    def round(self, state: State, key: Key) -> tuple[State, dict[str, Array]]:
        assert self._scorer and state.novelty
        _, rounds, inputs, visited, _ = state.novelty
        fit_key, rows_key, turn_key = jax.random.split(key, 3)
        estimator, metrics = self._scorer.fit(state.novelty.estimator, inputs, fit_key)
        replaced = jax.random.bernoulli(turn_key, 1 / (rounds + 1), (VIEWED_ROWS, 1))
        visited = jnp.where(replaced, jax.random.choice(rows_key, inputs, (VIEWED_ROWS,)), visited)
        its_novelty = Novelty(estimator, rounds + 1, inputs, visited, metrics)
        return state._replace(novelty=its_novelty), self._scorer.view(estimator, visited)

    def cut_episodes(self, state: State, cut: Array) -> State:
        return state  # No return reaches across chunks.

    def _rewards(self, state: State, chunk: Transition) -> tuple[State, list[Array], Metrics]:
        """The task's reward and, if there is an estimator, each state's novelty."""
        if not (self._scorer and state.novelty):
            return state, [chunk.reward], {}
        estimator = self._scorer.observe(state.novelty.estimator, chunk)
        inputs = jax.lax.collapse(self._scorer.inputs(chunk.obs, chunk.action), 0, 2)
        scores = jnp.where(state.novelty.fitted, self._scorer.score(estimator, inputs), 0)
        its_novelty = state.novelty._replace(estimator=estimator, inputs=inputs)
        metrics = its_novelty.metrics | {
            "novelty": scores.mean(),
            "novelty_size": abs(scores).mean(),
        }
        rewards = [chunk.reward, scores.reshape(chunk.reward.shape)]
        return state._replace(novelty=its_novelty), rewards, metrics

    def _step_actor(
        self, actor: Trainable, obs: Array, action: Array, advantage: Array
    ) -> tuple[Trainable, Metrics]:
        def policy(params: Tree) -> Any:
            return self._actor.apply(params, obs)

        old = policy(actor.params)
        problem = policy_steps.Problem(policy, action, advantage, old.log_density(action))
        stepped, metrics = policy_steps.STEPS[self._config.update](self._config, actor, problem)
        actor = optax.tree.where(advantage.any(), stepped, actor)  # Or Adam would coast.
        kl = policy(actor.params).divergence(old).mean()
        return actor, metrics | {"entropy": -problem.old_log_density.mean(), "kl": kl}
