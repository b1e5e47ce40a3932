"""The evaluation of return forecasts."""

import numpy as np
import pandas as pd

from cganuc_tf.evaluation import plots
from cganuc_tf.evaluation.comparison import Bootstrap
from cganuc_tf.evaluation.result import Evaluation, RunFacts, score_metrics, usable_models
from cganuc_tf.evaluation.sections import Cell, Plot, Section, Table
from cganuc_tf.evaluation.target import ScoredTarget
from cganuc_tf.evaluation.verdict import MODEL, Verdict, remark_on_rows

OUTLOOK_PERCENTILES = (1, 5, 25, 50, 75, 95, 99)
RISK_HEADINGS = {"var_95": "VaR 95%", "es_95": "ES 95%", "var_99": "VaR 99%", "es_99": "ES 99%"}
RISK_CAPTION = "Value at risk (VaR) and expected shortfall (ES) are losses."


def evaluate_returns(
    draws: dict[str, np.ndarray],
    actual: np.ndarray,
    dates: pd.DatetimeIndex | np.ndarray,
    uncertainty: np.ndarray,
    closes: pd.Series,
    outlook: pd.DataFrame,
    run: RunFacts,
) -> Evaluation:
    """Scores forecasts made on successive days, by the last day of their horizon.

    Args:
        draws: Model -> `[rows, draws, horizon]` simple returns, with "cgan_uc" among them. A point forecast
            of the last day is `[rows, 1, 1]`.
        actual: `[rows, horizon]`.
        dates: `[rows]`, the day on which each forecast was made.
        uncertainty: `[rows]`, of "cgan_uc" on the last day.
        closes: Prices by date, oldest first.
        outlook: The forecast from the last close, a row a day: `date`, `days_ahead`, `mean`, the returns
            `q01` to `q99` and the prices `price_q01` to `price_q99`.
        run: What else the report shows.
    """
    draws, run = usable_models(draws, run)
    n_rows, horizon = actual.shape
    bootstrap = Bootstrap(n_rows, overlap=horizon)
    last_day, outcomes = {name: own[:, :, -1] for name, own in draws.items()}, actual[:, -1]
    target = ScoredTarget(last_day, outcomes, np.asarray(uncertainty), bootstrap)
    add_direction(target)
    judged = target.verdict()
    held_out = Plot(
        "held_out_fan",
        f"Returns over {horizon} trading day{'s' * (horizon > 1)}, by the date of the forecast. "
        "One outcome in ten should be red.",
        plots.held_out_fan(pd.DatetimeIndex(dates), last_day[MODEL], outcomes),
    )
    return Evaluation(
        Verdict(judged.reasons, judged.remarks + remark_on_rows(bootstrap)),
        {**score_metrics(target.scoreboard, target.differences), "rows": n_rows, "horizon": horizon},
        [
            outlook_section(closes, outlook),
            Section("Held-out forecasts", [held_out]),
            target.calibration_section(),
            target.uncertainty_section(),
            target.score_section("block-bootstrap"),
        ],
        {f"draws/{name}": list(np.moveaxis(own, 2, 0)) for name, own in draws.items() if name in target.pits},
        run,
    )


def add_direction(target: ScoredTarget) -> None:
    """Scores how often each model's mean is on the outcome's side of zero."""
    for name, forecast in target.forecasts.items():
        target.scoreboard[name]["direction"] = target.bootstrap.share((forecast.mean > 0) == (target.actual > 0))


def market_outlook_section(outlook: pd.DataFrame) -> Section:
    """Each symbol's forecast of the last day ahead."""
    returns = {"mean": "Mean", "q05": "5%", "q50": "50%", "q95": "95%"}
    rows = [
        [
            Cell(day["symbol"], f"{day['from_date']:%Y-%m-%d} to {day['date']:%Y-%m-%d}"),
            Cell(f"{day['from_close']:,.6g}"),
            *(Cell(f"{day[name]:+.2%}") for name in returns),
            *(Cell(f"{day[name]:.2%}") for name in RISK_HEADINGS),
        ]
        for day in outlook[outlook["days_ahead"] == outlook["days_ahead"].max()].to_dict("records")
    ]
    caption = f"Returns from each symbol's last close. {RISK_CAPTION}"
    return Section("Outlook", tables=[Table(caption, ["", "Close", *returns.values(), *RISK_HEADINGS.values()], rows)])


def outlook_section(closes: pd.Series, outlook: pd.DataFrame) -> Section:
    """One symbol's forecast of each day ahead."""
    last_close = closes.iloc[-1]
    risks = {name: heading for name, heading in RISK_HEADINGS.items() if name in outlook}
    style = ",.2f" if last_close >= 10 else "#.5g"
    rows = [
        [
            Cell(f"{pd.Timestamp(day['date']):%Y-%m-%d}", f"day {day['days_ahead']}"),
            Cell(f"{last_close * (1 + day['mean']):{style}}", f"{day['mean']:+.2%}"),
            *(
                Cell(f"{day[f'price_q{percentile:02}']:{style}}", f"{day[f'q{percentile:02}']:+.2%}")
                for percentile in OUTLOOK_PERCENTILES
            ),
            *(Cell(f"{day[name]:.2%}") for name in risks),
        ]
        for day in outlook.to_dict("records")
    ]
    header = ["", "Mean", *(f"{percentile}%" for percentile in OUTLOOK_PERCENTILES), *risks.values()]
    caption = f"The forecast from the close of {last_close:{style}} on {closes.index[-1]:%Y-%m-%d}."
    return Section(
        "Outlook",
        [Plot("outlook", caption, plots.outlook_fan(closes, outlook))],
        [Table(f"The mean and quantiles of the price, over those of the return. {RISK_CAPTION}", header, rows)],
    )
