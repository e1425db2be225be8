import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from coco_jax.agents import losses
from coco_jax.agents.actor_critic import ActorCritic
from coco_jax.agents.update import update
from coco_jax.replay import buffer
from tests.agents import reference
from tests.agents.reference import assert_first_adam_step, to_float64
from tests.helpers import SPEC, random_chunk, tiny

RATE, GAMMA, POLYAK, ALPHA = 0.05, 0.9, 0.25, 0.3


def one_update(algo, **settings):
    numbers = {"learning_rate": RATE, "gamma": GAMMA, "polyak": POLYAK, "initial_alpha": ALPHA}
    sizes = {"hidden": (6, 5), "batch_size": 40}
    model = ActorCritic(tiny(algo, **sizes | numbers | settings), SPEC)
    replay = buffer.add(buffer.init(SPEC, 512, 1), random_chunk(20))
    before = model.init(jax.random.key(0))
    nudged = jax.tree.map(lambda x: x + 0.05, (before.actor.params, before.critics.params))
    before = before._replace(  # Off ReLU's kink, and apart from the targets.
        actor=before.actor._replace(params=nudged[0]),
        critics=before.critics._replace(params=nudged[1]),
    )
    drawn = model.draw(before, replay, jax.random.key(1))
    after, metrics = jax.jit(functools.partial(update, model))(before, replay, drawn)
    rows = to_float64(buffer.transitions(replay, drawn.slots))
    assert 0 < rows.terminated.sum() < rows.ended.sum()
    return before, after, metrics, rows, drawn


@pytest.mark.parametrize("algo", ["sac", "coco_im"])
def test_every_gradient_against_finite_differences(algo):
    before, after, metrics, rows, drawn = one_update(algo)
    old, new = to_float64((before.actor.params, after.actor.params))
    noise, next_noise = to_float64((drawn.noise, drawn.next_noise))

    def actor_loss(actor):
        action, log_prob, _ = reference.sample(actor, rows.obs, noise)
        q = reference.q_values(to_float64(before.critics.params), rows.obs, action)
        return np.mean(ALPHA * log_prob - q.min(axis=0))

    assert_first_adam_step(before.actor, after.actor, actor_loss, RATE)
    _, log_prob, log_std = reference.sample(old, rows.obs, noise)
    assert_first_adam_step(
        before.log_alpha, after.log_alpha, lambda x: -x * np.mean(log_prob - 2), RATE
    )

    weights = 1
    if algo == "coco_im":
        slots, entropy = np.asarray(drawn.slots), log_std.mean(axis=1)
        confidence = np.exp(0.996 ** (4 - slots % 5 + np.bincount(slots)[slots]))
        weights = (entropy - entropy.min()) / np.ptp(entropy) * confidence
        weights /= weights.mean()
    action, log_prob, _ = reference.sample(new, rows.next_obs, next_noise)
    next_q = reference.q_values(to_float64(before.target_critics), rows.next_obs, action)
    value = next_q.min(axis=0) - np.exp(float(after.log_alpha.params)) * log_prob
    target = rows.reward + GAMMA * (1 - rows.terminated) * value

    def critic_loss(critics):
        q = reference.q_values(critics, rows.obs, rows.action)
        return sum(np.mean(weights * (its_q - target) ** 2) for its_q in q)

    assert_first_adam_step(before.critics, after.critics, critic_loss, RATE)
    assert metrics["critic_loss"] == pytest.approx(
        critic_loss(to_float64(before.critics.params)), rel=1e-4
    )
    jax.tree.map(
        lambda got, old, new: np.testing.assert_allclose(got, 0.75 * old + 0.25 * new, atol=1e-6),
        after.target_critics,
        before.target_critics,
        after.critics.params,
    )


@pytest.mark.parametrize("novelty_input", ["state", "state_action"])
def test_acres_gradients_against_finite_differences(novelty_input):
    before, after, metrics, rows, drawn = one_update("acre", beta=3, novelty_input=novelty_input)
    noise, next_noise = to_float64((drawn.noise, drawn.next_noise))
    assert after.log_alpha is None and "alpha" not in metrics

    def bonus(obs, action):
        inputs = obs if novelty_input == "state" else np.hstack([obs, action])
        return 3 * reference.mlp(to_float64(before.novelty.network.params)["params"], inputs)[:, 0]

    action, _, _ = reference.sample(to_float64(before.actor.params), rows.next_obs, next_noise)
    next_q = reference.q_values(to_float64(before.target_critics), rows.next_obs, action)
    next_bonus = bonus(rows.next_obs, action)
    target = rows.reward + GAMMA * (1 - rows.terminated) * (next_q.min(axis=0) + next_bonus)

    def critic_loss(critics):
        return ((reference.q_values(critics, rows.obs, rows.action) - target) ** 2).mean(1).sum()

    def actor_loss(actor):  # After the critics' step, and with no entropy term.
        action, _, _ = reference.sample(actor, rows.obs, noise)
        q = reference.q_values(to_float64(after.critics.params), rows.obs, action)
        return -np.mean(q.min(axis=0) + bonus(rows.obs, action))

    assert_first_adam_step(before.critics, after.critics, critic_loss, RATE)
    assert_first_adam_step(before.actor, after.actor, actor_loss, RATE)
    size = abs(next_bonus).mean()
    assert metrics["bonus"] == pytest.approx(next_bonus.mean(), rel=1e-4)
    assert metrics["bonus_share"] == pytest.approx(size / (size + abs(rows.reward).mean()), 1e-4)


@pytest.mark.parametrize(("target", "direction"), [(-50, -1), (50, 1)])
def test_alpha_moves_towards_the_target_entropy(target, direction):
    _, _, metrics, _, _ = one_update("sac", target_entropy=target)
    assert metrics["alpha"] == pytest.approx(ALPHA * np.exp(direction * RATE), rel=1e-4)


def test_losses_by_hand():
    q, terminated = jnp.array([[1.0, 5], [2, 4]]), jnp.array([False, True])
    value = losses.value(q, [jnp.array([1.0, -1])])
    target = losses.bellman_target(jnp.array([1.0, 1]), terminated, 0.5, value)
    assert (value.tolist(), target.tolist()) == ([2, 3], [2, 1])
    assert losses.td_error(q, target).tolist() == [[-1, 4], [0, 3]]


ROW, COLUMN, Q = jnp.zeros(4), jnp.zeros((4, 1)), jnp.zeros((2, 4))


@pytest.mark.parametrize(
    ("loss", "arguments"),
    [
        (losses.value, (Q, [COLUMN])),
        (losses.value, (Q[..., None], [ROW])),
        (losses.bellman_target, (ROW, ROW, 0.9, COLUMN)),
        (losses.td_error, (Q, COLUMN)),
        (losses.alpha_loss, (jnp.zeros(()), COLUMN, -1)),
    ],
)
def test_losses_refuse_shapes_that_would_broadcast(loss, arguments):
    with pytest.raises(AssertionError):
        loss(*arguments)
