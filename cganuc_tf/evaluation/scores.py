"""Scores of predictive draws and class probabilities. Lower is better, except for accuracy and AUROC."""

import numpy as np
from scipy import special, stats

from cganuc_tf.limits import MIN_STRATIFIED_DRAWS

SMALLEST_PROBABILITY = 1e-12
GOLDEN_RATIO = (1 + 5**0.5) / 2


def crps(draws: np.ndarray, actual: np.ndarray, is_stratified: bool = False) -> np.ndarray:
    """The fair continuous ranked probability score, `mean|x - y| - sum|x_i - x_j| / (2 m (m - 1))`.

    Draws 0, 1 and 5 score 2 - 20/12 = 1/3 against an outcome of 2. One draw scores its absolute error.

    Args:
        draws: `[rows, draws]`.
        actual: `[rows]`.
        is_stratified: Whether the draws are those of a cGAN-UC model. They are more evenly spaced than independent
            draws, so `m * m` replaces `m (m - 1)`, which would flatter them.

    Returns:
        `[rows]`, in the units of the target.
    """
    n_draws = draws.shape[1]
    errors = np.sort(draws, axis=1) - np.asarray(actual, np.float64)[:, None]
    # Among all pairs, the i-th smallest draw is the larger one i times and the smaller one m - 1 - i times.
    weights = (2 * np.arange(n_draws) - n_draws + 1) / max(n_draws * (n_draws - 1), 1)
    half_pair_distance = errors @ weights * _compute_pair_weight(n_draws, is_stratified)
    return np.abs(errors, out=errors).mean(axis=1) - half_pair_distance


def _compute_pair_weight(draw_count: int, is_stratified: bool) -> float:
    return 1 - 1 / draw_count if is_stratified and draw_count >= MIN_STRATIFIED_DRAWS else 1.0


def energy_score(
    draws: np.ndarray, actual: np.ndarray, scale: np.ndarray | float = 1.0, is_stratified: bool = False
) -> np.ndarray:
    """The CRPS of several outputs together, `E||X - y|| - E||X - X'|| / 2`, unbiased and at linear cost.

    Args:
        draws: `[rows, draws, outputs]`.
        actual: `[rows, outputs]`.
        scale: `[outputs]`, the unit in which each output is measured.
        is_stratified: See `crps`.

    Returns:
        `[rows]`.
    """
    # Each draw meets one partner. The ring is shuffled because neighbouring draws may share a member.
    ring = np.random.default_rng(0).permutation(draws.shape[1])
    partners = np.roll(ring, 1)[np.argsort(ring)]
    pair_weight = _compute_pair_weight(draws.shape[1], is_stratified)
    scores = np.empty(len(draws))
    for start in range(0, len(draws), 256):
        rows = slice(start, start + 256)
        errors = (draws[rows] - np.asarray(actual[rows], np.float64)[:, None]) / scale
        scores[rows] = _mean_length(errors) - pair_weight * _mean_length(errors - errors[:, partners]) / 2
    return scores


def _mean_length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("rdo,rdo->rd", vectors, vectors)).mean(axis=1)


def pit(draws: np.ndarray, actual: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The randomised rank of each outcome among its draws (probability integral transform).

    It is exactly uniform for a perfect model, with any number of draws and on discrete targets too.

    Args:
        draws: `[rows, draws]`.
        actual: `[rows]`.
        rng: Breaks ties.

    Returns:
        `[rows]`, between 0 and 1.
    """
    outcomes = np.asarray(actual)[:, None]
    if np.float32 in (draws.dtype, outcomes.dtype):  # 0.1 must tie with 0.1 in either precision
        draws, outcomes = draws.astype(np.float32, copy=False), outcomes.astype(np.float32)
    below, tied = (draws < outcomes).sum(axis=1), (draws == outcomes).sum(axis=1)
    # Evenly spread offsets: with many ties, independent ones from a fixed seed could decide the coverage alone.
    offsets = (rng.random() + GOLDEN_RATIO * np.arange(len(draws))) % 1
    return (below + offsets * (tied + 1)) / (draws.shape[1] + 1)


def inside_interval(pit: np.ndarray, level: float) -> np.ndarray:
    """Whether each outcome fell in the central interval of this level. `[rows]` to `[rows]`."""
    return np.abs(pit - 0.5) <= level / 2


def coverage(pit: np.ndarray, level: float) -> float:
    """The share of outcomes in the central interval of this level, such as 0.9, from `[rows]` PIT values."""
    return float(inside_interval(pit, level).mean())


def quantiles(draws: np.ndarray, levels: list[float]) -> np.ndarray:
    """Quantiles whose coverage is unbiased. `[rows, draws]` to `[levels, rows]`."""
    return np.quantile(draws, levels, axis=1, method="weibull")


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Pearson's correlation of two `[rows]` arrays; NaN when either is constant or not finite."""
    if not all(np.isfinite(values).all() and np.ptp(values) > 0 for values in (first, second)):
        return np.nan
    return float(np.corrcoef(first, second)[0, 1])


def nll(probabilities: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Minus the log probability of the true class. `[rows, classes]` and `[rows]` indices to `[rows]`."""
    of_true_class = probabilities[np.arange(len(actual)), actual].astype(np.float64)
    return -np.log(np.maximum(of_true_class, SMALLEST_PROBABILITY))


def is_correct(probabilities: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Whether the likeliest class is the true one. `[rows, classes]` and `[rows]` indices to `[rows]`."""
    return probabilities.argmax(axis=1) == actual


def accuracy(probabilities: np.ndarray, actual: np.ndarray) -> float:
    """The share of rows whose likeliest class is the true one."""
    return float(is_correct(probabilities, actual).mean())


def entropy(probabilities: np.ndarray) -> np.ndarray:
    """Entropy in nats. `[rows, classes]` to `[rows]`."""
    return special.entr(probabilities).sum(axis=1)


def confidence_bins(confidence: np.ndarray, n_bins: int = 15) -> np.ndarray:
    """The index of each confidence among equal-width bins from 0 to 1. `[rows]` to `[rows]`."""
    return np.minimum((confidence * n_bins).astype(int), n_bins - 1)


def confidence_gap(confidence: np.ndarray, correct: np.ndarray) -> float:
    """The mean distance between confidence and accuracy over bins of confidence. Both are `[rows]`."""
    gaps = np.bincount(confidence_bins(confidence), weights=correct - confidence)
    return float(np.abs(gaps).sum() / len(confidence))


def ece(probabilities: np.ndarray, actual: np.ndarray) -> float:
    """The expected calibration error of the likeliest class, over 15 equal-width bins."""
    return confidence_gap(probabilities.max(axis=1), is_correct(probabilities, actual))


def error_auroc(uncertainty: np.ndarray, correct: np.ndarray) -> float:
    """The chance that a wrong answer is more uncertain than a right one; NaN without both kinds.

    Args:
        uncertainty: `[rows]`.
        correct: `[rows]` booleans.
    """
    n_right, n_wrong = correct.sum(), (~correct).sum()
    if not n_right or not n_wrong:
        return np.nan
    return float((stats.rankdata(uncertainty)[~correct].mean() - (n_wrong + 1) / 2) / n_right)
