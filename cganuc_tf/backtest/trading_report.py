"""What the report says of the trading strategies."""

from typing import Any

from cganuc_tf.backtest.trading import HOLD, Account
from cganuc_tf.data.options import TradingOptions
from cganuc_tf.evaluation import plots
from cganuc_tf.evaluation.comparison import Estimate
from cganuc_tf.evaluation.sections import Cell, Plot, Section, Table, estimate_cell

MEASURES = {
    "yearly_return": ("Return a year", "+.1%"),
    "weekly_spread": ("Weekly spread", ".2%"),
    "max_drawdown": ("Worst drawdown", ".1%"),
    "yearly_turnover": ("Turnover a year", ".1f"),
}


def trading_remark(findings: dict[str, dict[str, Any]]) -> str:
    if winners := [name for name, own in findings.items() if own["beats_buy_and_hold"]]:
        return f"After costs, by Sharpe ratio, buy and hold is beaten by: {', '.join(winners)}."
    return "Nothing beats buy and hold after costs: no strategy's Sharpe ratio is higher beyond chance."


def trading_section(account: Account, findings: dict[str, dict[str, Any]], options: TradingOptions) -> Section:
    rows = [
        [
            Cell(name),
            *(Cell(f"{own[measure]:{style}}") for measure, (_, style) in MEASURES.items()),
            estimate_cell(Estimate(own["sharpe"], *own["sharpe_interval"]), ".2f"),
            estimate_cell(
                None if name == HOLD else Estimate(own["sharpe_gain"], *own["sharpe_gain_interval"]),
                "+.2f",
                "good" * own["beats_buy_and_hold"],
            ),
        ]
        for name, own in findings.items()
    ]
    header = ["", *(heading for heading, _ in MEASURES.values()), "Sharpe ratio", "Less buy and hold's"]
    rules = (
        f"prediction is long when the forecast is up, and {'short' if options.short else 'in cash'} when it is down. "
        "low_uncertainty does the same only while uncertainty is under its median of the year before. garch_sizing "
        "holds less when GARCH's volatility is over its own. Each trade is made at the close after its signal, and "
        f"costs {options.cost_bps:g} basis points. Cash earns nothing."
    )
    caption = f"{trading_remark(findings)} Intervals are 95%, by block bootstrap."
    plot = Plot("equity", rules, plots.equity_curves(account.equity, account.drawdown))
    return Section("Trading", [plot], [Table(caption, header, rows)])
