"""Runs a price model on its held-out years, and writes the report and the forecasts."""

from pathlib import Path

import numpy as np
import pandas as pd

from cganuc_tf.answers import number_columns
from cganuc_tf.backtest.forecasts import Forecasts
from cganuc_tf.backtest.report import BacktestReport, period_facts
from cganuc_tf.data.cells import listing
from cganuc_tf.data.market import Market
from cganuc_tf.data.options import TradingOptions
from cganuc_tf.data.price_dataset import PriceDataset
from cganuc_tf.data.price_windows import windows_ending_at
from cganuc_tf.data.spreadsheet import write_csv
from cganuc_tf.evaluation.held_out import run_facts
from cganuc_tf.evaluation.returns import evaluate_returns
from cganuc_tf.evaluation.verdict import MODEL
from cganuc_tf.outlook import market_outlook, price_coding, price_outlook
from cganuc_tf.predictor import Arrays, Predictor
from cganuc_tf.risk import MIN_RISK_DRAWS, risk_columns
from cganuc_tf.summaries import number_summaries
from cganuc_tf.training.history import History


def report_on_prices(
    dataset: PriceDataset,
    scored: Predictor,
    delivered: Predictor,
    baselines: Arrays,
    histories: dict[str, History],
    calendar: str | None,
    folder: Path,
) -> None:
    """Scores the model that never saw the test period. The outlook is the delivered model's.

    `baselines` holds each baseline's draws, and under "notes" the text that describes any substitute fit.
    """
    baselines = dict(baselines)
    notes = dataset.notes + list(map(str, baselines.pop("notes", [])))
    coding, refitted = price_coding(scored), price_coding(delivered)
    closes, origins, dates = dataset.closes, dataset.origins, dataset.closes.index

    def last_day(sampled: Arrays) -> Arrays:
        draws = sampled["draws"][..., -1:]
        risks = {name: values[:, 0] for name, values in risk_columns(draws).items()}
        return number_columns(number_summaries(np, draws, [0.0]), 0) | risks | {"draws": draws}

    raw = {"closes": windows_ending_at(closes.to_numpy(), origins, coding.window)}
    columns = scored.reduce(raw, scored.resolve_draw_count(minimum=MIN_RISK_DRAWS), 0, last_day)
    draws, outlook = {MODEL: columns.pop("draws"), **baselines}, price_outlook(delivered, closes, calendar=calendar)
    facts = {
        "Prices": f"{closes.name}, column {dataset.close_column}: {len(closes):,} closes from {dates[0].date()}",
        "Scored model": f"trained up to {coding.last_date}",
        "Held out": f"{len(origins):,} forecasts made from {dates[origins[0]].date()} to {dates[origins[-1]].date()}",
        "Delivered model": f"trained up to {refitted.last_date}; takes {refitted.window} closes",
    }
    run = run_facts(f"{closes.name}: {dataset.horizon}-day returns", facts, notes, scored, histories)
    evaluate_returns(draws, dataset.outcomes, dates[origins], columns["uncertainty"], closes, outlook, run).write(
        folder
    )
    cases = {
        "date": dates[origins],
        "target_date": dates[origins + dataset.horizon],
        "actual": dataset.outcomes[:, -1],
    }
    write_csv(pd.DataFrame(cases | columns), folder / "predictions.csv")
    write_csv(outlook, folder / "forecast.csv")


def report_on_periods(
    title: str,
    market: Market,
    forecasts: Forecasts,
    refits: list[str],
    weights: dict[str, float],
    trading: TradingOptions,
    delivered: Predictor,
    histories: dict[str, History],
    calendar: str | None,
    folder: Path,
) -> None:
    """Scores the forecasts of a walk forward. The curves are those of its last refit."""
    coding = price_coding(delivered)
    report = BacktestReport(forecasts, market.closes, coding.horizon, trading)
    outlook, notes = market_outlook(delivered, market.closes, weights, calendar=calendar)
    if unscored := [symbol for symbol in market.closes if symbol not in report.metrics["symbols"]]:
        notes.append(f"No scores for {listing(unscored)}: too few closes, or none that move, from {refits[0]} on.")
    notes = market.notes + forecasts.describe_notes() + notes
    facts = period_facts(market.closes, report.assets[MODEL], refits, weights)
    facts["Delivered model"] = f"trained up to {coding.last_date}; needs {coding.fewest_closes} closes"
    run = run_facts(f"{title}: {coding.horizon}-day returns", facts, notes, delivered, histories)
    report.write(outlook, run, folder)
