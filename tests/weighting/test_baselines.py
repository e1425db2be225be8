"""LFIW, DisCor and ReMERT."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tests.helpers import batch_of, numbered
from tests.weighting.test_factors import KEY, prepared, update


def reading_the_first_input(params, gain=1):
    return jax.tree.map(
        lambda x: jnp.zeros_like(x).at[..., 0].set(gain * (x.shape[-1] > 1)), params
    )


def test_lfiws_worked_values():
    rows = numbered([0, 0, 0])
    rows.obs[:, 0, 0] = -7.5, 0, 7.5
    built, (state,), replay = prepared(
        "lfiw", rows, classifier_hidden=(), classifier_learning_rate=1e-30
    )
    classifier = state.classifier._replace(params=reading_the_first_input(state.classifier.params))
    weights, _, _ = update(
        built, [state._replace(classifier=classifier)], batch_of(replay, [0, 1, 2])
    )
    np.testing.assert_allclose(weights, [0.5379, 1, 1.4621], atol=1e-4)


def test_lfiw_learns_how_much_denser_the_recent_rows_are():
    settings = {"batch_size": 16, "classifier_temperature": 1, "classifier_learning_rate": 0.01}
    rows = numbered([0, 0, 0, 1] * 4)
    built, state, replay = prepared("lfiw", rows, recent_size=4, classifier_hidden=32, **settings)
    batch = batch_of(replay, np.arange(16))

    def step(state, key):
        weights, state, metrics = built.update(state, batch, built.draw(state, key))
        return state, weights * metrics["weight_on_policiness"]

    _, weights = jax.lax.scan(step, state, jax.random.split(KEY, 1500))
    np.testing.assert_allclose(weights[-300:].mean(axis=0), [0] * 12 + [4 / 5] * 4, atol=0.03)


@pytest.mark.parametrize("temperature", [10, 1e-9])
def test_discors_worked_values(temperature):
    rows = numbered([0, 0, 1])
    rows.obs[:, 0, 0], rows.next_obs[:, 0, 0], rows.terminated[2] = (1, 2, 3), (0, 10, 10), True
    built, (state,), replay = prepared(
        "discor", rows, error_hidden=(), error_temperature=temperature
    )
    errors = state.errors._replace(params=reading_the_first_input(state.errors.params, gain=-1))
    state = state._replace(
        errors=errors, target_errors=reading_the_first_input(state.target_errors)
    )
    td_error = jnp.array([[-1.0, 0, 0], [0, 0, 2]])
    batch = batch_of(replay, [0, 1, 2])._replace(td_error=td_error, next_action=jnp.zeros_like)
    weights, (after,), metrics = update(built, [state], batch)
    expected = [1.265, 0.470, 1.265] if temperature == 10 else [1.5, 0, 1.5]
    np.testing.assert_allclose(weights, [expected] * 2, atol=1e-3)
    # The errors are (-1, -2, -3), and their targets (1, 9.9, 0) and (0, 9.9, 2).
    assert metrics["error_loss"] == pytest.approx((4 + 9 + 1 + 25 + 2 * 11.9**2) / 3)
    np.testing.assert_allclose(after.temperature, max(0.995 * temperature - 0.005 * 2, 1e-6), 1e-6)
    kernels = [
        x["params"]["Einsum_0"]["kernel"][0, 0, 0]
        for x in (after.errors.params, after.target_errors)
    ]
    assert kernels == pytest.approx([-1 + 3e-4, 0.995 + 0.005 * (-1 + 3e-4)])


@pytest.mark.parametrize(
    ("form", "updates", "slots", "expected"),
    [
        ("linear", 0, [100, 40, 0], [1.6552, 0.9310, 0.4138]),
        ("linear", 10**6, [100, 40, 0], [1.2414, 0.9310, 0.8276]),
        ("linear", 0, [100, 100, 100], [1, 1, 1]),
        ("hard", 0, [100, 40, 0], np.array([0.6, 0.4, 0.4]) * 3 / 1.4),
    ],
)
def test_remerts_worked_values(form, updates, slots, expected):
    built, _, replay = prepared(
        "sac", numbered([0] * 101), weighting="nearness", nearness_form=form
    )
    weights, (count,), _ = update(built, [jnp.int32(updates)], batch_of(replay, slots))
    np.testing.assert_allclose(weights, expected, atol=1e-4)
    assert count == min(updates + 1, 10**6)
