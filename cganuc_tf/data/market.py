"""The closes of one symbol or many, from a long file, a wide file or a folder."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from cganuc_tf.data.cells import listing
from cganuc_tf.data.options import PriceOptions
from cganuc_tf.data.price_events import PriceEvent, parse_events
from cganuc_tf.data.price_moves import refuse_suspects
from cganuc_tf.data.prices import PriceFile, PriceSheet, check_prices, choose_symbol
from cganuc_tf.errors import UserError
from cganuc_tf.folders import read_json, write_json

type Histories = dict[str, pd.Series]

PRICE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xlsm", ".parquet", ".pq")


@dataclass(frozen=True)
class Market:
    """Closes by symbol, each on its own calendar, and what was noted in reading them."""

    closes: Histories
    notes: list[str] = field(default_factory=list)

    @classmethod
    def from_files(cls, files: Mapping[str, PriceFile]) -> Self:
        """A note that holds for some symbols only names them."""
        owners: dict[str, list[str]] = {}
        for symbol, file in files.items():
            for note in file.notes:
                owners.setdefault(note, []).append(symbol)
        notes = [note if len(own) == len(files) else f"{listing(own, 5)}: {note}" for note, own in owners.items()]
        return cls({symbol: file.closes for symbol, file in files.items()}, notes)

    def before(self, date: str | None, more: int = 0) -> Market:
        """The closes before an ISO date, and `more` after them. Notes may tell of later prices, so they go."""
        if date is None:
            return Market(self.closes)
        ends = {symbol: closes.index.searchsorted(date) for symbol, closes in self.closes.items()}
        return Market({symbol: self.closes[symbol].iloc[: end + more] for symbol, end in ends.items() if end})

    def write(self, folder: Path) -> None:
        long = pd.concat(self.closes, names=["symbol", "date"]).rename("close").reset_index()
        long.attrs = {}  # They describe later prices too, and would change the cache keys of earlier periods.
        long.to_parquet(folder / "closes.parquet")
        columns = {"symbol": "text", "date": "date", "close": "number"}
        write_json(folder / "schema.json", {"columns": columns, "symbols": list(self.closes), "notes": self.notes})

    @classmethod
    def read(cls, folder: Path) -> Self:
        groups = pd.read_parquet(folder / "closes.parquet").set_index("date").groupby("symbol", sort=False)["close"]
        closes = {str(symbol): own.rename(symbol) for symbol, own in groups}
        return cls(closes, read_json(folder / "schema.json")["notes"])


def read_market(path: str | os.PathLike[str], **options: Any) -> Histories:
    """Reads the daily closes of every symbol in a file, or in a folder of files.

    Args:
        path: A file with a column of symbols or a column for each. In a folder, a file that names no symbol
            goes by its own name.
        **options: Those of `read_prices`. `symbol` may list several, separated by commas.

    Returns:
        For each symbol, in alphabetical order, its closes as `read_prices` gives them.
    """
    return Market.from_files(read_price_files(Path(path), PriceOptions(**options))).closes


def read_price_files(path: Path, options: PriceOptions) -> dict[str, PriceFile]:
    """Returns what `inspect_price_files` does, unless a symbol has an unadjusted split or another suspect move."""
    files = inspect_price_files(path, options)
    refuse_suspects(path, ((symbol if len(files) > 1 else None, file.suspects) for symbol, file in files.items()))
    return files


def inspect_price_files(path: Path, options: PriceOptions) -> dict[str, PriceFile]:
    """Returns what was understood of each selected symbol. A lone series without one goes by its column's name."""
    events = parse_events(options.splits, options.real_moves)
    sheets: dict[str, PriceSheet] = {}
    for file in _price_files(path) if path.is_dir() else [path]:
        sheet = PriceSheet(file, options.column, options.date_format, options.decimal)
        if not sheet.symbols and not path.is_dir():
            lone = sheet.prices(options.symbol, events)
            return {str(lone.closes.name): lone}
        for symbol in sheet.symbols or [Path(file.name.removesuffix(".gz")).stem]:
            if symbol in sheets:
                raise UserError(f"{sheets[symbol].path} and {file} both hold {symbol}. Join them, or remove one.")
            sheets[symbol] = sheet
    wanted = symbols = tuple(sorted(sheets))
    if options.symbol is not None:
        names = [options.symbol] if options.symbol in sheets else options.symbol.split(",")
        wanted = tuple(str(choose_symbol(path, name.strip(), symbols)) for name in names)
    return {symbol: _named_prices(sheets[symbol], symbol, symbols, events) for symbol in sorted(wanted)}


def _named_prices(sheet: PriceSheet, symbol: str, symbols: tuple[str, ...], events: list[PriceEvent]) -> PriceFile:
    file = sheet.prices(symbol if sheet.symbols else None, events, name=symbol)
    return replace(file, symbol=symbol, symbols=symbols)


def _price_files(folder: Path) -> list[Path]:
    files = [
        file
        for file in sorted(folder.iterdir())
        # Hidden files, a spreadsheet's lock files and the outputs of a run are not prices.
        if file.suffix.lower() in PRICE_SUFFIXES and file.name[0] not in ".~" and ".cganuc" not in file.resolve().parts
    ]
    if not files:
        raise UserError(
            f"{folder} holds no price files. Give a folder of CSV, xlsx or Parquet files, or one file. "
            "For images, add --pipeline image."
        )
    return files


def is_market(prices: object) -> bool:
    """Whether prices from Python are by symbol: a mapping, or a DataFrame of several columns."""
    return isinstance(prices, Mapping) or (isinstance(prices, pd.DataFrame) and prices.shape[1] > 1)


def check_market(prices: Mapping[Any, Any] | pd.DataFrame) -> Histories:
    """Checks the closes of each symbol as `check_prices` does. They need dates, which line them up."""
    if isinstance(prices, pd.DataFrame) and {"open", "close", "volume"} & {str(name).lower() for name in prices}:
        raise UserError("prices must be one Series of closes, or a column for each symbol. Pick the column of closes.")
    histories = {}
    for symbol, given in prices.items():
        try:
            closes = check_prices(given)
        except UserError as error:
            raise UserError(f"{symbol}: {error}") from None
        if not isinstance(closes.index, pd.DatetimeIndex):
            raise UserError(f"The prices of {symbol} have no dates. Index each symbol's closes by date.")
        histories[str(symbol)] = closes.rename(str(symbol))
    if not histories:
        raise UserError("prices holds no symbols. Give a Series of closes for each.")
    return histories
