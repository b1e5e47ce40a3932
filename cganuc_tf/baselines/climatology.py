"""Climatology: outcomes of the training period drawn at random, whatever the inputs."""

import numpy as np

from cganuc_tf.data.price_windows import later_returns
from cganuc_tf.errors import UserError


def climatology_draws(
    closes: np.ndarray, train_end: int, origins: np.ndarray, horizon: int, n_draws: int, seed: int
) -> np.ndarray:
    """Draws whole paths of past returns.

    Args:
        closes: `[days]`, oldest first.
        train_end: Paths come from `closes[:train_end]`.
        origins: `[rows]` positions `c` of the closes to forecast from.
        horizon: Days ahead.
        n_draws: Draws for each origin.
        seed: With the origin, it settles that origin's draws.

    Returns:
        float32 `[rows, n_draws, horizon]`: simple returns `p[c + k] / p[c] - 1` for `k` from 1 to `horizon`.
    """
    past = np.asarray(closes, np.float64)[:train_end]
    if len(past) <= horizon:
        raise UserError(f"Climatology needs more than {horizon} training prices, got {len(past)}.")
    paths = later_returns(past, np.arange(len(past) - horizon), horizon)
    draws = np.empty((len(origins), n_draws, horizon), np.float32)
    for row, origin in enumerate(origins):
        draws[row] = paths.take(np.random.default_rng([seed, origin]).integers(len(paths), size=n_draws), axis=0)
    return draws
