"""The paper's portfolio experiment: is trading on the forecast better with its uncertainty than without?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cganuc_tf.backtest.forecasts import ONE_DAY
from cganuc_tf.data.market import Histories
from cganuc_tf.data.options import TradingOptions
from cganuc_tf.evaluation.comparison import Bootstrap, Estimate

HOLD, PREDICTION, CERTAIN, SIZED = "buy_and_hold", "prediction", "low_uncertainty", "garch_sizing"
STRATEGIES = (HOLD, PREDICTION, CERTAIN, SIZED)
THRESHOLD_DAYS = 250
FEWEST_DAYS = 20  # behind a threshold, and of trading
DAYS_IN_WEEK = 5


def target_positions(rows: pd.DataFrame, horizon: int, options: TradingOptions) -> pd.DataFrame:
    """The share of its capital that each strategy wants in one symbol, by the close that signals it.

    Args:
        rows: By date: the model's `mean`, `mean_1d` and `uncertainty`, and GARCH's `garch_stddev`.
        horizon: Each signal steers one part in so many of the capital, for so many days.
        options: Whether to go short.
    """

    def usual(values: pd.Series) -> pd.Series:
        return values.rolling(THRESHOLD_DAYS, min_periods=FEWEST_DAYS).median().shift()

    # The first day's return is over by the time of the trade.
    expected = rows["mean"] - rows[f"mean{ONE_DAY}"] if horizon > 1 else rows["mean"]
    side, threshold = np.sign(expected).clip(lower=-float(options.short)), usual(rows["uncertainty"])
    signals = {
        HOLD: 1.0,
        PREDICTION: side,
        CERTAIN: side * (rows["uncertainty"] <= threshold),
        SIZED: (usual(rows["garch_stddev"]) / rows["garch_stddev"]).clip(upper=1),
    }
    return pd.DataFrame(signals)[threshold.notna()].rolling(horizon, min_periods=1).mean()


def trade(positions: pd.DataFrame, closes: pd.Series, cost: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each strategy's daily returns after costs, and the share of its capital traded.

    A position signalled by one close is bought at the next, and earns from there to the one after.
    """
    held = positions.reindex(closes.index).shift(2).dropna()
    moves = closes.pct_change()[held.index]
    gross = held.mul(moves, axis=0).clip(lower=-1 + 1e-9)  # a short can lose all, and no more
    drifted = (held.mul(1 + moves, axis=0) / (1 + gross)).shift(fill_value=0)
    traded = (held - drifted).abs().clip(upper=2)
    return (1 + gross) * (1 - cost * traded) - 1, traded


@dataclass(frozen=True)
class Account:
    """Each strategy's `equity` from 1 and the share of it `traded`, by date."""

    equity: pd.DataFrame
    traded: pd.DataFrame

    @property
    def returns(self) -> pd.DataFrame:
        return self.equity / self.equity.shift(fill_value=1) - 1

    @property
    def drawdown(self) -> pd.DataFrame:
        return self.equity / self.equity.cummax().clip(lower=1) - 1

    @property
    def days_in_year(self) -> float:
        return 365.25 * (len(self.equity) - 1) / (self.equity.index[-1] - self.equity.index[0]).days

    def sharpe(self, strategy: str, less: str | None = None, confidence: float = 0.95) -> Estimate:
        """The yearly Sharpe ratio with cash earning nothing, or its paired difference from another strategy's."""

        def ratio(mean: np.ndarray, square: np.ndarray) -> np.ndarray:
            return mean * np.sqrt(self.days_in_year / np.maximum(square - mean**2, 1e-16))

        own = self.returns[strategy].to_numpy()
        other = self.returns[less].to_numpy() if less else np.zeros_like(own)
        return Bootstrap(len(own), overlap=DAYS_IN_WEEK).estimate(
            lambda *moments: ratio(*moments[:2]) - ratio(*moments[2:]),
            *(own, own**2, other, other**2),
            confidence=confidence,
        )

    def findings(self, strategy: str) -> dict[str, float | bool | list[float]]:
        """Its results. It beats buy and hold if its Sharpe ratio is above that and above zero, beyond doubt."""
        equity, years = self.equity[strategy], len(self.equity) / self.days_in_year
        sharpe, gain = self.sharpe(strategy), self.sharpe(strategy, HOLD)
        strict = 1 - 0.05 / (len(STRATEGIES) - 1)  # each strategy is one more chance to be lucky
        return {
            "total_return": float(equity.iloc[-1] - 1),
            "yearly_return": float(equity.iloc[-1] ** (1 / years) - 1),
            "weekly_spread": float(equity.resample("W").last().dropna().pct_change().std()),
            "max_drawdown": float(-self.drawdown[strategy].min()),
            "yearly_turnover": float(self.traded[strategy].sum() / years),
            "sharpe": sharpe.value,
            "sharpe_interval": [sharpe.low, sharpe.high],
            "sharpe_gain": gain.value,
            "sharpe_gain_interval": [gain.low, gain.high],
            "beats_buy_and_hold": all(self.sharpe(strategy, less, strict).low > 0 for less in (HOLD, None)),
        }


def run_strategies(rows: pd.DataFrame, market: Histories, horizon: int, options: TradingOptions) -> Account | None:
    """Gives each symbol an equal share of the capital to trade, kept in cash outside its dates.

    Args:
        rows: Those of `target_positions`, with `symbol` and `date` as columns.
        market: The closes.
        horizon: Days ahead.
        options: Costs, and whether to go short.

    Returns:
        None if there are too few days.
    """
    books = [
        trade(target_positions(own.set_index("date"), horizon, options), market[str(symbol)], options.cost_bps / 1e4)
        for symbol, own in rows.groupby("symbol")
    ]
    dates = pd.DatetimeIndex(np.unique(np.concatenate([returns.index for returns, _ in books])))
    if len(dates) < FEWEST_DAYS:
        return None
    equity = turnover = pd.DataFrame(0.0, dates, STRATEGIES)
    for returns, traded in books:
        share = (1 + returns.reindex(dates, fill_value=0.0)).cumprod()
        equity = equity + share / len(books)
        turnover = turnover + share.shift(fill_value=1) * traded.reindex(dates, fill_value=0.0) / len(books)
    return Account(equity, turnover / equity.shift(fill_value=1))
