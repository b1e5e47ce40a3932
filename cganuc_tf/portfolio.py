"""Joins draws across assets, so that they move together as the assets' past residuals did."""

from collections.abc import Mapping
from functools import reduce

import numpy as np
import pandas as pd

from cganuc_tf.data.market import Histories
from cganuc_tf.data.price_windows import later_returns

PORTFOLIO = "(portfolio)"
VOLATILITY_HALF_LIFE = 20  # days
DEPENDENCE_HALF_LIFE = 250
FEWEST_SHARED_DAYS = 30


class Portfolio:
    """An empirical copula, applied by reordering draws.

    Each joint draw copies one past date, recent ones more often. Every asset's own draws are put in the order
    of its residuals on those dates: its returns over the volatility known then. So each asset keeps its
    forecast exactly, and assets that fell together in the past fall together in the draws.

    Args:
        market: Closes by symbol.
        weights: Shares of the capital.
        horizon: Days ahead.

    Attributes:
        dates: When a joint forecast can be made: all holdings have a close, and enough shared days before it.
    """

    def __init__(self, market: Histories, weights: Mapping[str, float], horizon: int) -> None:
        self.market, self.weights, self.horizon = market, weights, horizon
        self._shared = reduce(pd.Index.intersection, (market[symbol].index[1:] for symbol in weights))
        self.dates = self._shared[FEWEST_SHARED_DAYS + horizon :]

    def shared_origins(self, origins: Mapping[str, np.ndarray]) -> pd.DatetimeIndex:
        """Those of `dates` on which every holding is forecast, given the positions of each symbol's forecasts."""
        forecast = (self.market[symbol].index[origins.get(symbol, [])] for symbol in self.weights)
        return reduce(pd.Index.intersection, forecast, self.dates)

    def placing(self, symbol: str, dates: pd.DatetimeIndex, n_draws: int, days: list[int]) -> np.ndarray:
        """`[dates, n_draws, days]`: which joint draw takes the symbol's lowest draw, its next, and so on.

        `days` count from 0, the next day. Only outcomes that were known on each date are used.
        """
        closes = self.market[symbol]
        origins = closes.index.get_indexer(self._shared[: -self.horizon])
        variances = (np.log(closes).diff() ** 2).ewm(halflife=VOLATILITY_HALF_LIFE).mean().to_numpy()
        returns = later_returns(closes.to_numpy(), origins, self.horizon)[:, days]
        residuals = (returns / np.sqrt(variances[origins, None] + 1e-12)).astype(np.float32)
        newest = self._shared.get_indexer(dates)[:, None] - self.horizon
        memory, levels = DEPENDENCE_HALF_LIFE / np.log(2), (np.arange(n_draws) + 0.5) / n_draws
        ages = -memory * np.log1p(levels * np.expm1(-(newest + 1) / memory))
        return np.argsort(residuals[newest - ages.astype(int)], axis=1)

    def contribution(self, symbol: str, draws: np.ndarray, placing: np.ndarray) -> np.ndarray:
        """The symbol's weighted `[dates, n_draws, days]` draws in joint order. Their sum is the portfolio's."""
        placed = np.empty_like(draws)
        np.put_along_axis(placed, placing, np.sort(draws, axis=1), axis=1)
        return self.weights[symbol] * placed
