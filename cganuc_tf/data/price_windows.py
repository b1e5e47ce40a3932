"""How much history a price model needs, and where its test period starts."""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from cganuc_tf.errors import UserError
from cganuc_tf.limits import MAX_HORIZON
from cganuc_tf.recipes import check_number

LONGEST_DEFAULT_WINDOW = 250  # so that a download of one year is enough to forecast from
SHORTEST_DEFAULT_WINDOW = 31
LARGEST_LOG_RETURN = 3.0  # a heavy-tailed path can explode, and one infinite draw would spoil every score
TEST_SHARE = 0.2
FEWEST_FORECASTS = 20


def fewest_training_prices(horizon: int, window: int | None) -> int:
    """Enough for a window and then at least five blocks of outcomes."""
    check_number("horizon", horizon, 1, MAX_HORIZON)
    rows = max(100, 20 * horizon) + horizon
    return rows + (window or min(max(rows // 3, SHORTEST_DEFAULT_WINDOW), LONGEST_DEFAULT_WINDOW))


def choose_window(prices: int, horizon: int, window: int | None) -> int:
    """The window that was asked for, or else the longest that leaves most of the prices as training rows."""
    if prices < (fewest := fewest_training_prices(horizon, window)):
        raise UserError(
            f"The history is too short: {prices} prices to train on, and a horizon of {horizon} needs {fewest}. "
            "Give a longer history, or a shorter horizon."
        )
    return window or int(np.clip(prices // 5, SHORTEST_DEFAULT_WINDOW, LONGEST_DEFAULT_WINDOW))


def split_prices(closes: pd.Series, horizon: int, test_from: str | None, window: int | None = None) -> int:
    """How many prices to train on: those before the ISO date `test_from`, or else the first four fifths."""
    fewest = fewest_training_prices(horizon, window)
    if len(closes) < (needed := fewest + horizon + FEWEST_FORECASTS):
        raise UserError(
            f"The history is too short: {len(closes)} prices, and a horizon of {horizon} needs {needed} to train "
            "and test on. Download a longer history, or lower --horizon."
        )
    latest = len(closes) - horizon - FEWEST_FORECASTS
    if test_from is None:
        train_end = int(np.clip(round(len(closes) * (1 - TEST_SHARE)), fewest, latest))
    else:
        train_end = int(closes.index.searchsorted(pd.Timestamp(test_from)))
        if not fewest <= train_end <= latest:
            raise UserError(
                f"--test_from {test_from} leaves {train_end} prices to train on and {len(closes) - train_end} to test "
                f"on. Choose a date from {closes.index[fewest].date()} to {closes.index[latest].date()}."
            )
    return train_end


def later_returns(closes: np.ndarray, origins: np.ndarray, horizon: int) -> np.ndarray:
    """`[origins, horizon]` simple returns from each origin's close."""
    return closes[origins[:, None] + np.arange(1, horizon + 1)] / closes[origins, None] - 1


def windows_ending_at(closes: np.ndarray, origins: np.ndarray, window: int, memory: int = 0) -> np.ndarray:
    """float32 `[origins, window]` closes, oldest first. The first close stands in for up to `memory` before it."""
    if (origins < window - memory - 1).any():
        raise UserError(
            f"This model forecasts from the last {window - memory} closes, and there are only {origins.min() + 1}. "
            "Give a longer history."
        )
    padded = np.pad(closes.astype(np.float32), (window - 1, 0), "edge")
    return sliding_window_view(padded, window)[origins]
