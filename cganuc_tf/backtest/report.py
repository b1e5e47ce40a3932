"""The verdict, scores and report of forecasts made period by period, for one symbol or many."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cganuc_tf.backtest import rivals, tails
from cganuc_tf.backtest.forecasts import ONE_DAY, Forecasts
from cganuc_tf.backtest.rivals import Rows
from cganuc_tf.backtest.trading import STRATEGIES, run_strategies
from cganuc_tf.backtest.trading_report import trading_remark, trading_section
from cganuc_tf.data.market import Histories
from cganuc_tf.data.options import TradingOptions
from cganuc_tf.data.spreadsheet import write_csv
from cganuc_tf.evaluation import plots
from cganuc_tf.evaluation.comparison import Bootstrap
from cganuc_tf.evaluation.result import Evaluation, RunFacts, score_metrics
from cganuc_tf.evaluation.returns import add_direction, market_outlook_section, outlook_section
from cganuc_tf.evaluation.sections import Plot, Section
from cganuc_tf.evaluation.target import Forecast, ScoredTarget
from cganuc_tf.evaluation.verdict import MODEL, Verdict, remark_on_rows

COMPARISON = (
    f"The CRPS of {MODEL}, and how far it is from each baseline's: below zero is better. Diebold-Mariano tests "
    "allow for overlapping returns; colour marks p under 0.05, which chance gives to one cell in twenty."
)


class BacktestReport:
    """Judges forecasts against their outcomes.

    Args:
        forecasts: Those of the model and of every baseline, on the same symbols and dates.
        market: The closes.
        horizon: Days ahead.
        trading: Costs, and whether to go short.
    """

    def __init__(self, forecasts: Forecasts, market: Histories, horizon: int, trading: TradingOptions) -> None:
        self.market, self.horizon = market, horizon
        self.assets, self.portfolio = forecasts.by_model(), forecasts.by_model(portfolio=True)
        self.metrics: dict[str, Any] = {"horizon": horizon}
        self.sections: list[Section] = []
        self.reasons: list[str] = []
        self.remarks: list[str] = []
        self.files = {"predictions.csv": self._predictions(self.assets[MODEL])}
        self._score()
        self.metrics["risk"] = self._judge_tails(self.assets, "Value at risk", "its")
        if self.portfolio:
            self._score_portfolio()
        self._trade(trading)

    def write(self, outlook: pd.DataFrame, run: RunFacts, folder: Path) -> None:
        """Writes the report, the metrics, the events and the CSV files. `outlook` is `market_outlook`'s."""
        if "symbol" in outlook:
            first = market_outlook_section(outlook)
        else:
            first = outlook_section(next(iter(self.market.values())), outlook)
        histograms = {f"pit/{name}": [own["pit"].to_numpy()] for name, own in self.assets.items()}
        verdict = Verdict(self.reasons, self.remarks)
        Evaluation(verdict, self.metrics, [first, *self.sections], histograms, run).write(folder)
        for name, table in (self.files | {"forecast.csv": outlook}).items():
            write_csv(table, folder / name)

    def _score(self) -> None:
        own, horizon = self.assets[MODEL], self.horizon
        bootstrap = Bootstrap(len(own), overlap=horizon, groups=own["date"].to_numpy())
        forecasts = {
            name: Forecast(*(rows[each.name].to_numpy() for each in fields(Forecast)))
            for name, rows in self.assets.items()
        }
        target = ScoredTarget(forecasts, own["actual"].to_numpy(), own["uncertainty"].to_numpy(), bootstrap)
        add_direction(target)
        overall, skill = rivals.compare(self.assets, horizon), rivals.return_skill(self.assets, horizon)
        by_year = rivals.compare_by(self.assets, own["date"].dt.year, horizon)
        by_symbol = rivals.compare_by(self.assets, own["symbol"], horizon)
        self.metrics |= overall | score_metrics(target.scoreboard, target.differences)
        self.metrics |= {"return_skill": skill, "years": by_year, "symbols": by_symbol}
        self.reasons += target.verdict().reasons
        self.remarks += rivals.remarks(overall, by_symbol, skill) + remark_on_rows(bootstrap)
        gains = pd.DataFrame({name: rows["crps"] - own["crps"] for name, rows in self.assets.items() if name != MODEL})
        caption = f"Each baseline's CRPS less that of {MODEL}, summed over time. A line rises while {MODEL} is better."
        running = Plot("running_gain", caption, plots.running_gains(gains.groupby(own["date"]).mean()))
        self.sections.append(
            Section("Year by year", [running], [rivals.comparison_table(COMPARISON, {"All": overall, **by_year})])
        )
        if len(by_symbol) > 1:
            self.sections.append(Section("Symbol by symbol", tables=[rivals.comparison_table(COMPARISON, by_symbol)]))
        self.sections += [
            target.score_section("block-bootstrap"),
            target.calibration_section(),
            target.uncertainty_section(),
        ]

    def _judge_tails(self, rows: Rows, title: str, whose: str) -> tails.Tails:
        findings, own = tails.tail_findings(rows, self.horizon), rows[MODEL]
        self.reasons += tails.check_tails(findings, whose)
        shown = []
        if own["symbol"].nunique() == 1:
            figure = plots.breaches(own["date"], own[f"actual{ONE_DAY}"], own[f"var_99{ONE_DAY}"])
            caption = "One-day returns against the 99% value at risk. One in a hundred should be red."
            shown.append(Plot(title.lower().replace(" ", "_"), caption, figure))
        self.sections.append(Section(title, shown, tails.tail_tables(findings)))
        return findings

    def _score_portfolio(self) -> None:
        overall = rivals.compare(self.portfolio, self.horizon)
        caption = "The portfolio's return. Every model's draws are joined across assets in the same way."
        self.sections.append(Section("Portfolio", tables=[rivals.comparison_table(caption, {"All": overall})]))
        risk = self._judge_tails(self.portfolio, "Portfolio value at risk", "the portfolio's")
        self.metrics["portfolio"] = overall | {"risk": risk}
        self.files["portfolio.csv"] = self._predictions(self.portfolio[MODEL]).drop(columns="symbol", errors="ignore")

    def _trade(self, options: TradingOptions) -> None:
        signals = self.assets[MODEL].assign(garch_stddev=self.assets["garch"]["stddev"])
        account = run_strategies(signals, self.market, self.horizon, options)
        if account is None:
            self.remarks.append("There are too few forecasts to try trading on them.")
            self.files["equity.csv"] = pd.DataFrame(columns=["date", *STRATEGIES])
            return
        findings = self.metrics["trading"] = {name: account.findings(name) for name in STRATEGIES}
        self.remarks.append(trading_remark(findings))
        self.sections.append(trading_section(account, findings, options))
        self.files["equity.csv"] = account.equity.reset_index(names="date")

    def _predictions(self, rows: pd.DataFrame) -> pd.DataFrame:
        unwanted = ["model", "absolute_error", *(["symbol"] if len(self.market) == 1 else [])]
        return rows.drop(columns=unwanted).astype(dict.fromkeys(["mean", "stddev", "crps", "pit"], np.float32))


def period_facts(
    market: Histories, rows: pd.DataFrame, refits: list[str], weights: Mapping[str, float]
) -> dict[str, str]:
    """What was forecast and when, for the foot of the report."""
    closes, first = sum(map(len, market.values())), min(each.index[0] for each in market.values())
    facts = {
        "Prices": f"{len(market):,} symbol(s): {closes:,} closes from {first.date()}",
        "Held out": f"{len(rows):,} forecasts made from {rows['date'].min().date()} to {rows['date'].max().date()}",
        "Fitted on the prices before": ", ".join(refits),
    }
    return facts | ({"Weights": ", ".join(f"{name} {each:.3g}" for name, each in weights.items())} if weights else {})
