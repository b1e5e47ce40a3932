"""Reads daily closing prices from the files that people download."""

import importlib.util
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cganuc_tf.data.calendars import detect_calendar
from cganuc_tf.data.cells import cell_error, is_missing, listing
from cganuc_tf.data.date_cells import check_date_format, looks_like_date, parse_dates
from cganuc_tf.data.files import is_parquet
from cganuc_tf.data.parquet_files import read_parquet
from cganuc_tf.data.price_bars import read_bars, read_column_splits
from cganuc_tf.data.price_checks import check_positive, daily_history, describe_gaps, time_zone_notes
from cganuc_tf.data.price_columns import (
    find_bar_columns,
    find_close_columns,
    find_dates,
    find_symbol_column,
    is_clock,
    is_close_name,
    respell_symbols,
)
from cganuc_tf.data.price_events import PriceEvent, RealMoves, Splits, parse_events
from cganuc_tf.data.price_moves import SuspectMove, refuse_suspects, screen_closes
from cganuc_tf.data.price_symbols import find_symbol
from cganuc_tf.data.sheets import parquet_sheet, read_sheet
from cganuc_tf.errors import UserError

BUNDLED_NAME = "NASDAQ Composite"


@dataclass(frozen=True)
class PriceFile:
    """What was understood of a price file.

    Attributes:
        closes: float64 closes, oldest first, indexed by date.
        close_column: The heading of the column that they came from.
        symbol: Whose prices they are, if the file or the caller says.
        symbols: Every symbol that the file names.
        notes: What was skipped or looks suspect, in sentences for the user.
        suspects: The moves for which `read_prices` refuses these closes.
    """

    closes: pd.Series
    close_column: str
    symbol: str | None
    symbols: tuple[str, ...]
    notes: tuple[str, ...]
    suspects: tuple[SuspectMove, ...] = ()

    def summary(self) -> dict[str, Any]:
        """Describes the prices in values that JSON can hold."""
        return {
            "rows": len(self.closes),
            "first_date": self.closes.index[0].date().isoformat(),
            "first_close": float(self.closes.iloc[0]),
            "last_date": self.closes.index[-1].date().isoformat(),
            "last_close": float(self.closes.iloc[-1]),
            "close_column": self.close_column,
            "calendar": detect_calendar(self.closes.index),
            "symbol": self.symbol,
            "symbols": list(self.symbols),
            "notes": list(self.notes),
        }


def read_prices(
    path: str | os.PathLike[str],
    symbol: str | None = None,
    *,
    column: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    splits: Splits | None = None,
    real_moves: RealMoves | None = None,
) -> pd.Series:
    """Reads daily closes, adjusted ones if the file has them.

    Args:
        path: A CSV or TSV file (gzipped or not), an xlsx workbook or a Parquet file.
        symbol: Whose prices to take from a file that has several symbols.
        column: The column to take in place of the close.
        date_format: "dmy", "mdy", "ymd" or a strptime pattern, for dates that read in several ways.
        decimal: "." or ",", for a file that does not show which it uses.
        splits: Splits to adjust for, as `{"2020-08-31": 4}` or `"2020-08-31=4"`: the first date at the new price,
            and the new shares for each old one.
        real_moves: The dates of moves that resemble splits and are real, or "all".

    Returns:
        float64 closes, oldest first, indexed by the dates as written and named after the symbol or column.

    Raises:
        UserError: The file is unreadable or ambiguous, is not a daily history of positive prices, or has an
            unadjusted split.
    """
    file = read_price_file(
        path, symbol, column=column, date_format=date_format, decimal=decimal, splits=splits, real_moves=real_moves
    )
    refuse_suspects(path, [(None, file.suspects)])
    return file.closes


def read_price_file(
    path: str | os.PathLike[str],
    symbol: str | None = None,
    *,
    column: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    splits: Splits | None = None,
    real_moves: RealMoves | None = None,
) -> PriceFile:
    """Reads prices as `read_prices` does, and tells what was understood. It lists suspect moves without raising."""
    return PriceSheet(Path(path), column, date_format, decimal).prices(symbol, parse_events(splits, real_moves))


class PriceSheet:
    """A price file, parsed once however many of its `symbols` are then taken."""

    def __init__(self, path: Path, column: str | None, date_format: str | None, decimal: str | None) -> None:
        check_date_format(date_format)
        if is_parquet(path):
            sheet = parquet_sheet(path, read_parquet(path), decimal, date_format)
        else:
            sheet = read_sheet(path, decimal, date_format, lambda name: name == column or is_close_name(name))
        date_cells = find_dates(sheet)
        sheet.check_cell_counts(date_cells.index)
        self.path, self._sheet, self._moments = path, sheet, parse_dates(date_cells, path, date_format)
        self._rows = rows = sheet.cells.loc[date_cells.index].drop(columns=date_cells.name)
        symbol_column = find_symbol_column(rows, self._moments)
        owners = respell_symbols(rows.pop(symbol_column), self._moments) if symbol_column else None
        self._columns = find_close_columns(sheet, rows, column, may_be_symbols=owners is None)
        self._bar_columns = find_bar_columns(sheet, rows)
        self._lines_by_symbol: dict[Any, pd.Index] = {}
        if owners is None or len(self._columns) > 1:
            self.symbols = tuple(each.symbol for each in self._columns if each.symbol)
            return
        self.symbols, cells = tuple(filter(None, owners.unique())), rows[self._columns[0].name]
        if len(self.symbols) > 1:
            if (unowned := (owners == "") & ~is_missing(cells)).any():
                raise cell_error(path, cells, unowned, f"has no symbol. Fill in its {symbol_column}.")
            self._lines_by_symbol = dict(owners.groupby(owners).groups)

    def prices(self, symbol: str | None, events: Sequence[PriceEvent] = (), name: str | None = None) -> PriceFile:
        """Returns the closes of `symbol`, which may be None if the file has only one. `name` then labels them."""
        path, sheet = self.path, self._sheet
        symbol = choose_symbol(path, symbol, self.symbols)
        close = next((each for each in self._columns if each.symbol == symbol), self._columns[0])
        rows = self._rows.loc[self._lines_by_symbol[symbol]] if self._lines_by_symbol else self._rows
        prices = sheet.numbers(rows[close.name]).dropna()
        if prices.empty:
            whose = f" for {symbol}. Remove its rows, or name" if self._lines_by_symbol else ". Name"
            raise UserError(f"{path}: column {close.heading!r} holds no prices{whose} another with --column.")
        moments = self._moments[prices.index]
        if moments.isna().any():
            raise cell_error(path, rows[close.name], moments.isna(), "has no date. Add it, or remove the line.")
        # Columns of other symbols' prices hold no times, and searching them all for each symbol is slow.
        others = rows.drop(columns=[each.name for each in self._columns]).loc[prices.index]
        closes = daily_history(moments + _time_of_day(others), prices, path, "line {}".format)
        bar_cells = {field: rows[column] for field, column in self._bar_columns.get(close.symbol, {}).items()}
        days = self._moments[rows.index].dt.normalize()
        screened = screen_closes(
            closes.rename(symbol or name or close.heading),
            events,
            read_column_splits(bar_cells["split"], days) if "split" in bar_cells else None,
            lambda: read_bars(sheet, bar_cells, days, closes.index),
        )
        if len(self.symbols) > 1:  # blanks before a listing and after it are no news
            rows = rows.loc[prices.index[0] : prices.index[-1]]
        skipped = (
            (int((sheet.cells.index > self._rows.index[-1]).sum()), "line(s) below the last date"),
            (len(rows) - len(prices), "row(s) without a price"),
            (len(prices) - len(closes), "repeated row(s)"),
        )
        notes = sheet.notes() + [f"Skipped {count} {what}." for count, what in skipped if count]
        if symbol and not self.symbols:
            notes.append(f"The file names no symbol; its prices are taken to be those of {symbol}.")
        notes += [*screened.notes, *(move.description for move in screened.suspects)]
        notes += describe_gaps(closes) + time_zone_notes(moments)
        return PriceFile(screened.closes, close.heading, symbol, self.symbols, tuple(notes), screened.suspects)


def bundled_path() -> Path:
    """Returns the file of the NASDAQ Composite that comes with `arch`, which is slow to import."""
    spec = importlib.util.find_spec("arch")
    if spec is None or spec.origin is None:
        raise UserError("The bundled prices come with the package arch. Install it, or give a file with --data.")
    return Path(spec.origin).parent / "data" / "nasdaq" / "nasdaq.csv.gz"


def check_prices(prices: pd.Series | ArrayLike) -> pd.Series:
    """Checks closes that are given from Python.

    Args:
        prices: A Series indexed by date, in any order, or a sequence of closes, oldest first.

    Returns:
        float64 closes, oldest first. Dated closes keep their dates, less those without a price; others
        are numbered from 0.

    Raises:
        UserError: The values are not one daily history of positive prices.
    """
    if isinstance(prices, pd.DataFrame) and prices.shape[1] == 1:
        prices = prices.iloc[:, 0]
    try:
        given = prices if isinstance(prices, pd.Series) else pd.Series(np.asarray(prices))
        if given.dtype.kind in "bcmM" or np.ndim(prices) != 1:
            raise TypeError(f"got {given.dtype} values in {np.ndim(prices)} dimensions")
        closes = given.astype("float64").reset_index(drop=True)
    except (TypeError, ValueError) as error:
        raise UserError(
            f"prices must be one Series or one-dimensional array of numbers ({error}). "
            "Pick the column of closes, or read a file with read_prices."
        ) from None
    if closes.isna().all():
        raise UserError("prices holds no prices. Give daily closes, oldest first.")
    moments = _index_dates(given.index)
    if moments is None:
        check_positive(closes, "prices", "position {}".format)
        return closes
    closes = closes.dropna()
    if (undated := moments[closes.index].isna()).any():
        raise UserError(f"prices, position {undated.idxmax()}: the date is missing. Add it, or drop the price.")
    history = daily_history(moments[closes.index], closes, "prices", "position {}".format).rename(given.name)
    history.attrs = given.attrs
    return history


def choose_symbol(path: Path, wanted: str | None, symbols: tuple[str, ...]) -> str | None:
    """The symbol as the file spells it."""
    if not symbols or wanted in symbols:
        return wanted
    match = symbols[0] if wanted is None and len(symbols) == 1 else wanted and find_symbol(wanted, symbols)
    if not match:
        problem = "holds several symbols" if wanted is None else f"has no symbol {wanted!r}"
        raise UserError(f"{path} {problem}. Choose with --symbol from: {listing(symbols)}.")
    return match


def _time_of_day(rows: pd.DataFrame) -> pd.Series:
    """Reads a separate column of times, by which intraday bars differ."""
    midnight = pd.Series(0, rows.index, dtype="timedelta64[s]")
    for _, cells in rows.items():
        if is_clock(cells):
            times = pd.to_datetime(cells, format="mixed", errors="coerce")
            return (times - times.dt.normalize()).fillna(midnight).dt.as_unit("s")
    return midnight


def _index_dates(index: pd.Index) -> pd.Series | None:
    """Returns the dates that an index holds as timestamps, periods, date objects or text."""
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if isinstance(index, pd.DatetimeIndex):
        return pd.Series(index.tz_localize(None))
    if isinstance(index, pd.MultiIndex):
        raise UserError("prices has an index of several levels. Select one symbol, indexed by date alone.")
    labels = pd.Series(index.astype("str"), name="index").fillna("")
    return parse_dates(labels, "prices", None) if looks_like_date(labels).mean() > 0.5 else None
