"""The statistics of Agarwal et al. (2021), for a few seeds on each of several tasks."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

RESAMPLES = 10_000
_BATCH = 500

Samples = Sequence[np.ndarray]  # Each task's scores. The seeds are the last axis.


class Estimate(NamedTuple):
    """A statistic with its 95% interval, which is NaN if there is only one seed to draw from."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def mean_interval(returns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 95% Student-t interval of the mean over the last axis, the seeds."""
    from scipy.special import stdtrit

    seeds, mean = returns.shape[-1], returns.mean(axis=-1)
    half = stdtrit(seeds - 1, 0.975) * returns.std(axis=-1, ddof=1) / np.sqrt(seeds)
    return mean - half, mean + half


def iqm(scores: np.ndarray) -> np.ndarray:
    """The mean of the middle half, over the last axis. NaN if any score is."""
    count = scores.shape[-1]
    middle = np.sort(scores)[..., count // 4 : count - count // 4].mean(axis=-1)
    return np.where(np.isnan(scores).any(axis=-1), np.nan, middle)


def pooled_iqm(samples: Samples) -> np.ndarray:
    return iqm(np.concatenate(samples, axis=-1))


def profile(samples: Samples, thresholds: np.ndarray) -> np.ndarray:
    """For each threshold, the share of a task's seeds that score above it, averaged over tasks."""
    return np.mean([(x[..., None] > thresholds).mean(axis=-2) for x in samples], axis=0)


def improvement(samples: Samples) -> np.ndarray:
    """How likely a seed of X beats one of Y, averaged over tasks. A tie counts as half.

    `samples` holds X's scores on each task, and then Y's.
    """
    from scipy.stats import rankdata

    def on_task(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        n, m = x.shape[-1], y.shape[-1]
        ranks = rankdata(np.concatenate([x, y], axis=-1), axis=-1)[..., :n]
        return (ranks.sum(axis=-1) - n * (n + 1) / 2) / (n * m)

    tasks = len(samples) // 2
    return np.mean(list(map(on_task, samples[:tasks], samples[tasks:])), axis=0)


def bootstrap(statistic: Callable[[Samples], np.ndarray], samples: Samples) -> Estimate:
    """The percentile interval from redrawing the seeds of each sample on its own. It repeats."""
    value, rng = statistic(samples), np.random.default_rng(0)
    if all(len(x) == 1 for x in samples):
        return Estimate(value, value * np.nan, value * np.nan)
    redrawn = [
        statistic([rng.choice(x, (_BATCH, len(x))) for x in samples])
        for _ in range(RESAMPLES // _BATCH)
    ]
    return Estimate(value, *np.percentile(np.concatenate(redrawn), [2.5, 97.5], axis=0))
