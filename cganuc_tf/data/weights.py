"""A portfolio's weights, as the user gives them."""

import math
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from cganuc_tf.data.cells import listing
from cganuc_tf.data.price_symbols import find_symbol
from cganuc_tf.data.sheets import read_sheet
from cganuc_tf.errors import UserError

MOST_LEVERAGE = 10  # more is likelier to be percentages or share counts
FORMS = "Give `equal`, pairs such as AAPL=0.6,MSFT=0.4, or a CSV file of symbols and weights."


def read_weights(given: str | Mapping[str, float], symbols: Collection[str]) -> dict[str, float]:
    """Shares of the capital by symbol. Below zero is short, and what is left of 1 is cash.

    Args:
        given: A mapping, "equal", pairs such as "AAPL=0.6,MSFT=0.4", or the path of a file of two columns.
        symbols: Those that have prices.
    """
    if given == "equal":
        return dict.fromkeys(sorted(symbols), 1 / len(symbols))
    weights = {}
    for name, value in _pairs(given):
        symbol = find_symbol(str(name), symbols)
        if symbol is None:
            raise UserError(f"The weights name {name!r}, which has no prices. Choose from: {listing(symbols)}.")
        if symbol in weights:
            raise UserError(f"The weights name {symbol} twice. Keep one.")
        weights[symbol] = _number(symbol, value)
    if not 0 < (gross := sum(map(abs, weights.values()))) <= MOST_LEVERAGE:
        raise UserError(f"The weights' sizes sum to {gross:g}. Give shares of the capital, such as 0.6 for 60%.")
    return {symbol: weight for symbol, weight in sorted(weights.items()) if weight}


def _pairs(given: str | Mapping[str, float]) -> Iterable[tuple[Any, Any]]:
    if not isinstance(given, str):
        return given.items()
    if "=" in given and not given.lower().endswith((".csv", ".tsv", ".xlsx")):
        return [pair.rpartition("=")[::2] for pair in given.split(",")]  # a symbol may hold "=", as EURUSD=X does
    if not Path(given).is_file():
        raise UserError(f"There is no file of weights at {given}. {FORMS}")
    sheet = read_sheet(Path(given), None, None, lambda name: name.casefold() == "weight")
    if sheet.cells.shape[1] != 2:
        raise UserError(f"{given} must have two columns, the symbol and its weight; it has {sheet.cells.shape[1]}.")
    cells = sheet.cells.iloc[:, 1]
    weights = sheet.numbers(cells)
    return zip(sheet.cells.iloc[:, 0], weights.mask(cells.str.contains("%"), weights / 100), strict=True)


def _number(symbol: str, value: Any) -> float:
    try:
        if math.isfinite(weight := float(value)):
            return weight
    except TypeError, ValueError:
        pass
    raise UserError(f"The weight of {symbol} is {value!r}, not a number. {FORMS}")
