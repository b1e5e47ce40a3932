"""Tests of a model's mean: that of a numeric target, and the mean probability of each class."""

import numpy as np
from scipy import special

from cganuc_tf.evaluation.comparison import Bootstrap, share_estimate
from cganuc_tf.evaluation.formatting import number_style

BIAS_RISK = 0.02  # the two-sided false alarm rate at the edge of a tolerance
MEAN_TOLERANCE = 0.1  # of the mean absolute error
RATE_TOLERANCE = 0.1  # of the rate of a class, or of its complement if that is smaller
MAX_UNOBSERVED_SHIFT = 0.75  # of the outcomes' mean absolute deviation
SIMULATION_COUNT = 2000


def find_mean_bias(
    mean: np.ndarray,
    stddev: np.ndarray,
    draws: np.ndarray | None,
    climatology: np.ndarray | None,
    actual: np.ndarray,
    bootstrap: Bootstrap,
    target_count: int = 1,
) -> list[str]:
    """Describes a mean error that is beyond both the outcomes' sampling error and the model's own.

    A bootstrap alone rejects right models on heavy tails, since it cannot resample outcomes that did not occur.

    Args:
        mean: `[rows]`, of the model's draws.
        stddev: `[rows]`, likewise.
        draws: `[rows, draws]`. If None, the total of the outcomes is taken to be normal.
        climatology: Draws of the training outcomes, if there are any.
        actual: `[rows]`.
        bootstrap: Gives the interval and the dependence between rows.
        target_count: The number of targets that share the risk of a false alarm.
    """
    errors, risk = mean - actual, BIAS_RISK / target_count
    bias = bootstrap.mean(errors, 1 - risk)
    tolerance = MEAN_TOLERANCE * np.abs(errors).mean() + np.finfo(np.float32).eps * np.abs(actual).mean()
    if not (bias.low > tolerance or bias.high < -tolerance):
        return []
    levels = np.array([risk / 2, 1 - risk / 2])
    if draws is None:
        low, high = mean.sum() + special.ndtri(levels) * np.linalg.norm(np.bincount(bootstrap.clusters, stddev))
    else:
        low, high = np.quantile(_simulate_totals(draws, bootstrap.clusters), levels)
    if low <= actual.sum(dtype=np.float64) <= high and not _has_unobserved_mean(draws, climatology, actual):
        return []
    predicted, observed = mean.mean(), actual.mean(dtype=np.float64)
    style = number_style(predicted, observed)
    return [f"its mean is biased, averaging {predicted:{style}} where the outcomes average {observed:{style}}"]


def find_rate_bias(probabilities: np.ndarray, actual: np.ndarray, classes: list[str], row_count: float) -> list[str]:
    """Describes the classes whose mean probability is beyond the exact binomial interval of their rate.

    The interval is conservative when the probabilities differ between rows.

    Args:
        probabilities: `[rows, classes]`.
        actual: `[rows]` class indices.
        classes: Their names.
        row_count: The effective number of independent rows.
    """
    predicted = probabilities.mean(axis=0, dtype=np.float64)
    observed = np.bincount(actual, minlength=len(classes)) / len(actual)
    # Two classes make one test, which is reported for the rarer.
    indices = [int(observed.argmin())] if len(classes) == 2 else range(len(classes))
    faults = []
    for index in indices:
        rate = share_estimate(observed[index], row_count, 1 - BIAS_RISK / len(indices))
        # Half a row more allows for a class that no training row had.
        tolerance = RATE_TOLERANCE * min(predicted[index], 1 - predicted[index]) + 0.5 / row_count
        if not rate.low - tolerance <= predicted[index] <= rate.high + tolerance:
            faults.append(
                f"its mean probability of {classes[index]!r} is biased, at {predicted[index]:.2%} where that class "
                f"has {observed[index]:.2%} of the rows"
            )
    return faults


def _has_unobserved_mean(draws: np.ndarray | None, climatology: np.ndarray | None, actual: np.ndarray) -> bool:
    """Tests whether the mean rests on draws beyond every training and held-out outcome.

    A model with a rare enough extreme draw expects any total to miss its mean, so no simulation from it rejects it.
    """
    if draws is None or climatology is None:
        return False
    low, high = min(climatology.min(), actual.min()), max(climatology.max(), actual.max())
    shift = (draws - np.clip(draws, low, high)).mean(dtype=np.float64)
    deviation = max(np.abs(outcomes - np.median(outcomes)).mean() for outcomes in (climatology, actual))
    return bool(abs(shift) > MAX_UNOBSERVED_SHIFT * deviation > 0)


def _simulate_totals(draws: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Returns totals of one draw for each row. The rows of a cluster take the same quantile, the widest case."""
    cluster_totals = np.zeros((clusters.max() + 1, draws.shape[1]))
    np.add.at(cluster_totals, clusters, np.sort(draws, axis=1))
    rng, totals = np.random.default_rng(0), np.zeros(SIMULATION_COUNT)
    for quantiles in cluster_totals:
        totals += quantiles[rng.integers(len(quantiles), size=SIMULATION_COUNT)]
    return totals
