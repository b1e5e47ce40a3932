"""Finds the table in a file: its header, its rows, and the titles and footers around them."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from cganuc_tf.data.cells import is_missing, sample
from cganuc_tf.data.date_cells import looks_like_date
from cganuc_tf.data.files import HEAD_ROWS, Grid, find_blank_lines, read_grid
from cganuc_tf.data.number_cells import looks_like_number, parse_numbers, shown_decimal
from cganuc_tf.errors import UserError


@dataclass(frozen=True)
class Sheet:
    """A table of text and where it came from.

    Attributes:
        path: The file.
        grid: All of the file's rows.
        cells: The rows below the header that are not empty, indexed by line, under distinct names.
        header_line: None if the file has no header; 0 if it stores the names apart from the rows.
        decimal: The decimal mark, if the user gave one.
        date_format: The date format, if the user gave one.
    """

    path: Path
    grid: Grid
    cells: pd.DataFrame
    header_line: int | None
    decimal: str | None
    date_format: str | None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise UserError(f"--decimal is {self.decimal!r}. Give --decimal . or --decimal ,")
        if self.cells.empty:
            raise UserError(f"{self.path} has no rows of data. Export it again.")

    def header(self, line: int) -> pd.Series:
        """Returns a line at the top of the file as written, under the columns' names."""
        names = distinct_names(self.grid.cells.loc[self.header_line])
        return self.grid.cells.loc[line].set_axis(names)[self.cells.columns]

    def find_empty_rows(self, last_line: int) -> pd.Index:
        """Returns the lines, from the header to `last_line`, that are rows whose cells are all empty."""
        lines = pd.RangeIndex((self.header_line or self.cells.index[0]) + 1, last_line).difference(self.cells.index)
        lines = lines[(self.grid.cells.loc[lines] == "").all(axis=1)]
        if len(lines) and self.grid.separator and self.grid.cells.shape[1] > 1:
            return lines.difference(find_blank_lines(self.path, self.grid.separator))
        return lines

    def find_percent_columns(self, lines: pd.Index) -> list[str]:
        """Returns the columns in which a workbook formats a number on one of `lines` as a percentage."""
        width = self.grid.cells.shape[1]
        names = distinct_names(self.grid.cells.loc[self.header_line] if self.header_line else [""] * width)
        return [names[index] for index, own in self.grid.percent_lines.items() if lines.isin(own).any()]

    def notes(self) -> list[str]:
        """Says where in the file the table was found."""
        notes = [f"Read the sheet {self.grid.sheet_title!r}."] if self.grid.sheet_title else []
        if self.header_line is None:
            notes.append("The file has no header: its columns are named column_1, column_2 and so on.")
        above = self.grid.cells.loc[: (self.header_line or self.cells.index[0]) - 1]
        if titles := int((above != "").any(axis=1).sum()):
            notes.append(f"Skipped {titles} line(s) above the table.")
        return notes

    def numbers(self, cells: pd.Series, remedy: str = "Correct it, or leave the cell empty.") -> pd.Series:
        """Reads some cells of one column as numbers; the other columns settle a doubtful decimal mark."""
        return parse_numbers(cells, self.path, decimal=self.decimal, usual_decimal=self._usual_decimal, remedy=remedy)

    def check_cell_counts(self, lines: pd.Index) -> None:
        """Refuses a header or one of `lines` with cells missing or to spare: they may have shifted."""
        width = self.cells.shape[1]
        for line, count in sorted(self.grid.ragged.items()):
            if count != width and (line == self.header_line or line in lines):
                raise UserError(
                    f"{self.path}, line {line}: {count} cell(s) where the other lines have {width}. "
                    f"Complete or remove the line, and quote values that hold {self.grid.separator!r}."
                )

    def _usual_decimal(self, mark: str) -> str | None:
        if self.grid.decimal in (mark, ","):
            return self.grid.decimal
        if len(self._shown_decimals) == 1:
            return next(iter(self._shown_decimals))
        # Semicolons are the separator of places that write 1.234 for a thousand.
        return "." if mark == "." and self.grid.separator != ";" else None

    @cached_property
    def _shown_decimals(self) -> set[str]:
        columns = (sample(column) for _, column in self.cells.items())
        numeric = (column for column in columns if (looks_like_number(column) | is_missing(column)).mean() > 0.9)
        return {mark for column in numeric if (mark := shown_decimal(column))}


def read_sheet(
    path: Path,
    decimal: str | None,
    date_format: str | None,
    is_known_name: Callable[[str], bool],
    formats_percentages: bool = False,
) -> Sheet:
    """Reads a CSV file or workbook. Among lines that could be the header, one with a known name wins."""
    grid = read_grid(path, decimal, formats_percentages)
    filled = grid.cells != ""
    is_filled = filled.any(axis=1)
    if not is_filled.any():
        raise UserError(f"{path} is empty. Export it again.")
    # A mask copies all the text unless it keeps every row, so the empty end is sliced off first.
    end = is_filled[::-1].idxmax()
    rows = grid.cells.loc[:end][is_filled.loc[:end]]
    header_line, first_line = _find_header(rows.head(HEAD_ROWS), grid, date_format, is_known_name)
    used = filled.loc[header_line or first_line :].any()
    header = rows.loc[header_line] if header_line else [""] * len(used)
    cells = rows.loc[first_line:].set_axis(distinct_names(header), axis=1).loc[:, used.to_numpy()]
    if header_line and len(repeats := _repeats(cells, header[used])):  # Files that were joined end to end repeat it.
        cells = cells.drop(repeats)
    return Sheet(path, grid, cells, header_line, decimal, date_format)


def parquet_sheet(path: Path, stored: pd.DataFrame, decimal: str | None, date_format: str | None) -> Sheet:
    """Presents stored columns as text, with rows numbered from 1, for the parsers of cells."""
    lines = pd.RangeIndex(1, len(stored) + 1)
    columns = {}
    for name, values in stored.items():
        text = values.map(str, na_action="ignore") if values.dtype == object else values
        text = text.astype("str").fillna("").str.strip().set_axis(lines)
        columns[name] = text.str.replace(".", decimal or ".") if values.dtype.kind == "f" else text
    cells = pd.DataFrame(columns)
    return Sheet(path, Grid(cells, decimal=decimal or "."), cells, 0, decimal, date_format)


def distinct_names(header: Iterable[object]) -> list[str]:
    """Names an unnamed third column `column_3`, and a second `x` `x_2`."""
    names: dict[str, None] = {}
    copies: Counter[str] = Counter()
    for position, cell in enumerate(header, 1):
        name = base = str(cell).strip() or f"column_{position}"
        while name in names:
            copies[base] += 1
            name = f"{base}_{copies[base] + 1}"
        names[name] = None
    return list(names)


def _repeats(cells: pd.DataFrame, header: pd.Series) -> pd.Index:
    if len(header) < 2 or looks_like_number(header).any():
        return cells.index[:0]
    for position, name in enumerate(header):
        cells = cells[cells.iloc[:, position] == name]
        if cells.empty:
            break
    return cells.index


def _find_header(
    head: pd.DataFrame, grid: Grid, date_format: str | None, is_known_name: Callable[[str], bool]
) -> tuple[int | None, int]:
    """Returns the header's line, if there is a header, and the line from which data follows."""
    text = head.to_numpy(object)  # [lines, columns], like the masks below
    flat = pd.Series(text.ravel(), dtype="str")
    is_value = (looks_like_number(flat) | looks_like_date(flat, date_format)).to_numpy().reshape(text.shape)
    is_word = ~is_value & ~is_missing(flat).to_numpy().reshape(text.shape)
    filled = (text != "")[:, (text != "").any(axis=0)]
    lower_half = slice(len(text) // 2, None)
    holds_values = is_value[lower_half].sum(axis=0) > is_word[lower_half].sum(axis=0)
    # pandas leaves the name of its index empty, which in two columns is half of the header.
    is_wide = (filled.mean(axis=1) > 0.5) | (filled[:, 1:].all(axis=1) & (filled.shape[1] > 1))
    is_data = is_wide & is_value[:, holds_values].any(axis=1) & ~is_word[:, holds_values].any(axis=1)
    first_data = int(is_data.argmax() if is_data.any() else is_wide.argmax() + 1)
    lines = head.index.tolist()

    def merit(row: int) -> tuple[bool, bool, int, int]:
        empty_lines_above = lines[row] - row
        known = any(map(is_known_name, text[row]))
        return known, lines[row] not in grid.ragged, len(set(text[row, is_word[row]])), empty_lines_above

    candidates = np.flatnonzero(is_wide[:first_data]).tolist()
    if candidates or not is_data.any():
        header = max(candidates, key=merit, default=0)
    elif any(map(is_known_name, text[first_data])) or _counts_up(text[first_data], is_value[first_data]):
        header = first_data
    elif is_value[0].any() and not is_word[0, holds_values].any():
        return None, lines[0]
    elif filled[first_data - 1].sum() > 1 or (text.shape[1] == 2 and grid.separator == ","):
        # Most names are empty; or this is one column with decimal commas, which must not pass for two.
        header = first_data - 1
    else:
        return None, lines[first_data]
    return lines[header], lines[header] + 1


def _counts_up(row: np.ndarray, is_value: np.ndarray) -> bool:
    """Tells whether a row's values are column names such as 0, 1, 2 or 2019, 2020."""
    values = row[is_value].tolist()
    runs = ([str(start + step) for step in range(len(values))] for start in (0, *range(1900, 2100)))
    return (len(values) > 1 or row[0] == "") and values in runs
