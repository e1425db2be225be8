"""The one update of actor and critics, for one seed and one batch."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax

from coco_jax import lockstep
from coco_jax.agents import losses
from coco_jax.agents.actor_critic import ActorCritic, Drawn, Learned
from coco_jax.replay import Replay
from coco_jax.types import Array, Metrics, Tree
from coco_jax.weighting import Batch

Stepped = tuple[Learned, Metrics]
Step = Callable[[ActorCritic, Learned, Batch, Drawn], Stepped]


def update(model: ActorCritic, learned: Learned, replay: Replay, drawn: Drawn) -> Stepped:
    config, batch = model.config, model.batch(learned, replay, drawn.slots)
    if learned.phase is not None:
        learned = learned._replace(phase=(learned.phase + 1) % config.policy_delay)
    steps = [_delayed(_step_actor), _step_critics]
    steps = steps if config.first_to_step == "actor" else steps[::-1]
    metrics: Metrics = {}
    for step in (*steps, _delayed(_step_targets)):
        learned, its_metrics = step(model, learned, batch, drawn)
        metrics |= its_metrics
    return learned, metrics


def _step_critics(model: ActorCritic, learned: Learned, batch: Batch, drawn: Drawn) -> Stepped:
    """Steps the weighting, then the critics."""
    config, rows = model.config, batch.transitions
    obs, next_obs = batch.normalise(rows.obs), batch.normalise(rows.next_obs)
    action, _, bonuses = model.choose_next(learned, next_obs, drawn.next_noise)
    next_q = model.critics.apply(learned.target_critics, next_obs, action)
    next_value = losses.value(next_q, list(bonuses.values()))
    target = losses.bellman_target(rows.reward, rows.terminated, config.gamma, next_value)
    batch = batch._replace(next_action=lambda x: model.choose_next(learned, next_obs, x).action)

    def critic_loss(params: Tree) -> tuple[Array, tuple[Tree, Metrics]]:
        q = model.critics.apply(params, obs, rows.action)
        error = losses.td_error(q, target)
        seen = batch._replace(td_error=jax.lax.stop_gradient(error))
        omega, state, metrics = model.weighting.update(learned.weighting, seen, drawn.weighting)
        return (omega * error**2).mean(axis=1).sum(), (state, metrics | {"q": q.mean()})

    critics, loss, (state, metrics) = learned.critics.step(critic_loss, config.critics_rate)
    if model.novelty:
        metrics |= model.novelty.metrics(learned.novelty, bonuses["novelty"], rows.reward)
    return learned._replace(critics=critics, weighting=state), metrics | {"critic_loss": loss}


def _step_actor(model: ActorCritic, learned: Learned, batch: Batch, drawn: Drawn) -> Stepped:
    """Steps the actor, then alpha."""
    rate, obs = model.config.learning_rate, batch.normalise(batch.transitions.obs)

    def actor_loss(params: Tree) -> tuple[Array, Array | None]:
        action, log_prob, bonuses = model.choose(learned, params, obs, drawn.noise)
        q = model.critics.apply(model.followed_critics(learned), obs, action)
        return -losses.value(q, list(bonuses.values())).mean(), log_prob

    actor, loss, log_prob = learned.actor.step(actor_loss, rate)
    learned, metrics = learned._replace(actor=actor), {"actor_loss": loss}
    if log_prob is not None:
        metrics["entropy"] = -log_prob.mean()
    if learned.log_alpha:
        log_alpha, _, _ = learned.log_alpha.step(
            lambda x: (losses.alpha_loss(x, log_prob, model.target_entropy).mean(), None), rate
        )
        learned, metrics["alpha"] = learned._replace(log_alpha=log_alpha), jnp.exp(log_alpha.params)
    return learned, metrics


def _step_targets(model: ActorCritic, learned: Learned, *_: Any) -> Stepped:
    critics, actor = optax.incremental_update(
        (learned.critics.params, learned.target_actor and learned.actor.params),
        (learned.target_critics, learned.target_actor),
        model.config.polyak,
    )
    return learned._replace(target_critics=critics, target_actor=actor), {}


def _delayed(step: Step) -> Step:
    """`step`, in every `policy_delay`-th update alone. Its metrics keep their mean."""

    def sometimes(model: ActorCritic, learned: Learned, batch: Batch, drawn: Drawn) -> Stepped:
        if learned.phase is None:
            return step(model, learned, batch, drawn)
        take = jax.jit(lambda learned: step(model, learned, batch, drawn))
        blank = jax.tree.map(jnp.zeros_like, take.eval_shape(learned)[1])
        due = lockstep.largest(learned.phase) == 0
        learned, metrics = jax.lax.cond(due, take, lambda learned: (learned, blank), learned)
        return learned, {name: model.config.policy_delay * x for name, x in metrics.items()}

    return sometimes
