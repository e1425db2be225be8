import jax
import jax.numpy as jnp
import numpy as np
import pytest

from coco_jax import UsageError, weighting
from coco_jax.replay import buffer
from coco_jax.weighting import Weighting, product
from coco_jax.weighting.base import effective_sample_size
from coco_jax.weighting.classifier import classifier_loss
from tests.helpers import SPEC, assert_trees_equal, batch_of, in_chunks, numbered, store, tiny

KEY = jax.random.key(0)


def prepared(algo, rows, **settings):
    """A weighting that has seen `rows`, with its state and the replay."""
    config = tiny(algo, **{"batch_size": 3, "steps": 1024} | settings)
    built = weighting.build(config, SPEC)
    replay = buffer.init(SPEC, config.rows(config.buffer_size), 1)
    (chunk,) = in_chunks(rows, len(rows.reward))
    return built, *store(built, built.init(KEY), replay, chunk)


def update(built, state, batch):
    return built.update(state, batch, built.draw(state, KEY))


def worked_example(algo, **settings):
    """z = (-7.5, 0, 7.5), mean log deviation = (-2, -1, 0), and h + S = (1, 100, 1000)."""
    rows, slots = numbered([0] * 999 + [1]), np.array([999, 900, 0])
    rows.obs[slots, 0, 0] = -7.5, 0, 7.5
    frozen = {"classifier_hidden": (), "classifier_learning_rate": 1e-30}
    built, state, replay = prepared(algo, rows, **frozen | settings)
    if algo != "coco_im":
        first_input = jax.tree.map(
            lambda x: jnp.zeros_like(x).at[..., 0].set(x.ndim == 2), state[0].classifier.params
        )
        state[0] = state[0]._replace(classifier=state[0].classifier._replace(params=first_input))
    return update(built, state, batch_of(replay, slots, [[-3, -1], [-1, -1], [1, -1]]))


def test_cocos_worked_values():
    weights, _, metrics = worked_example("coco")
    np.testing.assert_allclose(weights, [0, 1.1885, 1.8115], atol=1e-4)
    assert metrics["weight_self_imitation"] == pytest.approx(0.5)
    assert metrics["weight_entropy"] == pytest.approx(0.5)
    assert metrics["weight_confidence"] == pytest.approx((2.7074 + 1.9538 + 1.0183) / 3, abs=1e-4)
    assert metrics["effective_sample_size"] == pytest.approx(9 / (1.1885**2 + 1.8115**2), abs=1e-3)
    assert metrics["si_size"] == 1000


@pytest.mark.parametrize(
    ("algo", "settings", "expected"),
    [
        ("coco_sc", {}, [0.5379, 1, 1.4621]),
        ("coco_sc", {"classifier_form": "ratio"}, [1 / np.e, 1, np.e]),
        ("coco_sc", {"classifier_form": "ratio", "classifier_temperature": 0.01}, [0, 0, 1]),
        ("coco_im", {}, [0, 0.5 * 1.9538, 1.0183]),
        ("coco_im", {"weighting": "entropy"}, [0, 0.5, 1]),
        ("coco_im", {"weighting": "confidence"}, [2.7074, 1.9538, 1.0183]),
        (
            "coco_im",
            {"weighting": "confidence", "confidence_steps": "from_start"},
            [1.0183, np.exp(0.996**901), 2.7074],
        ),
    ],
)
def test_ablations_and_options(algo, settings, expected):
    weights, _, _ = worked_example(algo, **settings)
    np.testing.assert_allclose(weights, expected / np.mean(expected), atol=2e-4)


def test_equal_entropies_all_weigh_one():
    built, state, replay = prepared("sac", numbered([0, 0, 0]), weighting="entropy")
    assert update(built, state, batch_of(replay, [0, 1, 2]))[2]["weight_entropy"] == 1


def test_stored_entropy_is_that_of_the_policy_which_the_row_arrived_under():
    built = weighting.build(tiny(weighting="entropy", entropy_from="stored"), SPEC)
    (chunk,) = in_chunks(numbered([0, 0, 0]), 3)
    then = np.array([0, -4, -3.0]).repeat(2).reshape(3, 1, 2)
    state, replay = store(built, built.init(KEY), buffer.init(SPEC, 512, 1), chunk, then)
    weights, _, _ = update(built, state, batch_of(replay, [0, 1, 2], [[0, 0], [1, 1], [2, 2]]))
    np.testing.assert_allclose(weights, np.array([1, 0, 0.25]) * 2.4, atol=1e-6)


def test_draws_are_counted_and_overwriting_a_slot_resets_them():
    rows = numbered([0, 0, 0, 0])
    built, state, replay = prepared("sac", rows, weighting="confidence", buffer_size=4, chunk=4)
    for slots in ([0, 0, 2], [0, 1, 2]):
        _, state, _ = update(built, state, batch_of(replay, slots))
    assert state[0].tolist() == [3, 1, 2, 0]
    state, _ = store(built, state, replay, next(in_chunks(rows, 2)))
    assert state[0].tolist() == [0, 0, 2, 0]


def test_the_classifier_rests_until_an_episode_has_ended():
    built, state, replay = prepared("coco_sc", numbered([0, 0, 0]))
    weights, after, metrics = update(built, state, batch_of(replay, [0, 1, 2]))
    assert weights.tolist() == [1, 1, 1] and metrics["si_size"] == 0
    assert_trees_equal(after, state)


def test_the_classifier_learns_the_density_ratio():
    # A quarter of the replay is the record episode, so its rows are four times as dense there.
    rows = numbered([0, 0, 0, 1] * 4, reward=[1] * 4 + [0] * 12)
    settings = {"batch_size": 16, "classifier_temperature": 1, "classifier_learning_rate": 0.01}
    built, state, replay = prepared("coco_sc", rows, classifier_hidden=32, **settings)
    batch = batch_of(replay, np.arange(16))

    def step(state, key):
        weights, state, metrics = built.update(state, batch, built.draw(state, key))
        return state, weights * metrics["weight_self_imitation"]

    _, weights = jax.lax.scan(step, state, jax.random.split(KEY, 1500))
    np.testing.assert_allclose(weights[-300:].mean(axis=0), [4 / 5] * 4 + [0] * 12, atol=0.03)


def test_classifier_loss():
    loss = classifier_loss(jnp.array([0.0, np.log(3)]), jnp.array([0.0, np.log(3)]))
    np.testing.assert_allclose(loss, [np.log(4), np.log(4 * 4 / 3)], rtol=1e-6)


def constant(weights):
    return Weighting(lambda state, batch, drawn: (jnp.array(weights), state, {}))


def test_products_of_weights_for_each_critic_and_of_zeros():
    batch = batch_of(buffer.init(SPEC, 4, 1), [0, 1])._replace(td_error=jnp.zeros((2, 2)))
    both = product([constant([[1.0, 3], [0, 0]]), constant([1.0, 1])])
    assert update(both, both.init(KEY), batch)[0].tolist() == [[0.5, 1.5], [1, 1]]
    assert effective_sample_size(jnp.array([2.0, 2, 0, 0])) == 2


def test_weights_that_would_broadcast_are_refused():
    column = product([constant([[1.0], [2.0], [3.0]])])
    with pytest.raises(UsageError, match=r"shape \(3, 1\)"):
        update(column, column.init(KEY), batch_of(buffer.init(SPEC, 4, 1), [0, 1, 2]))
