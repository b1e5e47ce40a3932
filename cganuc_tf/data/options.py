"""What a user may say about a file. Importing this is instant."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PriceOptions:
    """The arguments of `read_prices`."""

    symbol: str | None = None
    column: str | None = None
    date_format: str | None = None
    decimal: str | None = None
    splits: str | None = None
    real_moves: str | None = None


@dataclass(frozen=True)
class TradingOptions:
    """The rules of a backtest's trading experiment. Each is the flag of its name."""

    cost_bps: float = 10.0
    short: bool = False


@dataclass(frozen=True)
class TableOptions:
    """How to read a table, what to predict from it, and how to split it. Each is the flag of its name."""

    target: tuple[str, ...] = ()
    task: str | None = None
    time_column: str | None = None
    group_column: str | None = None
    ignore_columns: tuple[str, ...] = ()
    keep_columns: tuple[str, ...] = ()
    text_columns: tuple[str, ...] = ()
    test_share: float = 0.2
    conformal: float | None = None
    date_format: str | None = None
    decimal: str | None = None
