"""The steps of a walk forward, for one symbol or many. Each sees only the prices that it is entitled to."""

from cganuc_tf.components.artifact_types import (
    Features,
    KnownPrices,
    MarketData,
    Model,
    PeriodForecasts,
    Report,
    TrainingHistory,
)
from cganuc_tf.components.baselines import BASELINE_DRAWS
from cganuc_tf.components.evaluate import read_histories
from cganuc_tf.components.feature_train import train_and_write
from cganuc_tf.components.ingest import log_notes
from cganuc_tf.components.spec import Input, Inputs, Output, Source, component
from cganuc_tf.data.options import PriceOptions, TradingOptions
from cganuc_tf.recipes import FeatureSettings


@component
def ingest_market(source: Input[Source], data: Output[MarketData], *, options: PriceOptions) -> None:
    from cganuc_tf.data.market import Market, read_price_files
    from cganuc_tf.data.price_dataset import price_statistics
    from cganuc_tf.folders import write_json

    market = Market.from_files(read_price_files(source.path, options))
    market.write(data.path)
    write_json(data.path / "statistics.json", {name: price_statistics(own) for name, own in market.closes.items()})
    log_notes(market.notes)


@component
def prices_before(data: Input[MarketData], prices: Output[KnownPrices], *, date: str | None, more: int) -> None:
    from cganuc_tf.data.market import Market

    Market.read(data.path).before(date, more).write(prices.path)


@component
def market_features(
    prices: Input[KnownPrices],
    features: Output[Features],
    *,
    horizon: int,
    window: int | None,
    settings: FeatureSettings,
    seed: int,
) -> None:
    from cganuc_tf.coding.prices import price_examples
    from cganuc_tf.data.market import Market

    coding, examples = price_examples(Market.read(prices.path).closes, horizon, settings.recipe, window)
    train_and_write(coding, examples, settings, seed, features.path)


@component
def model_forecasts(
    prices: Input[KnownPrices],
    model: Input[Model],
    forecasts: Output[PeriodForecasts],
    *,
    start: str,
    weights: dict[str, float],
) -> None:
    from cganuc_tf.backtest.forecasts import forecast_period, model_drawer
    from cganuc_tf.data.market import Market
    from cganuc_tf.data.refits import forecast_origins
    from cganuc_tf.outlook import price_coding
    from cganuc_tf.saving import load_predictor

    market, predictor = Market.read(prices.path).closes, load_predictor(model.path)
    coding = price_coding(predictor)
    origins = forecast_origins(market, start, coding.horizon, coding.fewest_closes)
    drawer = model_drawer(predictor, market, origins)
    forecast_period(market, origins, coding.horizon, drawer, weights).write(forecasts.path)


@component
def baseline_forecasts(
    prices: Input[KnownPrices],
    forecasts: Output[PeriodForecasts],
    *,
    start: str,
    horizon: int,
    window: int | None,
    weights: dict[str, float],
    seed: int,
) -> None:
    from cganuc_tf.backtest.forecasts import Forecasts, baseline_drawer, forecast_period
    from cganuc_tf.data.market import Market
    from cganuc_tf.data.refits import forecast_origins

    notes: list[tuple[str, str]] = []
    market, drawer = Market.read(prices.path).closes, baseline_drawer(horizon, BASELINE_DRAWS, seed, notes)
    origins = forecast_origins(market, start, horizon, window)
    rows = forecast_period(market, origins, horizon, drawer, weights).rows
    Forecasts(rows, notes).write(forecasts.path)


@component
def evaluate_periods(
    data: Input[MarketData],
    forecasts: Inputs[PeriodForecasts],
    features: Input[Features],
    history: Input[TrainingHistory],
    delivered: Input[Model],
    report: Output[Report],
    *,
    title: str,
    refits: list[str],
    weights: dict[str, float],
    trading: TradingOptions,
    calendar: str | None,
) -> None:
    from cganuc_tf.backtest.forecasts import Forecasts
    from cganuc_tf.data.market import Market
    from cganuc_tf.evaluation.held_out_prices import report_on_periods
    from cganuc_tf.saving import load_predictor

    rows, histories = Forecasts.read(each.path for each in forecasts), read_histories(features, history)
    market, predictor = Market.read(data.path), load_predictor(delivered.path)
    report_on_periods(title, market, rows, refits, weights, trading, predictor, histories, calendar, report.path)
