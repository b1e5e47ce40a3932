"""How the other symbols' traits on a date bear on the size of one symbol's next returns."""

from typing import Any

import numpy as np
from scipy import optimize

type Array = Any

ABSENT_PEERS = 2  # imagined calm ones, so that one or two real peers count for little
OWN_RIDGE, PEER_RIDGE = 0.002, 0.15
LARGEST_SIZE = 8.0  # times the mean
LEAST_SPREAD = 0.25  # or symbols that seldom shared a date in training would get huge slopes


def mean_of_others(own: Array, total: Array, count: Array) -> Array:
    """The shrunk mean of the other symbols' values, from the `total` of all `count`. It is 0 for a symbol alone."""
    return (total - own) / (count - 1 + ABSENT_PEERS)


def fit_peer_slopes(inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, days: np.ndarray) -> list[float]:
    """A slope for each input, then an offset: a symbol's term in the log of its peers' widths.

    They explain what a symbol's own inputs leave unexplained of the size of its last day's target.
    """
    centres, last = np.average(inputs, axis=0, weights=weights), targets[:, -1]
    own, sizes = inputs - centres, np.abs(last - np.median(last))
    sizes = sizes / np.exp(own @ _log_size_slopes(own, sizes, weights, OWN_RIDGE))
    totals = np.stack([np.bincount(days, column) for column in own.T], axis=1)
    peers = mean_of_others(own, totals[days], np.bincount(days)[days, None])
    spreads = np.maximum(peers.std(axis=0), LEAST_SPREAD)
    slopes = _log_size_slopes(peers / spreads, sizes, weights, PEER_RIDGE) / spreads
    return [*slopes.tolist(), float(-centres @ slopes)]


def _log_size_slopes(inputs: np.ndarray, sizes: np.ndarray, weights: np.ndarray, ridge: float) -> np.ndarray:
    """A ridge regression of the log scale on centred inputs, by a Laplace likelihood."""
    inputs, shares = inputs.astype(np.float64), weights / weights.sum()  # or each step would convert them
    sizes = np.minimum(sizes / (shares @ sizes + 1e-12), LARGEST_SIZE)

    def loss(terms: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, log_scales = terms[1:], terms[0] + inputs @ terms[1:]
        ratios = sizes * np.exp(-log_scales)
        pulls = shares * (1 - ratios)
        gradient = np.r_[pulls.sum(), pulls @ inputs + 2 * ridge * slopes]
        return shares @ (log_scales + ratios) + ridge * slopes @ slopes, gradient

    return optimize.minimize(loss, np.zeros(1 + inputs.shape[1]), jac=True, method="L-BFGS-B").x[1:]
