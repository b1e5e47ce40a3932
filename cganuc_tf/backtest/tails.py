"""How often the value at risk was breached, and by how much."""

from typing import Any

import numpy as np
import pandas as pd

from cganuc_tf.backtest.forecasts import ONE_DAY
from cganuc_tf.backtest.rivals import SIGNIFICANCE, Rows, p_text
from cganuc_tf.backtest.significance import christoffersen, kupiec, shortfall_test
from cganuc_tf.evaluation.comparison import Bootstrap
from cganuc_tf.evaluation.sections import Cell, Table
from cganuc_tf.evaluation.verdict import CALIBRATION_RISK, MODEL
from cganuc_tf.risk import RISK_LEVELS

TESTS = {
    "kupiec": "Kupiec",
    "independence": "Independence",
    "christoffersen": "Christoffersen",
    "shortfall": "Shortfall",
}
TOLERATED_EXCESS = 1.5  # times the breaches that were promised

type Tails = dict[str, dict[str, dict[str, Any]]]  # case, such as "var_99_1d" -> model -> findings


def tail_findings(rows: Rows, horizon: int) -> Tails:
    """Tests each level one day ahead, and at the horizon on every `horizon`-th forecast, so that none overlap.

    The tests assume one series, and breaches of different symbols come together. So each symbol is tested
    alone, and the pooled rate gets an interval from resampled dates.
    """
    findings: Tails = {}
    for days in dict.fromkeys([1, horizon]):
        suffix = ONE_DAY if days == 1 else ""
        apart = rows[MODEL].groupby("symbol").cumcount() % days == 0
        bootstrap = Bootstrap(int(apart.sum()), overlap=min(days, 2), groups=_steps(rows[MODEL], apart, days))
        for level in RISK_LEVELS:
            names = {f"actual{suffix}": "actual", f"var_{level}{suffix}": "var", f"es_{level}{suffix}": "es"}
            findings[f"var_{level}_{days}d"] = {
                name: _findings(own.loc[apart, ["symbol", *names]].rename(columns=names), level, days, bootstrap)
                for name, own in rows.items()
            }
    return findings


def _steps(rows: pd.DataFrame, apart: pd.Series, days: int) -> np.ndarray:
    """Numbers the stretches of `days` dates. Symbols that are out of step still overlap only their neighbours."""
    return np.unique(rows["date"], return_inverse=True)[1][apart] // days


def _findings(rows: pd.DataFrame, level: int, days: int, bootstrap: Bootstrap) -> dict[str, Any]:
    rows, expected = rows.assign(breach=-rows["actual"] > rows["var"]), (100 - level) / 100
    rate, beyond = bootstrap.share(rows["breach"].to_numpy()), rows[rows["breach"]]
    return {
        "level": level,
        "days": days,
        "forecasts": len(rows),
        "breaches": len(beyond),
        "rate": rate.value,
        "rate_interval": [rate.low, rate.high],
        "understated": bool(
            bootstrap.mean(rows["breach"].to_numpy(), 1 - CALIBRATION_RISK).low > TOLERATED_EXCESS * expected
        ),
        "loss_over_shortfall": float(-beyond["actual"].sum() / beyond["es"].sum()) if beyond["es"].sum() else np.nan,
        "p_values": {str(symbol): _p_values(own, expected) for symbol, own in rows.groupby("symbol")},
    }


def _p_values(rows: pd.DataFrame, expected: float) -> dict[str, float]:
    breaches = rows["breach"].to_numpy()
    size = shortfall_test(-rows["actual"].to_numpy()[breaches], rows["es"].to_numpy()[breaches])
    return dict(zip(TESTS, [kupiec(breaches, expected), *christoffersen(breaches, expected), size], strict=True))


def check_tails(findings: Tails, whose: str) -> list[str]:
    """Fails a value at risk that is breached half as often again as it promises, beyond doubt."""
    faults = [
        f"{_case(own)} value at risk is breached {own['rate']:.1%} of the time"
        for own in (models[MODEL] for models in findings.values())
        if own["understated"]
    ]
    return [f"UNDERSTATES RISK: {whose} {'; its '.join(faults)}."] if faults else []


def tail_tables(findings: Tails) -> list[Table]:
    """The model's row for each case, and the baselines' folded away."""
    caption = (
        "Value at risk on forecasts that do not overlap. Kupiec tests the rate of breaches, independence whether "
        "they cluster, and Christoffersen both. Shortfall tests whether losses beyond it were larger than "
        "expected. By chance, a sound forecast fails one test in twenty."
    )
    header = ["", "Breaches", "Rate", "Loss / shortfall", *TESTS.values()]
    own = [_row(models[MODEL], "") for models in findings.values()]
    others = [_row(each, name) for models in findings.values() for name, each in models.items() if name != MODEL]
    return [Table(caption, header, own), Table("The same for the baselines", header, others, folded=True)]


def _row(own: dict[str, Any], model: str) -> list[Cell]:
    """With many symbols, a test's cell counts those that fail it."""
    return [
        Cell(_case(own), model),
        Cell(f"{own['breaches']:,}", f"of {own['forecasts']:,}"),
        Cell(f"{own['rate']:.2%}", "{:.2%} to {:.2%}".format(*own["rate_interval"]), "bad" * own["understated"]),
        Cell(f"{own['loss_over_shortfall']:.2f}" if own["breaches"] else "\N{EN DASH}"),
        *(_test_cell([tests[test] for tests in own["p_values"].values()]) for test in TESTS),
    ]


def _case(findings: dict[str, Any]) -> str:
    return f"{findings['days']}-day {findings['level']}%"


def _test_cell(p_values: list[float]) -> Cell:
    failed = sum(p_value < SIGNIFICANCE for p_value in p_values)
    if len(p_values) == 1 or np.isnan(p_values).all():
        return Cell(p_text(p_values[0]), tone="bad" * failed)
    return Cell(f"{failed} of {np.isfinite(p_values).sum()} fail")
