"""Tests of forecast scores and of tail risk. Each gives a p-value, or NaN where the rows at hand cannot."""

from functools import lru_cache

import numpy as np
from scipy import fft, special, stats

FEWEST_BREACHES = 5  # for a test of their size
RESAMPLES = 2000
NEGLIGIBLE_PROBABILITY = 1e-12  # Breach counts beyond this in either tail are not enumerated.
TIE_TOLERANCE = 1e-7

type Counts = int | np.ndarray


def diebold_mariano(differences: np.ndarray, horizon: int) -> tuple[float, float]:
    """Whether two forecasts score alike: the t statistic and its two-sided p-value.

    Overlapping outcomes and spells of volatility make successive differences alike, so the variance of their
    mean comes from their slowest cosine waves, and the t has as many degrees of freedom as there are waves.

    Args:
        differences: `[dates]` one forecast's losses less the other's, in time order.
        horizon: How many successive outcomes share a day.
    """
    count = len(differences)
    waves = int(min(0.4 * count ** (2 / 3), count / (4 * horizon)))
    if waves < 2 or not np.ptp(differences) > 0:
        return np.nan, np.nan
    variance = np.mean(fft.dct(differences, norm="ortho")[1 : waves + 1] ** 2)
    statistic = differences.mean() / np.sqrt(variance / count)
    return float(statistic), float(2 * stats.t.sf(abs(statistic), waves))


def kupiec(breaches: np.ndarray, rate: float) -> float:
    """Tests whether `[forecasts]` booleans are true at `rate`, by the exact distribution of their likelihood ratio."""
    counts = np.arange(len(breaches) + 1)
    statistics = _compute_rate_statistic(counts, len(breaches), rate)
    return _sum_tail(statistics, stats.binom.pmf(counts, len(breaches), rate), statistics[breaches.sum()])


def christoffersen(breaches: np.ndarray, rate: float) -> tuple[float, float]:
    """Tests whether a breach is as likely after a breach as after none, and whether that and `rate` both hold.

    Both p-values are exact. That of independence is conditional on the breach count, so it holds at any rate.
    """
    length, count = len(breaches), int(breaches.sum())
    run_count = int(breaches[0] + (breaches[1:] & ~breaches[:-1]).sum())
    dependence = _compute_dependence_statistic(length, count, run_count, int(breaches[0]), int(breaches[-1]))
    independence = _sum_tail(*_enumerate_dependence(length, count), dependence) if breaches[:-1].any() else np.nan
    joint = dependence + _compute_rate_statistic(count, length, rate)
    return independence, _sum_tail(*_enumerate_joint(length, rate), joint)


def shortfall_test(losses: np.ndarray, shortfalls: np.ndarray) -> float:
    """Whether the `[breaches]` losses are no larger than the shortfalls expected of them. One-sided.

    This is McNeil and Frey's test. Excesses are skewed, so their t statistic is bootstrapped.
    """
    excess = (losses - shortfalls) / (np.abs(shortfalls) + 1e-12)
    if len(excess) < FEWEST_BREACHES or not np.ptp(excess) > 0:
        return np.nan
    resamples = np.random.default_rng(0).choice(excess - excess.mean(), (RESAMPLES, len(excess)))
    as_large = resamples.mean(axis=1) * excess.std() >= excess.mean() * resamples.std(axis=1)
    return float((as_large.sum() + 1) / (RESAMPLES + 1))


def _sum_tail(statistics: np.ndarray, probabilities: np.ndarray, observed: float | np.ndarray) -> float:
    return min(float(probabilities[statistics >= observed - TIE_TOLERANCE].sum()), 1.0)


def _enumerate_dependence(length: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the values of the independence statistic, and their probabilities given `count` breaches.

    The statistic depends only on the number of runs of breaches, and on whether the first and last days are breaches.
    """
    if count in (0, length):
        return np.zeros(1), np.ones(1)
    run_count, first, last = np.mgrid[1 : count + 1, :2, :2].reshape(3, -1)
    other_run_count = run_count + 1 - first - last
    is_possible = (other_run_count >= 1) & (other_run_count <= length - count)
    run_count, other_run_count, first, last = np.array([run_count, other_run_count, first, last])[:, is_possible]
    log_counts = _count_partitions(count, run_count) + _count_partitions(length - count, other_run_count)
    return _compute_dependence_statistic(length, count, run_count, first, last), special.softmax(log_counts)


@lru_cache(8)
def _enumerate_joint(length: int, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns the values of the conditional coverage statistic, and their probabilities at `rate`."""
    count_probabilities = stats.binom.pmf(np.arange(length + 1), length, rate)
    statistics, probabilities = [], []
    for count in np.flatnonzero(count_probabilities > NEGLIGIBLE_PROBABILITY).tolist():
        dependence, conditional = _enumerate_dependence(length, count)
        statistics.append(dependence + _compute_rate_statistic(count, length, rate))
        probabilities.append(conditional * count_probabilities[count])
    return np.concatenate(statistics), np.concatenate(probabilities)


def _count_partitions(total: int, part_counts: np.ndarray) -> np.ndarray:
    """Returns the log of the number of ways to divide `total` days into each number of runs."""
    return special.gammaln(total) - special.gammaln(part_counts) - special.gammaln(total - part_counts + 1)


def _compute_dependence_statistic(
    length: int, count: int, run_count: Counts, first: Counts, last: Counts
) -> np.ndarray:
    """Returns the likelihood ratio statistic of a Markov chain. `first` and `last` are 1 if that day is a breach."""
    after_breach = _compute_max_likelihood(count - run_count, count - last)
    after_other = _compute_max_likelihood(run_count - first, length - 1 - count + last)
    return 2 * (after_breach + after_other - _compute_max_likelihood(count - first, length - 1))


def _compute_rate_statistic(count: Counts, length: int, rate: float) -> np.ndarray:
    return 2 * (_compute_max_likelihood(count, length) - _compute_log_likelihood(count, length, rate))


def _compute_max_likelihood(count: Counts, length: Counts) -> np.ndarray:
    return _compute_log_likelihood(count, length, count / np.maximum(length, 1))


def _compute_log_likelihood(count: Counts, length: Counts, rate: float | np.ndarray) -> np.ndarray:
    return special.xlogy(count, rate) + special.xlogy(length - count, 1 - rate)
