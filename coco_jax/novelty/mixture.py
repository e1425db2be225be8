"""A Gaussian mixture, fitted by EM. Every function works under jit and vmap.

Differences are taken from each component's own mean before anything is squared or summed. The
usual expansion into matrix products cancels in float32, and gives negative variances.
"""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import chex
import jax
import jax.numpy as jnp

from coco_jax.types import Array, Key, Tree

REGULARISER = 1e-5  # Added to every variance.
_LLOYD_ITERATIONS = 10


class Mixture(NamedTuple):
    weights: Array  # [component]
    means: Array  # [component, dimension]
    covariances: Array  # Variances, shaped as the means, or [component, dimension, dimension].


class Fit(NamedTuple):
    mixture: Mixture
    log_likelihood: Array  # The mean log-density of the points under `mixture`.
    iterations: Array


def log_density(mixture: Mixture, points: Array) -> Array:
    """log p of each row of `points`."""
    return _expect(mixture, _columns(points))[1]


def from_kmeans(
    key: Key,
    points: Array,
    components: int,
    covariance: Literal["diagonal", "full"] = "diagonal",
    regulariser: float = REGULARISER,
) -> Mixture:
    """A start for `fit`: the clusters that k-means finds from k-means++ seeds."""
    if covariance not in ("diagonal", "full"):
        raise ValueError(f"covariance must be 'diagonal' or 'full', not {covariance!r}.")
    columns = _columns(points)

    def seed(nearest: Array, key: Key) -> tuple[Array, Array]:
        odds = jnp.where(jnp.isinf(nearest), 1, nearest)
        centre = jax.random.choice(key, columns, p=odds, axis=1)
        return jnp.minimum(nearest, _distances(columns, centre[None])[0]), centre

    def clusters(centres: Array, full: bool) -> Mixture:
        nearest = _distances(columns, centres).argmin(axis=0)
        members = jax.nn.one_hot(nearest, components, axis=0, dtype=columns.dtype)
        return _maximise(columns, members, centres, full, regulariser)

    far = jnp.full_like(columns[0], jnp.inf)
    _, centres = jax.lax.scan(seed, far, jax.random.split(key, components))
    centres = jax.lax.fori_loop(
        0, _LLOYD_ITERATIONS, lambda _, c: clusters(c, False).means, centres
    )
    return clusters(centres, covariance == "full")


def fit(
    start: Mixture,
    points: Array,
    max_iterations: int = 100,
    tolerance: float = 1e-3,
    regulariser: float = REGULARISER,
) -> Fit:
    """EM from `start`, which may be an earlier fit. The likelihood never falls.

    It stops one iteration after the mean log-likelihood has gained less than `tolerance`, as
    scikit-learn does, or rather than take a step that the regulariser or rounding makes worse.
    """
    columns, full = _columns(points), start.covariances.ndim == 3

    def expect(mixture: Mixture) -> tuple[Array, Array]:
        responsibilities, densities = _expect(mixture, columns)
        return responsibilities, densities.mean()

    def iterate(carry: tuple[Fit, Array, Array, Array]) -> tuple[Fit, Array, Array, Array]:
        old, responsibilities, last_gain, _ = carry
        mixture = _maximise(columns, responsibilities, old.mixture.means, full, regulariser)
        responsibilities, log_likelihood = expect(mixture)
        gain = log_likelihood - old.log_likelihood
        new = Fit(mixture, log_likelihood, old.iterations + 1)
        best = jax.tree.map(lambda a, b: jnp.where(gain >= 0, a, b), new, old)
        return best, responsibilities, gain, (gain >= 0) & (last_gain >= tolerance)

    start = Mixture(*(jnp.asarray(x, columns.dtype) for x in start))
    responsibilities, log_likelihood = expect(start)
    first = Fit(start, log_likelihood, jnp.int32(0))
    return jax.lax.while_loop(
        lambda carry: carry[-1] & (carry[0].iterations < max_iterations),
        iterate,
        (first, responsibilities, jnp.full_like(log_likelihood, jnp.inf), jnp.bool(True)),
    )[0]


def _columns(points: Array) -> Array:
    """The points as floats, [dimension, point]: with the long axis last, a CPU vectorises well."""
    points = jnp.asarray(points)
    chex.assert_rank(points, 2)
    return points.T.astype(jnp.promote_types(points.dtype, jnp.float32))


def _fold(combine: Callable[[Array, Tree], Array], initial: Array, rows: Tree) -> Array:
    """Reduces a short leading axis row by row: XLA's own reduction would store each term first."""
    return jax.lax.scan(lambda x, row: (combine(x, row), None), initial, rows)[0]


def _product(left: Array, right: Array) -> Array:
    return jnp.matmul(left, right, precision="highest")


def _distances(columns: Array, centres: Array, scales: Array | float = 1) -> Array:
    """Scaled squared distances, as [centre, point]."""
    by_dimension = (x.T[..., None] for x in jnp.broadcast_arrays(centres, scales))
    return _fold(
        lambda total, row: total + (row[0] - row[1]) ** 2 * row[2],
        jnp.zeros((len(centres), columns.shape[1]), columns.dtype),
        (columns, *by_dimension),
    )


@jax.custom_batching.sequential_vmap
def _whitener(covariance: Array) -> tuple[Array, Array]:
    """The inverse of a Cholesky factor, and the squares of that factor's diagonal.

    One matrix at a time: jaxlib's batched LAPACK calls deadlock when every core makes one.
    """
    size = len(covariance)
    # Collinear dimensions can round to an indefinite matrix. If so, lift it by that much.
    lift = 4 * size * jnp.finfo(covariance.dtype).eps * jnp.diag(covariance)
    root, lifted = map(jnp.linalg.cholesky, (covariance, covariance + jnp.diag(lift)))
    root = jnp.where(jnp.isfinite(root).all(), root, lifted)
    inverse = jax.scipy.linalg.solve_triangular(root, jnp.eye(size, dtype=root.dtype), lower=True)
    return inverse, jnp.diag(root) ** 2


def _expect(mixture: Mixture, columns: Array) -> tuple[Array, Array]:
    """The E step: responsibilities, as [component, point], and each point's log-density."""
    weights, means, covariances = mixture
    size = len(columns)
    chex.assert_shape(means, (len(weights), size))

    def whiten(component: tuple[Array, Array]) -> tuple[Array, Array]:
        mean, covariance = component
        inverse, variances = _whitener(covariance)
        white = _product(inverse, columns - mean[:, None])
        return _distances(white, jnp.zeros_like(mean)[None])[0], variances

    if covariances.ndim == 3:
        distances, variances = jax.lax.map(whiten, (means, covariances))
    else:
        distances, variances = _distances(columns, means, 1 / covariances), covariances
    log_scales = jnp.log(weights) - 0.5 * jnp.log(2 * math.pi * variances).sum(axis=1)
    log_joint = log_scales[:, None] - 0.5 * distances
    peak = _fold(jnp.maximum, log_joint[0], log_joint)
    relative = jnp.exp(log_joint - peak)
    total = _fold(jnp.add, jnp.zeros_like(peak), relative)
    return relative / total, peak + jnp.log(total)


def _maximise(
    columns: Array, responsibilities: Array, old_means: Array, full: bool, regulariser: float
) -> Mixture:
    """The M step. A component that has no points stays where it is."""
    counts = responsibilities.sum(axis=1) + 10 * jnp.finfo(columns.dtype).eps
    shares = responsibilities / counts[:, None]

    # Measure each point from an old mean near it, so that one product gives all the new means.
    near = responsibilities == _fold(jnp.maximum, responsibilities[0], responsibilities)
    near = near / _fold(jnp.add, jnp.zeros_like(shares[0]), near)
    offsets = _product(shares, (columns - _product(old_means.T, near)).T)
    gaps = old_means - old_means[:, None]
    means = old_means + offsets + jnp.sum(_product(shares, near.T)[..., None] * gaps, axis=1)

    def spread(component: tuple[Array, Array]) -> Array:
        its_shares, mean = component
        centred = columns - mean[:, None]
        if not full:
            return jnp.sum(centred**2 * its_shares, axis=1) + regulariser
        ridge = regulariser * jnp.eye(len(mean), dtype=mean.dtype)
        return _product(centred * its_shares, centred.T) + ridge

    _, covariances = jax.lax.scan(lambda _, c: (None, spread(c)), None, (shares, means), unroll=8)
    return Mixture(counts / counts.sum(), means, covariances)
