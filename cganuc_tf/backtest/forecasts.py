"""Forecasts of one period, reduced to a row each, so that memory holds the draws of one symbol at a time."""

import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from cganuc_tf.data.cells import listing
from cganuc_tf.data.market import Histories
from cganuc_tf.data.price_windows import later_returns
from cganuc_tf.evaluation.target import Forecast
from cganuc_tf.evaluation.verdict import CLIMATOLOGY, MODEL
from cganuc_tf.folders import read_json, write_json
from cganuc_tf.portfolio import PORTFOLIO, Portfolio
from cganuc_tf.risk import MIN_RISK_DRAWS, risk_columns
from cganuc_tf.summaries import QUANTILE_NAMES, number_summaries

if TYPE_CHECKING:
    from cganuc_tf.predictor import Predictor

ENDS = [0, -1]  # the first day ahead and the last
ONE_DAY = "_1d"  # ends the names of the first day's columns

# A symbol, its closes and its origins to each model's `[origins, draws, ENDS]` returns.
type Drawer = Callable[[str, pd.Series, np.ndarray], dict[str, np.ndarray]]


@dataclass(frozen=True)
class Forecasts:
    """A row for each model, symbol and date, in that order: the outcome, the forecast's summaries and its scores.

    A portfolio's rows go by the symbol `PORTFOLIO`. `notes` pairs a symbol with a note on its baselines.
    """

    rows: pd.DataFrame
    notes: list[tuple[str, str]] = field(default_factory=list)

    def write(self, folder: Path) -> None:
        self.rows.to_parquet(folder / "forecasts.parquet")
        write_json(folder / "notes.json", {"notes": self.notes})

    @classmethod
    def read(cls, folders: Iterable[Path]) -> Self:
        """Joins the periods and the models of several folders."""
        folders = list(folders)
        notes = [(symbol, note) for folder in folders for symbol, note in read_json(folder / "notes.json")["notes"]]
        parts = (pd.read_parquet(folder / "forecasts.parquet") for folder in folders)
        return cls(pd.concat(part for part in parts if len(part)), notes)

    def describe_notes(self) -> list[str]:
        """Returns each distinct note once, with its symbols and the number of fits that it applies to."""
        symbols_by_note: dict[str, list[str]] = {}
        for symbol, note in self.notes:
            symbols_by_note.setdefault(note, []).append(symbol)
        return [f"{listing(dict.fromkeys(own))}, in {len(own)} fit(s): {note}" for note, own in symbols_by_note.items()]

    def by_model(self, portfolio: bool = False) -> dict[str, pd.DataFrame]:
        """The rows of the assets, or else of the portfolio, lined up across models, with the model's first."""
        chosen = self.rows[(self.rows["symbol"] == PORTFOLIO) == portfolio]
        groups = sorted(chosen.groupby("model", sort=False), key=lambda group: group[0] != MODEL)
        return {str(name): own.sort_values(["symbol", "date"], ignore_index=True) for name, own in groups}


def model_drawer(
    predictor: Predictor, market: Histories, wanted: Mapping[str, np.ndarray], min_draw_count: int = MIN_RISK_DRAWS
) -> Drawer:
    """Draws at the default seed of `cganuc predict`, from the `wanted` origins of each symbol."""
    from cganuc_tf.peers import MarketInputs

    inputs = MarketInputs(predictor, market, (date for each, own in wanted.items() for date in market[each].index[own]))

    def draw(symbol: str, closes: pd.Series, origins: np.ndarray) -> dict[str, np.ndarray]:
        raw = inputs(symbol, closes, origins)
        return predictor.reduce(
            raw,
            predictor.resolve_draw_count(minimum=min_draw_count),
            0,
            lambda sampled: {MODEL: sampled["draws"][..., ENDS]},
        )

    return draw


def baseline_drawer(horizon: int, n_draws: int, seed: int, notes: list[tuple[str, str]] | None = None) -> Drawer:
    """Fits each baseline on the symbol's closes before its first origin. Substitute fits are appended to `notes`."""
    from cganuc_tf.baselines.climatology import climatology_draws
    from cganuc_tf.baselines.garch import GarchForecaster

    def draw(symbol: str, closes: pd.Series, origins: np.ndarray) -> dict[str, np.ndarray]:
        garch = GarchForecaster(closes.to_numpy(), origins[0])
        if notes is not None:
            notes.extend((symbol, note) for note in garch.notes)
        task = origins, horizon, n_draws, zlib.crc32(str(closes.name).encode(), seed)
        return {
            "garch": garch.draws(*task)[..., ENDS],
            "fhs": garch.draws(*task, historical=True)[..., ENDS],
            CLIMATOLOGY: climatology_draws(closes.to_numpy(), origins[0], *task)[..., ENDS],
        }

    return draw


def forecast_period(
    market: Histories, origins: Mapping[str, np.ndarray], horizon: int, drawer: Drawer, weights: Mapping[str, float]
) -> Forecasts:
    """Forecasts each symbol at its origins, and the portfolio on the dates that all of its holdings share."""
    portfolio = Portfolio(market, weights, horizon) if weights and set(weights) <= set(origins) else None
    shared = portfolio.shared_origins(origins) if portfolio else pd.DatetimeIndex([])
    rows: list[pd.DataFrame] = []
    joined: dict[str, np.ndarray] = {}
    joined_outcomes, last_targets = np.zeros((len(shared), len(ENDS))), shared.to_numpy()
    for symbol, own in origins.items():
        closes = market[symbol]
        dates, targets = closes.index[own], closes.index[own + horizon]
        draws, outcomes = drawer(symbol, closes, own), later_returns(closes.to_numpy(), own, horizon)[:, ENDS]
        rows += [_reduced(name, symbol, dates, targets, draws[name], outcomes) for name in draws]
        if portfolio and symbol in weights and len(shared):
            held = dates.get_indexer(shared)
            placing = portfolio.placing(symbol, shared, next(iter(draws.values())).shape[1], ENDS)
            for name in draws:
                joined[name] = portfolio.contribution(symbol, draws[name][held], placing) + joined.get(name, 0)
            joined_outcomes += weights[symbol] * outcomes[held]
            last_targets = np.maximum(last_targets, targets[held])
    rows += [_reduced(name, PORTFOLIO, shared, last_targets, joined[name], joined_outcomes) for name in joined]
    return Forecasts(pd.concat(rows, ignore_index=True) if rows else pd.DataFrame())


def _reduced(
    model: str, symbol: str, dates: pd.Index, targets: pd.Index, draws: np.ndarray, outcomes: np.ndarray
) -> pd.DataFrame:
    scored, risks = Forecast.from_draws(draws[..., -1], outcomes[:, -1], model == MODEL), risk_columns(draws)
    columns = {"model": model, "symbol": symbol, "date": dates, "target_date": targets, "actual": outcomes[:, -1]}
    columns |= vars(scored)
    if model == MODEL:
        answers = number_summaries(np, draws[..., -1:], [0.0])
        columns |= dict(zip(QUANTILE_NAMES, answers["quantiles"][..., 0].T, strict=True))
        columns["uncertainty"] = answers["uncertainty"][:, 0]
    first_day = {"actual": outcomes, "mean": draws.mean(axis=1), **risks}
    columns |= {name: values[:, -1] for name, values in risks.items()}
    return pd.DataFrame(columns | {name + ONE_DAY: values[:, 0] for name, values in first_day.items()})
