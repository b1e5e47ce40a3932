"""What the commands print. It reads a run's files as text, so that a cached run needs no heavy import."""

import csv
import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from cganuc_tf.folders import read_json
from cganuc_tf.pipelines.orchestrator import RunResult

HEADLINE_METRICS = (
    "crps",
    "energy_score",
    "rmse",
    "coverage_50",
    "coverage_90",
    "accuracy",
    "nll",
    "ece",
    "error_auroc",
)
OUTPUTS = {
    "report.html": "open it in a browser",
    "metrics.json": "the scores and the verdict",
    "predictions.csv": "each held-out case",
    "forecast.csv": "the forecast above",
    "portfolio.csv": "each held-out forecast of the portfolio",
    "equity.csv": "each strategy's equity by date",
    "study.csv": "the scores of each model and seed",
    "model": "for `cganuc predict` and cganuc_tf.load",
    "saved_model": "for TensorFlow alone",
    "tensorboard": "for `tensorboard --logdir`",
}


def _console() -> Console:
    # Users' names and labels must not be read as markup.
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def warn(notes: Iterable[str]) -> None:
    for note in notes:
        logging.getLogger(__name__).warning("Note: %s", note)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for position, name in enumerate(header):
        table.add_column(name, justify="right" if position else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console = _console()
    console.print(f"\n{title}", style="bold")
    console.print(table, soft_wrap=False)


def print_run(result: RunResult) -> None:
    """The scores, the forecast if there is one, the verdict and where the outputs are."""
    console, metrics = _console(), read_json(result.folder / "metrics.json")
    print_scores(metrics, HEADLINE_METRICS)
    if "risk" in metrics:
        _print_walk(metrics)
    if (forecast := result.folder / "forecast.csv").exists():
        with forecast.open(encoding="utf-8-sig", newline="") as file:
            print_outlook(list(csv.DictReader(file)))
    console.print(
        f"\nVerdict: {'passed' if result.passed else 'FAILED'}",
        style="bold green" if result.passed else "bold red",
    )
    for reason in result.reasons:
        console.print(f"  {reason}", style="red")
    for remark in [*metrics["verdict"].get("remarks", []), *metrics.get("notes", [])]:
        console.print(f"  {remark}")
    print_outputs(result)


def print_scores(metrics: Mapping[str, Any], wanted: Sequence[str]) -> None:
    """A row for each model of a metrics.json, with those of the wanted metrics that it has."""
    models = metrics["models"]
    shown = [name for name in wanted if any(name in scores for scores in models.values())]
    rows = (
        [model, *(f"{scores[name]:.4g}" if name in scores else "-" for name in shown)]
        for model, scores in models.items()
    )
    print_table(f"Scores on {metrics['rows']:,} held-out cases", ["model", *shown], rows)


def print_outputs(result: RunResult) -> None:
    """Where the outputs are, and what each is for."""
    console = _console()
    apart = ", kept apart so that the earlier model that passed stays in place" if result.kept_apart else ""
    console.print(f"\nOutputs of run {result.run_id}{apart}", style="bold")
    for name, use in OUTPUTS.items():
        if (result.folder / name).exists():
            console.print(f"  {result.folder / name!s:<{len(str(result.folder)) + 18}}{use}")


def print_outlook(days: Sequence[Mapping[Any, Any]]) -> None:
    """The rows of `outlook.market_outlook`, as text. Of many symbols, only the last day ahead."""
    first, levels, risks = days[0], ("q05", "q50", "q95"), ("var_95", "es_95", "var_99", "es_99")
    if "symbol" in first:
        label, days = "symbol", [day for day in days if day["days_ahead"] == days[-1]["days_ahead"]]
        start = f"{days[0]['days_ahead']} day(s) from each last close"
    else:
        label, start = "date", f"from the close of {first['from_date']} ({float(first['from_close']):,.6g})"
    rows = (
        [
            day[label],
            *(f"{float(day[level]):+.2%}" for level in levels),
            *(f"{float(day[f'price_{level}']):,.6g}" for level in levels),
        ]
        for day in days
    )
    title = f"Forecast {start}, by a model trained up to {first['last_training_date']}"
    print_table(title, [label, "return 5%", "50%", "95%", "price 5%", "50%", "95%"], rows)
    losses = ([day[label], *(f"{float(day[risk]):.2%}" for risk in risks)] for day in days)
    print_table("Value at risk and expected shortfall", [label, "VaR 95%", "ES 95%", "VaR 99%", "ES 99%"], losses)


def _print_walk(metrics: Mapping[str, Any]) -> None:
    """The breaches and the trading results of a walk forward."""
    for whose, risk in (("Value", metrics["risk"]), ("Portfolio value", metrics.get("portfolio", {}).get("risk"))):
        if risk:
            rates = ([name, *(f"{case[name]['rate']:.2%}" for case in risk.values())] for name in metrics["models"])
            print_table(f"{whose} at risk: how often it was breached", ["model", *risk], rates)
    if "trading" in metrics:
        styles = {"yearly_return": "+.1%", "max_drawdown": ".1%", "yearly_turnover": ".1f", "sharpe": ".2f"}
        rows = (
            [name, *(f"{own[measure]:{style}}" for measure, style in styles.items())]
            for name, own in metrics["trading"].items()
        )
        print_table("Trading, after costs", ["strategy", *styles], rows)


def print_understood(understood: Mapping[str, Any]) -> None:
    """The answer of `cganuc inspect`."""
    console = _console()
    for name, value in understood.items():
        if name not in ("columns", "by_symbol", "notes") and value not in (None, []):
            if isinstance(value, dict):
                value = [f"{key}: {each}" for key, each in value.items()]
            text = ", ".join(map(str, value)) if isinstance(value, list) else value
            console.print(f"{name.replace('_', ' '):<14}{text}")
    if "columns" in understood:
        rows = (
            [name, column["type"], f"{column['missing']:,}", f"{column['distinct']:,}"]
            for name, column in understood["columns"].items()
        )
        print_table("Columns", ["name", "type", "missing", "distinct"], rows)
    if "by_symbol" in understood:
        shown = ("rows", "first_date", "last_date", "last_close", "close_column")
        histories = ([symbol, *(str(own[name]) for name in shown)] for symbol, own in understood["by_symbol"].items())
        print_table("Prices", ["symbol", *shown], histories)
    for note in understood["notes"]:
        console.print(f"Note: {note}")
