import functools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.mixture import GaussianMixture

from coco_jax.novelty import mixture
from coco_jax.novelty.mixture import Mixture

KEY = jax.random.key(0)
FORMS = ["diagonal", "full"]
start_from = jax.jit(mixture.from_kmeans, static_argnums=(2, 3))
fit = jax.jit(mixture.fit)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def blobs(seed, count=600, size=4):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=count)
    shapes = rng.normal(size=(3, size, size)) * 0.5 + np.eye(size)
    noise = np.einsum("nij,nj->ni", shapes[labels], rng.normal(size=(count, size)))
    return (rng.normal(0, 2, (3, size))[labels] + noise).astype(np.float32)


def scikit_learn(start, points, iterations, tolerance):
    weights, means, covariances = (np.asarray(x, np.float64) for x in start)
    full = covariances.ndim == 3
    return GaussianMixture(
        len(weights),
        covariance_type="full" if full else "diag",
        reg_covar=1e-5,
        max_iter=iterations,
        tol=tolerance,
        weights_init=weights / weights.sum(),
        means_init=means,
        precisions_init=np.linalg.inv((covariances + covariances.mT) / 2)
        if full
        else 1 / covariances,
    ).fit(points.astype(np.float64))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("iterations", "tolerance"), [(1, 0.0), (4, 0.0), (100, 1e-3)])
@pytest.mark.parametrize("seed", range(3))
def test_matches_scikit_learn_from_the_same_start(form, iterations, tolerance, seed):
    points = blobs(seed)
    start = start_from(KEY, points, 4, form)
    ours = fit(start, points, iterations, tolerance)
    theirs = scikit_learn(start, points, iterations, tolerance)
    assert ours.iterations == theirs.n_iter_
    expected = theirs.weights_, theirs.means_, theirs.covariances_
    for got, value in zip(ours.mixture, expected, strict=True):
        np.testing.assert_allclose(got, value, rtol=1e-3, atol=1e-3)
    # float32 holds a full covariance's narrowest direction only as well as its condition allows.
    slack = 1e-6 * np.linalg.cond(theirs.covariances_).max() if form == "full" else 0
    assert ours.log_likelihood == pytest.approx(theirs.score(points), abs=1e-4 + slack / 100)
    np.testing.assert_allclose(
        mixture.log_density(ours.mixture, points), theirs.score_samples(points), atol=5e-3 + slack
    )


def test_log_density_by_hand():
    two = Mixture(np.array([0.25, 0.75]), np.array([[0.0], [2]]), np.array([[1.0], [4]]))
    expected = np.log((0.25 + 0.75 * np.exp(-0.5) / 2) / np.sqrt(2 * np.pi))
    far = np.log(0.75 / 2 / np.sqrt(2 * np.pi)) - 1000**2 / 8
    np.testing.assert_allclose(mixture.log_density(two, [[0], [1002]]), [expected, far], rtol=1e-6)


def test_kmeans_finds_separate_clusters():
    centres = np.array([[-9.0, 0], [0, 9], [9, 0]])
    points = centres.repeat([100, 200, 100], axis=0) + np.random.default_rng(0).normal(
        size=(400, 2)
    )
    start = start_from(KEY, points, 3, "diagonal")
    order = np.argsort(start.means[:, 0])
    np.testing.assert_allclose(start.means[order], centres, atol=0.3)
    np.testing.assert_allclose(start.weights[order], [0.25, 0.5, 0.25], atol=1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_tight_clusters_far_from_the_origin_keep_their_variance(form):
    noise = np.random.default_rng(0).normal(0, 0.02, (2, 8000, 2))
    clusters = (np.array([-1e4, 1e4])[:, None, None] + noise).astype(np.float32)
    points = clusters.reshape(-1, 2)
    fitted = fit(start_from(KEY, points, 2, form), points).mixture
    variances = fitted.covariances if form == "diagonal" else fitted.covariances[:, [0, 1], [0, 1]]
    expected = clusters.astype(np.float64).var(axis=1) + 1e-5
    np.testing.assert_allclose(variances[np.argsort(fitted.means[:, 0])], expected, rtol=0.01)


@pytest.mark.parametrize("form", FORMS)
@given(
    seed=st.integers(0, 10**6),
    distinct=st.sampled_from([1, 2, 5, 200]),
    constant=st.integers(0, 6),
    collinear=st.booleans(),
    offset=st.sampled_from([0, 1e4]),
    scale=st.sampled_from([1e-6, 1, 1e4]),
    emptied=st.booleans(),
)
def test_degenerate_points_stay_finite_and_the_likelihood_never_falls(
    form, seed, distinct, constant, collinear, offset, scale, emptied
):
    points = blobs(seed, distinct, 6)[np.arange(200) % distinct]
    points[:, :constant] = 0.3
    if collinear:
        points[:, -2] = 2 * points[:, -1]
    points = (points * scale + offset).astype(np.float32)
    state = start_from(jax.random.key(seed), points, 7, form)
    if emptied:
        state = state._replace(means=state.means.at[1].add(1e6))
    likelihoods = [mixture.log_density(state, points).mean()]
    for _ in range(4):
        state, likelihood, _ = fit(state, points, 1)
        likelihoods.append(likelihood)
        assert all(np.isfinite(x).all() for x in state)
        assert state.weights.sum() == pytest.approx(1, abs=1e-5)
        variances = state.covariances if form == "diagonal" else state.covariances.diagonal(0, 1, 2)
        assert variances.min() >= np.float32(1e-5)
    assert np.isfinite(mixture.log_density(state, points + 1e4)).all()
    assert (np.diff(likelihoods) >= -1e-5 * np.abs(likelihoods[1:])).all()


@pytest.mark.parametrize("form", FORMS)
def test_under_vmap_each_fit_stops_by_itself(form):
    def whole(points):
        return mixture.fit(mixture.from_kmeans(KEY, points, 4, form), points)

    points = np.stack([blobs(seed) for seed in range(3)])
    together = jax.jit(jax.vmap(whole))(points)
    apart = jax.tree.map(lambda *x: np.stack(x), *map(jax.jit(whole), points))
    assert len(set(together.iterations.tolist())) > 1
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-3), together, apart)


def test_no_factorisation_is_batched_since_those_can_deadlock():
    start = mixture.Mixture(
        np.ones((3, 2)) / 2, np.zeros((3, 2, 4)), np.tile(np.eye(4), (3, 2, 1, 1))
    )
    text = jax.jit(jax.vmap(mixture.fit)).lower(start, np.zeros((3, 9, 4))).as_text()
    calls = [line for line in text.splitlines() if "custom_call @lapack" in line]
    assert calls and all('num_batch_dims = "0"' in line for line in calls)
