"""Forecasts of returns from daily closes."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import pandas as pd
from numpy.typing import ArrayLike

from cganuc_tf.base_model import BaseModel
from cganuc_tf.coding.prices import price_examples
from cganuc_tf.data.calendars import check_calendar
from cganuc_tf.data.market import Histories, check_market, is_market
from cganuc_tf.data.price_events import RealMoves, Splits, parse_events
from cganuc_tf.data.price_moves import refuse_suspects, screen_closes
from cganuc_tf.data.prices import check_prices
from cganuc_tf.data.weights import read_weights
from cganuc_tf.distribution import PredictiveDistribution
from cganuc_tf.outlook import latest_forecasts, market_outlook, portfolio_forecast, price_coding
from cganuc_tf.predictor import Predictor
from cganuc_tf.recipes import check_peers

type Prices = pd.Series | pd.DataFrame | Mapping[str, pd.Series] | ArrayLike
type Weights = Mapping[str, float] | str


class ReturnForecaster(BaseModel):
    """Gives the joint distribution of the simple returns over 1 to `horizon` days from the last close.

    Prices are a Series of closes by date, or an array of closes, oldest first. Those of many symbols are a
    DataFrame with a column for each, or a mapping such as `read_market` returns. One model learns from them
    all, and forecasts any symbol.

    Every method refuses prices with an unadjusted split. Its arguments `splits` and `real_moves` are those of
    `read_prices`; for undated closes they take indices in place of dates.

    Args:
        horizon: Trading days ahead.
        recipe: "calibrated" or "paper".
        settings: Changes to the recipe, such as `{"gan_depth": 5}`.
        random_state: The seed of training. None draws one.
        verbose: Whether to show progress bars.

    Attributes:
        window_: How many closes a forecast reads. A default model of many symbols needs only the last 250.
        last_training_date_: In ISO form; None if the prices had no dates.
    """

    kind = "prices"

    def __init__(
        self,
        *,
        horizon: int = 5,
        recipe: str = "calibrated",
        settings: dict[str, Any] | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.horizon = horizon
        self.recipe = recipe
        self.settings = settings
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, prices: Prices, *, splits: Splits | None = None, real_moves: RealMoves | None = None) -> Self:
        """Trains on all of these closes."""
        recipe, market = self._recipe(), _prepare_market(prices, splits, real_moves)
        check_peers(recipe, len(market))
        coding, examples = price_examples(market, self.horizon, recipe.name, recipe.window)
        return self._adopt(self._train(coding, examples, recipe, self._seed()))

    def forecast(
        self,
        prices: Prices,
        n_draws: int | None = None,
        *,
        weights: Weights | None = None,
        seed: int = 0,
        splits: Splits | None = None,
        real_moves: RealMoves | None = None,
    ) -> PredictiveDistribution:
        """The distribution from the last close. Its draws are `[symbols, n_draws, horizon]`, in the order given.

        Symbols are drawn independently. With `weights`, shares of the capital by symbol or "equal", the one row
        is the portfolio's, and its holdings move together as they have in the past.
        """
        predictor, market = self._fitted(), _prepare_market(prices, splits, real_moves)
        if weights is None:
            return latest_forecasts(predictor, market, n_draws, seed)
        return portfolio_forecast(predictor, market, read_weights(weights, market), n_draws, seed)[0]

    def outlook(
        self,
        prices: Prices,
        n_draws: int | None = None,
        *,
        weights: Weights | None = None,
        calendar: str | None = None,
        seed: int = 0,
        splits: Splits | None = None,
        real_moves: RealMoves | None = None,
    ) -> pd.DataFrame:
        """That forecast as `cganuc predict` gives it: dates, quantiles of the return and the price, and risk.

        It uses at least 1,000 draws. `calendar` names the exchange, such as "XNYS", or is "none" for no holidays.
        By default each symbol gets the calendar that fits its dates.
        """
        market = _prepare_market(prices, splits, real_moves)
        shares = None if weights is None else read_weights(weights, market)
        outlook, notes = market_outlook(self._fitted(), market, shares, seed, n_draws, check_calendar(calendar))
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return outlook

    def _adopt(self, predictor: Predictor) -> Self:
        coding = price_coding(predictor)
        self.horizon, self.window_, self.last_training_date_ = coding.horizon, coding.window, coding.last_date
        return super()._adopt(predictor)


def _prepare_market(prices: Any, splits: Splits | None, real_moves: RealMoves | None) -> Histories:
    if is_market(prices):
        market = check_market(prices)
    else:
        closes = check_prices(prices)
        market = {str(closes.name): closes}
    events = parse_events(splits, real_moves)
    screened = {symbol: screen_closes(closes, events) for symbol, closes in market.items()}
    refuse_suspects("prices", ((symbol if len(market) > 1 else None, own.suspects) for symbol, own in screened.items()))
    return {symbol: own.closes for symbol, own in screened.items()}
