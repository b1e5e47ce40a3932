"""When a walk forward refits its models, and which forecasts each refit makes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cganuc_tf.data.cells import listing
from cganuc_tf.data.market import Histories
from cganuc_tf.data.price_staleness import check_holdings_current
from cganuc_tf.data.price_windows import (
    FEWEST_FORECASTS,
    SHORTEST_DEFAULT_WINDOW,
    choose_window,
    fewest_training_prices,
    split_prices,
)
from cganuc_tf.errors import UserError
from cganuc_tf.portfolio import Portfolio

FIRST_TRAINING_DAYS = 1250


def split_date(market: Histories, horizon: int, test_from: str | None, window: int | None) -> str:
    """The first held-out date for all symbols: `test_from`, or else that which leaves a fifth of the prices."""
    if test_from is not None:
        first = pd.Timestamp(test_from)
        trainer = max(market.values(), key=lambda closes: (closes.index[-1] > first, closes.index.searchsorted(first)))
        split_prices(trainer, horizon, test_from, window)
        return test_from
    # The longest history, of those that run to the last year: an early split suits a delisted symbol alone.
    last = max(closes.index[-1] for closes in market.values())
    trainer = max(market.values(), key=lambda closes: ((last - closes.index[-1]).days < 365, len(closes)))
    return f"{trainer.index[split_prices(trainer, horizon, None, window)]:%Y-%m-%d}"


def refit_dates(market: Histories, horizon: int, test_from: str | None, window: int | None, months: int) -> list[str]:
    """ISO dates: the start, then the first of every month whose number, counted from year 0, `months` divides.

    The default start is the first such date with five years of prices before it, or failing that with enough
    to train on. Newer prices then add dates, and move none.
    """
    first, last = min(each.index[0] for each in market.values()), max(each.index[-1] for each in market.values())
    calendar = [day for day in pd.date_range(first, last, freq="MS") if (12 * day.year + day.month - 1) % months == 0]
    fewest = fewest_training_prices(horizon, window)
    starts = (
        f"{day:%Y-%m-%d}"
        for least in (max(FIRST_TRAINING_DAYS, fewest), fewest)
        for day in calendar
        if any(
            least <= each.index.searchsorted(day) <= len(each) - horizon - FEWEST_FORECASTS for each in market.values()
        )
    )
    start = split_date(market, horizon, test_from or next(starts, None), window)
    return [start, *(f"{day:%Y-%m-%d}" for day in calendar if day > pd.Timestamp(start))]


def forecast_origins(market: Histories, start: str, horizon: int, window: int | None) -> dict[str, np.ndarray]:
    """For each symbol, the positions of the closes from `start` on whose outcomes are known.

    A symbol that lists later joins once it has a window of closes that move. Its baselines are fitted on
    the closes before its first origin, as every symbol's are.
    """
    known = {symbol: int(closes.index.searchsorted(start)) for symbol, closes in market.items()}
    least = max(choose_window(max(known.values()), horizon, window), SHORTEST_DEFAULT_WINDOW, 2 * horizon)
    origins = {}
    for symbol, closes in market.items():
        first = max(known[symbol], least)
        if first < len(closes) - horizon and np.diff(np.log(closes.to_numpy()[:first])).std() > 1e-9:
            origins[symbol] = np.arange(first, len(closes) - horizon)
    return origins


def check_portfolio_dates(
    market: Histories, weights: Mapping[str, float], refits: list[str], horizon: int, window: int | None
) -> None:
    """Refuses, before any training, a portfolio with a stale holding, or no date on which all are forecast."""
    if not weights:
        return
    check_holdings_current(market, weights)
    portfolio = Portfolio(market, weights, horizon)
    if not any(len(portfolio.shared_origins(forecast_origins(market, each, horizon, window))) for each in refits):
        raise UserError(
            f"From {refits[0]} on, there is no date on which all of {listing(weights)} can be forecast. "
            "Leave the symbols with the shortest histories out of --weights."
        )
