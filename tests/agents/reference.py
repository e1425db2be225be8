"""The update's losses in float64 NumPy, written from the formulas and sharing no code with it."""

import jax
import numpy as np
from scipy import stats


def to_float64(tree):
    return jax.tree.map(lambda x: np.asarray(x, np.float64), tree)


def mlp(layers, x, activation=lambda x: np.maximum(x, 0)):
    for index in range(len(layers) - 1):
        x = activation(x @ layers[f"Dense_{index}"]["kernel"] + layers[f"Dense_{index}"]["bias"])
    return x @ layers["Einsum_0"]["kernel"].T + layers["Einsum_0"]["bias"]


def sample(actor, obs, noise):
    """An action, its log-density and the policy's log deviation."""
    mean, log_std = np.split(mlp(actor["params"]["body"], obs), 2, axis=1)
    u = mean + np.exp(log_std) * noise
    density = stats.norm.pdf(u, mean, np.exp(log_std)) * np.cosh(u) ** 2
    return np.tanh(u), np.log(density).sum(axis=1), log_std


def q_values(critics, obs, action):
    count = len(jax.tree.leaves(critics)[0])
    twins = (jax.tree.map(lambda x, k=k: x[k], critics["params"]) for k in range(count))
    return np.array([mlp(twin, np.hstack([obs, action]))[:, 0] for twin in twins])


def assert_first_adam_step(before, after, loss, learning_rate):
    """Checks one step from fresh moments against central differences of `loss`."""
    params, layout = jax.tree.flatten(to_float64(before.params))
    moved, moments = jax.tree.leaves(after.params), jax.tree.leaves(after.moments.mu)
    for leaf, new, moment in zip(params, moved, moments, strict=True):
        gradient = np.zeros_like(leaf)
        for index in np.ndindex(leaf.shape):
            original = leaf[index].copy()
            for sign in (1, -1):
                leaf[index] = original + sign * 1e-6
                gradient[index] += sign * loss(jax.tree.unflatten(layout, params)) / 2e-6
            leaf[index] = original
        np.testing.assert_allclose(moment / 0.1, gradient, rtol=1e-3, atol=1e-5)
        clear = abs(gradient) > 1e-4
        step = np.asarray(new)[clear] - leaf[clear]
        np.testing.assert_allclose(step, -learning_rate * np.sign(gradient[clear]), rtol=1e-2)
