"""Reads a table from CSV, TSV, xlsx or Parquet, with a type for each column."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cganuc_tf.data.cells import is_missing, sample
from cganuc_tf.data.date_cells import check_date_format, looks_like_date, parse_dates
from cganuc_tf.data.files import check_size
from cganuc_tf.data.footers import find_non_data_lines, is_lone_text
from cganuc_tf.data.number_cells import are_plain_numbers, looks_like_number
from cganuc_tf.data.numeric_text import NON_NUMBER_REMEDY, find_codes, is_meant_as_numbers
from cganuc_tf.data.parquet_files import holds_parquet
from cganuc_tf.data.parquet_table import ParquetTable
from cganuc_tf.data.sheets import Sheet, read_sheet
from cganuc_tf.data.strays import nearly_all
from cganuc_tf.data.vector_cells import check_unique_names, expand_vectors, find_vector_lengths, holds_vectors

_TRUTH = ("true", "false")


def read_table(
    path: str | os.PathLike[str],
    *,
    decimal: str | None = None,
    date_format: str | None = None,
    text_columns: Collection[str] = (),
    number_columns: Collection[str] = (),
    input_columns: Collection[str] | None = None,
) -> pd.DataFrame:
    """Reads a table whose columns are numbers, booleans, dates or text.

    Args:
        path: A CSV or TSV file (gzipped or not), an xlsx workbook, or a Parquet file or folder.
        decimal: "." or ",", for a file that does not show which it uses.
        date_format: "dmy", "mdy", "ymd" or a strptime pattern, for dates that read in several ways.
        text_columns: Columns to keep as text, whatever they hold. Those not in the file are ignored.
        number_columns: Columns that must hold numbers. Those not in the file are ignored.
        input_columns: A model's inputs, to read rows for prediction: other columns are left out, and totals and
            rows of empty cells are kept.

    Returns:
        The table, indexed by data row from 1. Columns are int64, float64, bool (object, with None, if
        values are missing), datetime64 or str. A column of vectors becomes `name[0]`, `name[1]` and so on.
        `attrs["notes"]` lists what was skipped or assumed.

    Raises:
        UserError: The file is unreadable, ambiguous or too large, or a cell does not fit its column.
    """
    path = Path(path)
    check_date_format(date_format)
    if holds_parquet(path):
        stored = ParquetTable(
            path,
            decimal=decimal,
            date_format=date_format,
            text_columns=text_columns,
            number_columns=number_columns,
            input_columns=input_columns,
        )
        check_size(path, rows=stored.rows)
        table = pd.concat(stored.batches())
        table.attrs = {"notes": []}
    else:
        known_names = {*text_columns, *number_columns, *find_vector_lengths(number_columns)}
        known_names.update(() if input_columns is None else input_columns)
        sheet = read_sheet(path, decimal, date_format, known_names.__contains__, formats_percentages=True)
        table = _convert_sheet(sheet, text_columns, number_columns, input_columns)
    table.index = pd.RangeIndex(1, len(table) + 1)
    if text_columns and input_columns is None:  # so that `fit` does not infer their types again
        table.attrs["text_columns"] = list(text_columns)
    return table


def table_batches(path: Path, **reading: Any) -> tuple[list[str], Iterable[pd.DataFrame]]:
    """The notes and rows of `read_table`, which takes the same arguments. Only Parquet comes in several batches."""
    if holds_parquet(path):
        return [], ParquetTable(path, **reading).batches()
    table = read_table(path, **reading)
    pa.default_memory_pool().release_unused()  # it would keep the room of the file's text
    return table.attrs["notes"], [table]


def _convert_sheet(
    sheet: Sheet, text_columns: Collection[str], number_columns: Collection[str], input_columns: Collection[str] | None
) -> pd.DataFrame:
    vector_lengths = find_vector_lengths(name for name in number_columns if name not in sheet.cells)
    input_names = None if input_columns is None else {*input_columns, *find_vector_lengths(input_columns)}
    skipped = find_non_data_lines(sheet, input_names, text_columns)
    rows = sheet.cells.drop(skipped) if skipped else sheet.cells
    # A closing line of one text may be a remark or a sparse row. As a row it is harmless, since no cell has shifted.
    is_closing_text = sheet.grid.ragged.get(rows.index[-1]) == 1 and is_lone_text(rows.iloc[-1])
    sheet.check_cell_counts(rows.index[:-1] if is_closing_text else rows.index)
    notes = sheet.notes() + [f"Skipped line {line}: a total, a remark or a rule." for line in skipped]
    if input_names is not None:
        rows = rows[[name for name in rows if name in input_names]]
        if len(empty_lines := sheet.find_empty_rows(rows.index[-1])):
            rows = rows.reindex(rows.index.union(empty_lines), fill_value="")
    columns: list[tuple[str, pd.Series]] = []
    for name, cells in rows.items():
        is_text = name in text_columns or name in vector_lengths
        values = _text(cells) if is_text else _typed(cells, sheet, name in number_columns, notes)
        if name in vector_lengths or (name not in text_columns and holds_vectors(values)):
            columns += expand_vectors(values, sheet.path, vector_lengths.get(name), "line").items()
        else:
            columns.append((name, values))
    check_size(sheet.path, columns=len(columns))
    check_unique_names((name for name, _ in columns), sheet.path)
    table = pd.DataFrame(dict(columns), rows.index, copy=False)
    table.attrs["notes"] = notes
    if percent_columns := sheet.find_percent_columns(rows.index):
        table.attrs["percent_columns"] = percent_columns
    return table


def _text(cells: pd.Series) -> pd.Series:
    return cells.where(cells != "")


def _booleans(values: pd.Series) -> pd.Series:
    return values.astype(bool) if values.notna().all() else values.astype(object).where(values.notna(), None)


def _typed(cells: pd.Series, sheet: Sheet, must_be_numbers: bool, notes: list[str]) -> pd.Series:
    """Gives a column the type that nearly all of its cells have; a doubtful choice is added to `notes`."""
    if must_be_numbers:
        return _whole_if_possible(sheet.numbers(cells))
    written = cells[~is_missing(cells)]
    if written.empty:
        return _text(cells) if (cells != "").any() else sheet.numbers(cells)
    some = sample(written)
    if sheet.date_format or not are_plain_numbers(some):
        if some.str.lower().isin(_TRUTH).all() and written.str.lower().isin(_TRUTH).all():
            return _booleans((written.str.lower() == "true").reindex(cells.index))
        if nearly_all(looks_like_date(some, sheet.date_format)):
            return parse_dates(cells, sheet.path, sheet.date_format)
    is_number = looks_like_number(some)
    misfits = some[~is_number]
    if not is_number.any():
        return _text(cells)
    if len(codes := find_codes(written)):
        misfits = codes
    elif is_meant_as_numbers(some, is_number):
        return _whole_if_possible(sheet.numbers(cells, NON_NUMBER_REMEDY))
    if is_number.mean() >= 0.5:
        notes.append(f"Column {cells.name!r} is read as text, since it holds {misfits.iloc[0][:60]!r}.")
    return _text(cells)


def _whole_if_possible(numbers: pd.Series) -> pd.Series:
    values = numbers.to_numpy()
    is_whole = (values == np.round(values)).all() and np.abs(values).max() < 2**53
    return numbers.astype("int64") if is_whole else numbers
