import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from coco_jax.networks import MLP, Actor, Critics, Moments, TanhGaussian

KEY = jax.random.key(0)
OBS, ACTION = jax.random.normal(KEY, (5, 3)), jnp.linspace(-1, 1, 10).reshape(5, 2)


def test_log_prob_is_the_change_of_variables():
    mean, log_std, noise = np.random.default_rng(0).normal(0, 0.7, (3, 6, 2))
    u = mean + np.exp(log_std) * noise
    expected = stats.norm.logpdf(u, mean, np.exp(log_std)) - np.log(1 - np.tanh(u) ** 2)
    policy = TanhGaussian(jnp.asarray(mean), jnp.asarray(log_std))
    np.testing.assert_allclose(policy.log_prob(noise), expected.sum(axis=1), atol=1e-5)
    np.testing.assert_allclose(policy.action(noise), np.tanh(u), atol=1e-6)


@pytest.mark.parametrize("mean", [-50.0, 50.0])
def test_log_prob_and_its_gradient_stay_finite_where_tanh_saturates(mean):
    zero = jnp.zeros(1)
    value, slope = jax.value_and_grad(lambda m: TanhGaussian(m, zero).log_prob(zero))(zero + mean)
    assert value == pytest.approx(100 - np.log(4) - 0.5 * np.log(2 * np.pi))
    assert slope[0] == pytest.approx(2 * np.sign(mean))


def test_log_deviation_is_clipped():
    actor = Actor(MLP((), outputs=4), "squashed")
    log_std = actor.apply(actor.init(KEY, OBS), 1e4 * OBS).log_std
    assert set(np.unique(log_std)) == {-20, 2}


def test_weights_start_xavier_uniform_and_biases_at_zero():
    layers = MLP((256,), outputs=64).init(KEY, jnp.zeros(32))["params"]
    for layer in layers.values():
        bound = np.sqrt(6 / sum(layer["kernel"].shape))
        assert 0.99 * bound < abs(layer["kernel"]).max() <= bound
        assert not layer["bias"].any()


def test_twin_critics_start_apart():
    critics = Critics(MLP((16,)))
    first, second = critics.apply(critics.init(KEY, OBS, ACTION), OBS, ACTION)
    assert (abs(first - second) > 1e-4).all()


def test_the_accelerators_form_of_the_critics_equals_the_cpus(monkeypatch):
    critics = Critics(MLP((16, 8)))
    params = critics.init(KEY, OBS, ACTION)
    on_cpu = critics.apply(params, OBS, ACTION)
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda x, cpu, default: default(x))
    np.testing.assert_allclose(critics.apply(params, OBS, ACTION), on_cpu, atol=1e-6)


def test_bfloat16_keeps_parameters_and_outputs_in_float32():
    coarse, fine = MLP((32, 32), precision="bfloat16"), MLP((32, 32))
    params = coarse.init(KEY, OBS)
    output = coarse.apply(params, OBS)
    assert {x.dtype for x in (output, *jax.tree.leaves(params))} == {np.dtype("float32")}
    assert 1e-5 < abs(output - fine.apply(params, OBS)).max() < 2e-2


def test_fan_in_starts_weights_and_biases_within_one_bound():
    layers = MLP((256,), 256, initialiser="fan_in").init(KEY, jnp.zeros(16))["params"]
    for layer, bound in ((layers["Dense_0"], 1 / 4), (layers["Einsum_0"], 1 / 16)):
        for values in layer.values():
            assert 0.95 * bound < min(values.max(), -values.min()) <= abs(values).max() <= bound


@pytest.mark.parametrize(("size", "axis"), [(3, 0), (1, None)])
def test_running_moments_are_those_of_all_rows(size, axis):
    rows = np.random.default_rng(0).normal([1e3, -2, 7], [1, 5, 0], (90, 3)).astype(np.float32)
    moments = Moments.init(size)
    for chunk in np.split(rows, [1, 40]):
        moments = moments.updated(jnp.asarray(chunk))
    expected = (rows - rows.mean(axis)) / np.maximum(rows.std(axis), 0.01)
    np.testing.assert_allclose(moments.normalise(rows), expected, atol=1e-3)


def test_running_moments_hold_still_once_their_count_cannot_grow():
    moments = Moments(jnp.array([5.0]), jnp.array([4.0]), jnp.float32(2**24))
    for value in [3.0, 7.0] * 50:
        moments = moments.updated(jnp.array([value]))
    np.testing.assert_allclose([moments.mean, moments.variance], [[5], [4]], rtol=1e-5)
