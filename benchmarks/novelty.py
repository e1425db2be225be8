"""Times the mixture's EM beside scikit-learn's, and the share of ACRE's time in novelty rounds."""

import functools
import importlib.util
import time
import timeit
import warnings
from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

import jax
import numpy as np

from benchmarks import measure
from coco_jax import Config, UsageError, cli, envs, preset
from coco_jax.novelty import mixture
from coco_jax.training.learners import Learners

_ITERATIONS = 5
_CASES = [
    ("MountainCarContinuous-v0", Config.novelty_sample, "diagonal"),
    ("Swimmer-v3", Config.novelty_sample, "diagonal"),
    ("Swimmer-v3", 240_000, "diagonal"),
    ("Ant-v3", Config.novelty_sample, "diagonal"),
    ("Swimmer-v3", Config.novelty_sample, "full"),
    ("Ant-v3", Config.novelty_sample, "full"),
]


def main(arguments: Sequence[str]) -> None:
    if arguments:
        print(__doc__, "It takes no flags.")
        return
    if not importlib.util.find_spec("sklearn"):
        raise UsageError('scikit-learn is missing. Run `pip install ".[peers]"`.')
    _compare_fits()
    print("\n| Task | ACRE, steps/s | Share of the time in rounds |\n|---|---|---|")
    for env in ("Swimmer-v3", "Ant-v3"):
        rate, share = _share_of_rounds(env)
        print(f"| {env} | {rate:,.0f} | {share:.0%} |")


def _share_of_rounds(env: str) -> tuple[float, float]:
    """Of the time that the learners work, from the first update on. Whole training takes longer."""
    spent, advance = {False: list[float](), True: list[float]()}, Learners._advance

    def timed(self: Learners, segment: Any, previous: Any, chunk: Any) -> Any:
        previous.result()
        began = time.perf_counter()
        result = jax.block_until_ready(advance(self, segment, previous, chunk))
        if segment.updates:
            spent[segment.ends_round].append(time.perf_counter() - began)
        return result

    with mock.patch.object(Learners, "_advance", timed):
        rate = measure.steps_per_second(
            preset("acre", env=env, seeds=2, steps=6_000, eval_episodes=2)
        )
    in_rounds = sum(spent[True]) - len(spent[True]) * np.mean(spent[False])
    return rate, in_rounds / sum(spent[True] + spent[False])


def _compare_fits() -> None:
    """On the same states, from the same start, for the same iterations."""
    print("| States | Covariance | Ours, ms | scikit-learn, ms | Ratio |\n|---|---|---|---|---|")
    for env, count, covariance in _CASES:
        points = random_states(env, count)
        start = mixture.from_kmeans(jax.random.key(0), points, 7, covariance)  # type: ignore[arg-type]
        fit = jax.jit(functools.partial(mixture.fit, max_iterations=_ITERATIONS, tolerance=0))
        iterations = int(fit(start, points).iterations)
        ours = _milliseconds(lambda: jax.block_until_ready(fit(start, points)))  # noqa: B023
        theirs = _scikit_learn_milliseconds(start, points, iterations)
        states = f"{env}, {count:,} of {points.shape[1]} values"
        print(f"| {states} | {covariance} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.1f} |")


def random_states(env: str, count: int, width: int = 16) -> np.ndarray:
    task = envs.find(preset(env=env))
    pool = task.make(width, threads=2)
    pool.reset(range(width))
    shape = (count // width, width, task.spec.action_size)
    return np.concatenate(
        [pool.step(a).obs for a in np.random.default_rng(0).uniform(-1, 1, shape)]
    )


def _scikit_learn_milliseconds(
    start: mixture.Mixture, points: np.ndarray, iterations: int
) -> float:
    """The faster of float32 and float64, among those in which it does not fail."""
    from sklearn.mixture import GaussianMixture

    weights, means, covariances = (np.asarray(x, np.float64) for x in start)
    full = covariances.ndim == 3
    precisions = np.linalg.inv((covariances + covariances.mT) / 2) if full else 1 / covariances
    model = GaussianMixture(
        len(weights),
        covariance_type="full" if full else "diag",
        tol=0,
        reg_covar=mixture.REGULARISER,
        max_iter=iterations,
        weights_init=weights / weights.sum(),
        means_init=means,
        precisions_init=precisions,
    )
    times = []
    for data in (points, points.astype(np.float64)):
        try:
            with warnings.catch_warnings(action="ignore"):  # That it has not converged.
                times.append(_milliseconds(functools.partial(model.fit, data)))
        except ValueError:
            continue
    return min(times)


def _milliseconds(run: Callable[[], object]) -> float:
    return 1e3 * min(timeit.repeat(run, number=1, repeat=9))


if __name__ == "__main__":
    cli.run(main)
