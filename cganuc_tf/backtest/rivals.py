"""The model against each baseline: overall, by year and by symbol."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cganuc_tf.backtest.significance import diebold_mariano
from cganuc_tf.evaluation import scores
from cganuc_tf.evaluation.sections import Cell, Table
from cganuc_tf.evaluation.verdict import CLIMATOLOGY, MODEL, remark_on_standings

type Rows = Mapping[str, pd.DataFrame]  # by model, lined up
SIGNIFICANCE = 0.05
SKILL_SIGNIFICANCE = 0.01  # a false claim of predictable returns costs money


def compare(rows: Rows, horizon: int) -> dict[str, Any]:
    """Each model's scores on these rows, and a Diebold-Mariano test of the CRPS against each baseline."""
    models = {
        name: {
            "crps": float(own["crps"].mean()),
            "rmse": float(np.sqrt((own["absolute_error"] ** 2).mean())),
            "coverage_90": scores.coverage(own["pit"].to_numpy(), 0.9),
        }
        for name, own in rows.items()
    }
    tests = {
        name: _test(rows[MODEL], rows[MODEL]["crps"] - own["crps"], horizon)
        | {"crps_ratio": models[MODEL]["crps"] / models[name]["crps"]}
        for name, own in rows.items()
        if name != MODEL
    }
    return {"rows": len(rows[MODEL]), "models": models, "diebold_mariano": tests}


def compare_by(rows: Rows, labels: pd.Series, horizon: int) -> dict[str, dict[str, Any]]:
    """`compare` within each label, such as the year."""
    return {
        str(label): compare({name: own.iloc[places] for name, own in rows.items()}, horizon)
        for label, places in labels.groupby(labels).indices.items()
    }


def return_skill(rows: Rows, horizon: int) -> dict[str, Any]:
    """Whether the mean forecast predicts returns: its squared error must beat both the past mean's and zero's."""
    own = rows[MODEL]
    rivals = {CLIMATOLOGY: rows[CLIMATOLOGY]["absolute_error"], "no_change": own["actual"]}
    # In units of the forecast's spread, or the few wildest weeks would decide.
    tests = {
        name: _test(own, (own["absolute_error"] ** 2 - errors**2) / own["stddev"] ** 2, horizon)
        for name, errors in rivals.items()
    }
    # Beating a noisy past mean takes no skill; rising and falling with the outcomes does.
    signal, outcome = ((own[name] - own[name].mean()) / own["stddev"] for name in ("mean", "actual"))
    tests["constant"] = _test(own, -signal * outcome, horizon)
    found = all(test["statistic"] < 0 for test in tests.values()) and tests["constant"]["p_value"] < SKILL_SIGNIFICANCE
    return {"found": bool(found), "tests": tests}


def _test(rows: pd.DataFrame, differences: pd.Series, horizon: int) -> dict[str, float]:
    """Symbols move together, so each date counts once."""
    statistic, p_value = diebold_mariano(differences.groupby(rows["date"]).mean().to_numpy(), horizon)
    return {"statistic": statistic, "p_value": p_value}


def standing(test: Mapping[str, float]) -> int:
    """-1 where the model is better beyond doubt, 1 where it is worse, else 0."""
    return int(np.sign(test["statistic"])) if test["p_value"] < SIGNIFICANCE else 0


def remarks(overall: dict[str, Any], by_symbol: dict[str, dict[str, Any]], skill: dict[str, Any]) -> list[str]:
    """What the tests allow to be said."""
    said = remark_on_standings({name: standing(test) for name, test in overall["diebold_mariano"].items()}, "CRPS")
    if len(by_symbol) > 1:
        ratios = np.array([own["diebold_mariano"]["garch"]["crps_ratio"] for own in by_symbol.values()])
        said.append(
            f"Its CRPS averages {abs(ratios.mean() - 1):.2%} {'under' if ratios.mean() < 1 else 'over'} GARCH's "
            f"across the symbols, and is lower on {(ratios < 1).sum()} of {len(ratios)}."
        )
    if skill["found"]:
        return [*said, f"Its mean predicts returns beyond chance (p = {skill['tests']['constant']['p_value']:.2g})."]
    return [*said, "No skill is shown in predicting the return itself."]


def comparison_table(caption: str, comparisons: Mapping[str, dict[str, Any]]) -> Table:
    """A row for each result of `compare`."""
    rows = []
    for label, own in comparisons.items():
        model = own["models"][MODEL]
        cells = [label, f"{own['rows']:,}", f"{model['coverage_90']:.1%}", f"{model['crps']:.5f}"]
        rivals = [
            Cell(f"{test['crps_ratio'] - 1:+.2%}", p_text(test["p_value"]), ["good", "", "bad"][standing(test) + 1])
            for test in own["diebold_mariano"].values()
        ]
        rows.append([*map(Cell, cells), *rivals])
    baselines = next(iter(comparisons.values()))["diebold_mariano"]
    return Table(caption, ["", "Forecasts", "90% coverage", "CRPS", *(f"against {name}" for name in baselines)], rows)


def p_text(p_value: float) -> str:
    return "too few to test" if np.isnan(p_value) else "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
