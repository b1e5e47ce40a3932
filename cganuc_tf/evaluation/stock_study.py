"""The paper's comparison of models on returns, over several seeds, and which of its claims hold."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cganuc_tf.backtest.forecasts import ONE_DAY
from cganuc_tf.backtest.trading import CERTAIN, HOLD, PREDICTION, run_strategies
from cganuc_tf.data.options import TradingOptions
from cganuc_tf.data.price_dataset import PriceDataset
from cganuc_tf.data.spreadsheet import write_csv
from cganuc_tf.evaluation import scores
from cganuc_tf.evaluation.comparison import Bootstrap, Estimate
from cganuc_tf.evaluation.result import RunFacts, finite_only, write_page
from cganuc_tf.evaluation.sections import Cell, Section, Table, estimate_cell
from cganuc_tf.evaluation.target import Forecast
from cganuc_tf.folders import write_json
from cganuc_tf.summaries import entropy

MEASURES = {
    "correlation": ("Correlation", ".3f"),
    "rmse": ("RMSE", ".5f"),
    "direction": ("Direction", ".1%"),
    "crps": ("CRPS", ".5f"),
    "coverage_90": ("90% coverage", ".1%"),
}
STRATEGIES = (HOLD, PREDICTION, CERTAIN)


class StockStudy:
    """Gathers each model's forecasts of the held-out days, seed by seed. Add `garch` before any GAN."""

    def __init__(self, dataset: PriceDataset) -> None:
        self.dataset, self.actual = dataset, dataset.outcomes[:, -1]
        self.bootstrap = Bootstrap(len(self.actual), overlap=dataset.horizon)
        self.forecasts: dict[str, list[Forecast]] = defaultdict(list)
        self.sharpes: dict[str, list[dict[str, float]]] = defaultdict(list)
        self.sharpe_gains: dict[str, list[Estimate]] = defaultdict(list)

    def add(self, name: str, draws: np.ndarray, is_stratified: bool = False) -> None:
        """Scores one more seed's `[rows, draws, days]` returns by the last day."""
        self.forecasts[name].append(Forecast.from_draws(draws[..., -1], self.actual, is_stratified))

    def add_gan(self, name: str, draws: np.ndarray) -> None:
        """Scores them, and trades on them with and without their uncertainty."""
        self.add(name, draws, is_stratified=True)
        closes = self.dataset.closes
        signals = {
            "symbol": "index",
            "date": closes.index[self.dataset.origins],
            "mean": self.forecasts[name][-1].mean,
            f"mean{ONE_DAY}": draws[..., 0].mean(axis=1),
            "uncertainty": entropy(np, np.sort(draws[..., -1:], axis=1), [0.0])[:, 0],
            "garch_stddev": self.forecasts["garch"][0].stddev,
        }
        if account := run_strategies(pd.DataFrame(signals), {"index": closes}, self.dataset.horizon, TradingOptions()):
            self.sharpes[name].append({strategy: account.sharpe(strategy).value for strategy in STRATEGIES})
            self.sharpe_gains[name].append(account.sharpe(CERTAIN, PREDICTION))

    def table(self) -> pd.DataFrame:
        """A row for each model and seed."""
        rows = [
            {
                "model": name,
                "repeat": repeat,
                "correlation": scores.correlation(own.mean, self.actual),
                "rmse": np.sqrt(np.mean(own.absolute_error**2)),
                "direction": np.mean((own.mean > 0) == (self.actual > 0)),
                "crps": own.crps.mean(),
                "coverage_90": np.nan if own.pit is None else scores.coverage(own.pit, 0.9),
            }
            for name in sorted(self.forecasts)
            for repeat, own in enumerate(self.forecasts[name], 1)
        ]
        return pd.DataFrame(rows)

    def claims(self) -> dict[str, dict[str, Any]]:
        """For each claim, the evidence, which is above zero if the claim is true, and what it allows to be said."""
        evidence = {}
        for name in sorted(self.forecasts):
            if name.startswith("cgan_uc_"):
                ann, bnn = (name.replace("cgan_uc", rival) for rival in ("ann", "bnn"))
                evidence[f"{name} has a lower RMSE than {ann}"] = self._rmse_gain(name, ann)
                evidence[f"{name} has a lower RMSE than {bnn}"] = self._rmse_gain(name, bnn)
                evidence[f"{name} has a lower CRPS than {bnn}"] = self._crps_gain(name, bnn)
        if "calibrated" in self.forecasts:
            for rival in ("calibrated_no_gan", "garch"):
                evidence[f"calibrated has a lower CRPS than {rival}"] = self._crps_gain("calibrated", rival)
        for name, gains in sorted(self.sharpe_gains.items()):
            # Seeds trade the same days, so averaging them does not narrow the interval.
            mean = Estimate(*np.mean([(each.value, each.low, each.high) for each in gains], axis=0).tolist())
            evidence[f"{name} has a higher Sharpe ratio with its uncertainty"] = mean
        return {
            claim: vars(own) | {"finding": "held" if own.low > 0 else "reversed" if own.high < 0 else "not shown"}
            for claim, own in evidence.items()
        }

    def _crps_gain(self, name: str, rival: str) -> Estimate:
        losses = (np.mean([own.crps for own in self.forecasts[each]], axis=0) for each in (rival, name))
        return self.bootstrap.mean(next(losses) - next(losses))

    def _rmse_gain(self, name: str, rival: str) -> Estimate:
        squares = (np.mean([own.absolute_error**2 for own in self.forecasts[each]], axis=0) for each in (rival, name))
        return self.bootstrap.estimate(lambda rivals, own: np.sqrt(rivals) - np.sqrt(own), *squares)

    def write(self, run: RunFacts, folder: Path) -> None:
        """Writes study.csv, metrics.json and report.html."""
        table, claims = self.table(), self.claims()
        by_model = table.drop(columns="repeat").groupby("model")
        means, spreads = by_model.mean().to_dict("index"), by_model.std().to_dict("index")
        sharpes = {name: pd.DataFrame(own).mean().to_dict() for name, own in sorted(self.sharpes.items())}
        metrics = {"models": means, "spread_over_seeds": spreads, "sharpe": sharpes, "claims": claims}
        write_csv(table, folder / "study.csv")
        write_json(folder / "metrics.json", finite_only(metrics | {"rows": len(self.actual)}))
        sections = [_claim_section(claims), _score_section(means, spreads), _trading_section(sharpes)]
        write_page(folder, run, sections)


def _claim_section(claims: dict[str, dict[str, Any]]) -> Section:
    rows = [
        [
            Cell(claim),
            estimate_cell(Estimate(own["value"], own["low"], own["high"]), "+.2f" if "Sharpe" in claim else "+.5f"),
            Cell(own["finding"], tone={"held": "good", "reversed": "bad"}.get(own["finding"], "")),
        ]
        for claim, own in claims.items()
    ]
    caption = "Paired over the held-out days and averaged over seeds, with 95% block-bootstrap intervals."
    return Section("Claims", tables=[Table(caption, ["", "In the claim's favour by", "Finding"], rows)])


def _score_section(means: dict[Any, dict[Any, float]], spreads: dict[Any, dict[Any, float]]) -> Section:
    def cell(name: str, measure: str, style: str) -> Cell:
        spread = spreads[name][measure]
        detail = f"\N{PLUS-MINUS SIGN} {spread:{style}}" if np.isfinite(spread) else ""
        return Cell(estimate_cell(Estimate(means[name][measure]), style).text, detail)

    rows = [[Cell(name), *(cell(name, each, style) for each, (_, style) in MEASURES.items())] for name in means]
    caption = (
        "Means over seeds, with their standard deviations. cgan_uc_n follows the paper's recipe; calibrated is the "
        "default one. An ANN gives one number, so its CRPS is its absolute error."
    )
    return Section("Scores", tables=[Table(caption, ["", *(heading for heading, _ in MEASURES.values())], rows)])


def _trading_section(sharpes: dict[str, dict[Any, float]]) -> Section:
    rows = [[Cell(name), *(Cell(f"{own[each]:.2f}") for each in STRATEGIES)] for name, own in sharpes.items()]
    caption = "Sharpe ratios after costs, under the rules of `cganuc backtest`; means over seeds."
    return Section("Trading", tables=[Table(caption, ["", *STRATEGIES], rows)])
