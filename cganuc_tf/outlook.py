"""The forecast from the last close, in returns and prices, for one symbol, many, or a portfolio of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cganuc_tf.answers import number_columns
from cganuc_tf.coding.prices import PriceCoding
from cganuc_tf.data.calendars import compute_next_dates
from cganuc_tf.data.cells import listing
from cganuc_tf.data.market import Histories
from cganuc_tf.data.price_staleness import check_holdings_current, get_last_date
from cganuc_tf.distribution import PredictiveDistribution
from cganuc_tf.errors import UserError
from cganuc_tf.networks.calibrated_gan import untrained_shape
from cganuc_tf.peers import MarketInputs
from cganuc_tf.portfolio import FEWEST_SHARED_DAYS, PORTFOLIO, Portfolio
from cganuc_tf.predictor import Predictor
from cganuc_tf.risk import MIN_RISK_DRAWS, risk_columns
from cganuc_tf.summaries import QUANTILE_NAMES, number_summaries

MAX_DEFAULT_DRAWS = 2**14
MAX_DEFAULT_VALUES = 2**19  # draws times days ahead, for each symbol


def price_coding(predictor: Predictor) -> PriceCoding:
    assert isinstance(predictor.coding, PriceCoding)
    return predictor.coding


def latest_forecasts(
    predictor: Predictor, market: Histories, n_draws: int | None, seed: int, peers: Histories | None = None
) -> PredictiveDistribution:
    """A row for each symbol, from its own last close. `peers` is a wider market that holds these symbols."""
    inputs, rows = MarketInputs(predictor, peers or market, [closes.index[-1] for closes in market.values()]), []
    for symbol, closes in market.items():
        try:
            rows.append(inputs(symbol, closes, np.array([len(closes) - 1])))
        except UserError as error:
            raise UserError(f"{symbol}: {error}" if len(market) > 1 else str(error)) from None
    return predictor.distribution(
        {name: np.concatenate([raw[name] for raw in rows]) for name in rows[0]}, n_draws, seed
    )


def portfolio_forecast(
    predictor: Predictor, market: Histories, weights: Mapping[str, float], n_draws: int | None, seed: int
) -> tuple[PredictiveDistribution, pd.DatetimeIndex]:
    """Returns the portfolio's forecast from each holding's last close, and its dates up to the latest of those."""
    check_holdings_current(market, weights)
    horizon = price_coding(predictor).horizon
    portfolio = Portfolio(market, weights, horizon)
    if portfolio.dates.empty:
        raise UserError(
            f"A portfolio needs over {FEWEST_SHARED_DAYS + horizon + 1} dates on which all of {listing(weights)} "
            "have a close. Give longer histories, or leave the newest symbol out of the weights."
        )
    holdings = {symbol: market[symbol] for symbol in weights}
    apart = latest_forecasts(predictor, holdings, n_draws, seed, peers=market)
    count, days = apart.draws.shape[1], list(range(horizon))
    joined = [
        portfolio.contribution(symbol, draws[None], portfolio.placing(symbol, portfolio.dates[-1:], count, days))
        for symbol, draws in zip(weights, apart.draws, strict=True)
    ]
    share = np.average(apart.model_share, axis=0, weights=np.abs(list(weights.values())))[None]
    unfamiliar = np.array([apart.unfamiliar.any()])
    # A holding whose exchange is closed keeps its last close, and does not hold the others back to that date.
    dates = portfolio.dates.union([get_last_date(holdings)])
    return PredictiveDistribution(np.sum(joined, axis=0), apart.resolution, share, unfamiliar), dates


def resolve_outlook_draw_count(predictor: Predictor, n_draws: int | None) -> int:
    """Returns a count at which value at risk hardly depends on the seed.

    The noise stratifies an untrained generator's outputs exactly. Any other generator needs more draws by default.
    """
    count = predictor.resolve_draw_count(n_draws, MIN_RISK_DRAWS)
    if n_draws is not None or untrained_shape(predictor.generator) is not None:
        return count
    return max(count, min(MAX_DEFAULT_DRAWS, MAX_DEFAULT_VALUES // predictor.outputs))


def price_outlook(
    predictor: Predictor, closes: pd.Series, seed: int = 0, n_draws: int | None = None, calendar: str | None = None
) -> pd.DataFrame:
    """The forecast from the last close, a row for each day ahead: returns, risk, then prices."""
    forecast = latest_forecasts(predictor, {"": closes}, resolve_outlook_draw_count(predictor, n_draws), seed)
    return _outlook(predictor, forecast.draws, closes, calendar)


def market_outlook(
    predictor: Predictor,
    market: Histories,
    weights: Mapping[str, float] | None = None,
    seed: int = 0,
    n_draws: int | None = None,
    calendar: str | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """Each symbol's `price_outlook`, then that of one unit of the portfolio; and notes of symbols left out or stale."""
    if len(market) == 1 and not weights:
        alone = ["This model reads peers, and was given one symbol. Give the others too for a better width."]
        outlook = price_outlook(predictor, next(iter(market.values())), seed, n_draws, calendar)
        return outlook, alone if predictor.reads_peers else []
    fewest, count = price_coding(predictor).fewest_closes, resolve_outlook_draw_count(predictor, n_draws)
    usable = {symbol: closes for symbol, closes in market.items() if len(closes) >= fewest} or market
    draws = latest_forecasts(predictor, usable, count, seed).draws
    outlooks = {
        symbol: _outlook(predictor, draws[[row]], usable[symbol], calendar) for row, symbol in enumerate(usable)
    }
    if weights:
        joint, dates = portfolio_forecast(predictor, market, weights, count, seed)
        outlooks[PORTFOLIO] = _outlook(predictor, joint.draws, pd.Series(1.0, dates), calendar)
    short = [symbol for symbol in market if symbol not in usable]
    notes = [f"No forecast for {listing(short)}: the model needs {fewest} closes."] if short else []
    if dated := {symbol: own["from_date"].iloc[0] for symbol, own in outlooks.items() if "from_date" in own}:
        newest = max(dated.values())
        if stale := [f"{symbol} ({date.date()})" for symbol, date in dated.items() if (newest - date).days > 7]:
            notes.append(f"These forecasts start from an older close than the others: {listing(stale)}.")
    return pd.concat(outlooks, names=["symbol"]).reset_index("symbol").reset_index(drop=True), notes


def _outlook(predictor: Predictor, draws: np.ndarray, closes: pd.Series, calendar: str | None) -> pd.DataFrame:
    coding, last_close = price_coding(predictor), closes.iloc[-1]
    by_day = draws.T  # `[horizon, draws, 1]`, so that each day is a row
    columns: dict[str, Any] = {"days_ahead": np.arange(1, coding.horizon + 1)}
    columns |= number_columns(number_summaries(np, by_day, [0.0]), 0)
    columns |= {name: values[:, 0] for name, values in risk_columns(by_day).items()}
    columns |= {f"price_{name}": last_close * (1 + columns[name].astype(float)) for name in QUANTILE_NAMES}
    if isinstance(closes.index, pd.DatetimeIndex):
        dates = compute_next_dates(closes.index, coding.horizon, calendar)
        columns = {"date": dates, **columns, "from_date": closes.index[-1]}
    return pd.DataFrame(columns | {"from_close": last_close, "last_training_date": coding.last_date})
