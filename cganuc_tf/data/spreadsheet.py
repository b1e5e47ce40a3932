"""Writes CSV files that are safe to open in a spreadsheet."""

import os
import re
from collections.abc import Iterable
from typing import IO

import pandas as pd

# A spreadsheet runs a cell that starts like this as a formula, unless it is a plain number.
_FORMULA_START = re.compile(r"\s*[-+=@\uff0d\uff0b\uff1d\uff20]|[\t\r\n]")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
# Where semicolons or tabs separate cells, a spreadsheet starts a new cell inside the text.
_INNER_FORMULA_START = re.compile(r"(?<=[;\t])(?=[ \"]*[-+=@])")


def write_csv(frame: pd.DataFrame, path_or_stream: str | os.PathLike[str] | IO[str]) -> None:
    """Writes a table as UTF-8, without its index. Text that would run as a formula gets a leading `'`."""
    _write(frame, path_or_stream, is_first=True)


def write_csv_batches(frames: Iterable[pd.DataFrame], stream: IO[str], separator: str = ",") -> int:
    """Writes the batches of one table as `write_csv` does, and returns the row count."""
    row_count = 0
    for index, frame in enumerate(frames):
        _write(frame, stream, is_first=not index, separator=separator)
        row_count += len(frame)
    return row_count


def _write(
    frame: pd.DataFrame, path_or_stream: str | os.PathLike[str] | IO[str], is_first: bool, separator: str = ","
) -> None:
    safe = frame.copy(deep=False)
    for position, (_, values) in enumerate(frame.items()):
        if values.dtype.kind not in "biufcmM":
            safe.isetitem(position, pd.Series(map(_as_text, values), values.index, dtype=object))
    # With both characters in the line end, the csv module quotes a cell that holds either.
    has_return = any("\r" in str(name) for name in frame) or any(
        values.astype("str").str.contains("\r").any() for _, values in safe.select_dtypes(object).items()
    )
    safe.to_csv(
        path_or_stream,
        index=False,
        sep=separator,
        header=is_first and [_as_text(str(name)) for name in frame],
        lineterminator="\r\n" if has_return else "\n",
    )


def _as_text(value: object) -> object:
    if not isinstance(value, str) or _NUMBER.fullmatch(value):
        return value
    text = _INNER_FORMULA_START.sub("'", value)
    return f"'{text}" if _FORMULA_START.match(text) else text
