"""Opens CSV, xlsx and Parquet files, within the limits, without interpreting their cells."""

import csv
import gzip
import io
import re
import unicodedata
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from cganuc_tf import limits
from cganuc_tf.data.number_cells import shown_decimal
from cganuc_tf.errors import UserError, translate_resource_errors

HEAD_ROWS = 200  # the separator and the header are settled on these
_SEPARATORS = "\t;|,"  # commas come last, since they also appear inside numbers
_COVER_ROWS = 5  # A sheet with no more rows than this may be a cover page.
_HEAD_BYTES = 1024**2
_BLOCK_BYTES = 16 * 1024**2


@dataclass(frozen=True)
class Grid:
    """Every row of a file as trimmed text.

    Attributes:
        cells: The text, indexed by line number from 1; an empty cell is "".
        separator: The CSV separator; None for formats that store numbers as numbers.
        ragged: The number of cells on each line that has more or fewer than the rest.
        decimal: The mark with which stored numbers were written out; None for CSV.
        sheet_title: Which of a workbook's several sheets this is.
        percent_lines: By column index, the lines whose stored fractions were written as percentages.
    """

    cells: pd.DataFrame
    separator: str | None = None
    ragged: dict[int, int] = field(default_factory=dict)
    decimal: str | None = None
    sheet_title: str | None = None
    percent_lines: dict[int, list[int]] = field(default_factory=dict)


def is_parquet(path: Path) -> bool:
    """Tells whether the file's name marks it as Parquet."""
    return path.suffix.lower() in (".parquet", ".pq")


def read_grid(path: Path, decimal: str | None, formats_percentages: bool = False) -> Grid:
    """Reads a CSV file or a workbook; stored numbers are written with the mark `decimal`.

    With `formats_percentages`, a workbook's 0.2 in a percentage format is `20%`, as in the sheet's CSV export.
    """
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".json", ".zip"):
        raise UserError(f"{path}: {suffix} files are not read. Save the data as CSV, xlsx or Parquet.")
    if suffix in (".xlsx", ".xlsm"):
        with opening(path, "xlsx"):
            return _read_workbook(path, decimal, formats_percentages)
    with opening(path, "CSV"):
        return _read_csv(path)


@contextmanager
def opening(path: Path, kind: str) -> Iterator[None]:
    try:
        with translate_resource_errors(f"Cannot read {path}."):
            if not path.is_file():
                problem = "is a folder, not a file" if path.is_dir() else "does not exist"
                raise UserError(f"{path} {problem}. Give the path of a CSV, xlsx or Parquet file.")
            yield
    except UserError:
        raise
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: the text is not UTF-8. Save the file as CSV UTF-8.") from None
    except Exception as error:  # The libraries raise a dozen unrelated types for a damaged file.
        raise UserError(f"{path} cannot be read as {kind} ({error}). Export it again.") from error


def check_size(path: Path, *, rows: int = 0, columns: int = 0, size: int = 0) -> None:
    for count, limit, unit in (
        (rows, limits.MAX_ROWS, "rows"),
        (columns, limits.MAX_COLUMNS, "columns"),
        (size, limits.MAX_FILE_BYTES, "bytes"),
    ):
        if count > limit:
            raise UserError(f"{path} has more than the limit of {limit:,} {unit}. Use a part of it.")


def _read_workbook(path: Path, decimal: str | None, formats_percentages: bool) -> Grid:
    """Reads the first visible sheet that holds a table, or else the longest."""
    import openpyxl  # slow to import, and seldom needed

    with zipfile.ZipFile(path) as archive:
        check_size(path, size=sum(member.file_size for member in archive.infolist()))
    sheets: dict[str, list[tuple[object, ...]]] = {}
    with path.open("rb") as file:
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
        for sheet in (each for each in workbook.worksheets if each.sheet_state == "visible"):
            sheet.reset_dimensions()  # Some programs record a wrong size.
            title = sheet.title
            sheets[title] = _filled_rows(path, map(_read_row, sheet.rows) if formats_percentages else sheet.values)
            if sum(len(row) - row.count(None) > 1 for row in sheets[title]) > _COVER_ROWS:
                break
        else:
            title = max(sheets, key=lambda name: len(sheets[name]))
    rows = sheets[title]
    width = max(map(len, rows), default=0)
    typed = [value.strip() for row in rows[:HEAD_ROWS] for value in row if isinstance(value, str)]
    decimal = decimal or shown_decimal(pd.Series(typed, dtype="str")) or "."
    text = [[_as_text(value, decimal) for value in row] + [""] * (width - len(row)) for row in rows]
    cells = pd.DataFrame(text, index=range(1, len(rows) + 1), dtype="str")
    percent_lines = defaultdict(list)
    for line, row in enumerate(rows, 1):
        if Decimal in map(type, row):
            for index in (index for index, value in enumerate(row) if isinstance(value, Decimal)):
                percent_lines[index].append(line)
    sheet_title = title if len(workbook.worksheets) > 1 else None
    return Grid(cells, decimal=decimal, sheet_title=sheet_title, percent_lines=percent_lines)


def _read_row(cells: Iterable[Any]) -> tuple[object, ...]:
    """Returns the cells' values. A percentage becomes a Decimal of points, a type that openpyxl never returns."""
    return tuple(
        Decimal(str(value)).scaleb(2)
        if type(value := cell.value) in (int, float) and cell.has_style and _is_percent_format(cell.number_format)
        else value
        for cell in cells
    )


@cache
def _is_percent_format(number_format: str) -> bool:
    # A quoted, escaped or bracketed sign is a literal, which does not scale the value.
    return "%" in re.sub(r'"[^"]*"|[\\_*].|\[[^]]*\]', "", number_format)


def _filled_rows(path: Path, rows: Iterable[tuple[object, ...]]) -> list[tuple[object, ...]]:
    """The rows up to their last values. A sheet also lists empty cells that were ever formatted, however far out."""
    filled: list[tuple[object, ...]] = []
    for row in rows:
        end = len(row)
        while end and row[end - 1] is None:
            end -= 1
        check_size(path, rows=len(filled), columns=end)
        filled.append(row[:end])
    while filled and not filled[-1]:
        filled.pop()
    return filled


def _as_text(value: object, decimal: str) -> str:
    if isinstance(value, float):
        return str(value).replace(".", decimal)
    if type(value) is Decimal:
        return f"{value:f}%".replace(".", decimal)
    return "" if value is None else unicodedata.normalize("NFC", str(value)).strip()


def _read_csv(path: Path) -> Grid:
    check_size(path, size=path.stat().st_size)
    # A first pass holds one block at a time, so that a refusal needs no memory.
    with _open_binary(path) as file:
        head = file.read(_HEAD_BYTES).decode("utf-8-sig", errors="ignore")
        separator, width = _find_separator(head)
        check_size(path, columns=width)
        file.seek(0)
        lines, line_end = 0, b"\n" if "\n" in head else b"\r"
        while block := file.read(_BLOCK_BYTES):
            if (offset := block.find(b"\0")) >= 0:
                raise UserError(
                    f"{path}, line {lines + block.count(line_end, 0, offset) + 1}: the text holds a NUL byte, so "
                    "the file is damaged or is not UTF-8. Export it again as CSV UTF-8."
                )
            lines += block.count(line_end)
            check_size(path, rows=lines - 1, size=file.tell())
        file.seek(0)
        return _split_text(path, file, separator, width, f'{separator} "' in head)


def _open_binary(path: Path) -> io.BufferedIOBase:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def find_blank_lines(path: Path, separator: str) -> list[int]:
    """Returns the lines of a CSV file that have not even a separator. Arrow reads them as rows of empty cells."""
    with opening(path, "CSV"), _open_binary(path) as file:
        records = _records(file.read().decode("utf-8-sig"), separator)
        return [line for line, cells in enumerate(records, 1) if len(cells) < 2 and not "".join(cells).strip()]


def _records(text: str, separator: str) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _find_separator(head: str) -> tuple[str, int]:
    """Returns the separator that cuts the most lines into equally many cells, and that number."""
    best_separator, best_width, most_lines = ",", 1, 0
    for separator in _SEPARATORS:
        widths: Counter[int] = Counter()
        try:
            widths.update(len(row) for row in islice(_records(head, separator), HEAD_ROWS) if any(row))
        except csv.Error:  # Under a wrong separator, a whole line can be one overlong cell.
            continue
        width = max(widths, key=lambda cells: cells * widths[cells], default=1)
        if width > 1 and widths[width] > most_lines:
            best_separator, best_width, most_lines = separator, width, widths[width]
    return best_separator, best_width


def _normalised(file: io.BufferedIOBase, ending: str) -> bytes:
    text = unicodedata.normalize("NFC", file.read().decode("utf-8-sig"))
    text += ending
    return text.encode()


def _split_text(path: Path, file: io.BufferedIOBase, separator: str, width: int, has_spaced_quotes: bool) -> Grid:
    odd_lines: dict[int, str] = {}

    def set_aside(row: pa.csv.InvalidRow) -> str:
        odd_lines[row.number] = row.text
        return "skip"

    names = [str(position) for position in range(width)]
    # An empty row goes last: if it does not come back, an open quote has swallowed the rest of the file.
    cells = pa.csv.read_csv(
        pa.BufferReader(_normalised(file, f"\n{separator * (width - 1)}\n")),
        pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
        pa.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    ).to_pandas()
    last_line = len(cells) + len(odd_lines)
    if last_line in odd_lines or any(cells.iloc[-1]):
        raise UserError(f'{path}, line {last_line}: a quote (") is never closed. Close or remove it.')
    cells.index = pd.RangeIndex(1, last_line + 1).difference(pd.Index(list(odd_lines), dtype=int))
    if has_spaced_quotes:  # Arrow leaves in the quotes that follow a space.
        cells = cells.apply(lambda column: column.str.replace(r'^ +"(.*)" *$', r"\1", regex=True))

    odd_rows = {line: next(_records(odd, separator), []) for line, odd in odd_lines.items()}
    if odd_rows:
        padded = [(row + [""] * width)[:width] for row in odd_rows.values()]
        cells = pd.concat([cells, pd.DataFrame(padded, list(odd_rows), names, dtype="str")]).sort_index()
    ragged = {line: len(row) for line, row in odd_rows.items() if len(row) < width or "".join(row[width:]).strip()}
    for name in names:  # one at a time, so that the text is never held twice
        cells[name] = cells[name].str.strip()
    return Grid(cells, separator, ragged)
