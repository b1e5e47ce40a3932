"""The centre of a price forecast, as a linear function of recent trends."""

import numpy as np

RIDGE = 0.1


def fit_slopes(trends: np.ndarray, targets: np.ndarray, weights: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """The `[trends, days]` slopes of a ridge regression, shrunk to zero as far as blocks of dates disagree on them.

    What trends foretell is so faint that networks, which see every trait, lose most of it in noise.
    """
    spreads = trends.std(axis=0, dtype=np.float64) + 1e-6
    x, y = (each - np.average(each, axis=0, weights=weights) for each in (trends / spreads, targets.clip(-3, 3)))
    weighted = x * (weights / weights.sum())[:, None]
    covariance = weighted.T @ x
    influence = np.linalg.solve(covariance + RIDGE * np.eye(len(covariance)), weighted.T)  # [trends, rows]
    slopes = influence @ y
    for day, errors in enumerate((y - x @ slopes).T):
        pulls = np.array([np.bincount(blocks, each * errors) for each in influence])  # [trends, blocks]
        signal, noise = slopes[:, day] @ covariance @ slopes[:, day], np.sum(pulls * (covariance @ pulls))
        slopes[:, day] *= 1 - (2 * noise / signal) ** 2 if signal > 2 * noise else 0
    return slopes / spreads[:, None]
