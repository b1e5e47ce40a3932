"""Writes predictions in the format that the file's suffix names, and replaces only earlier predictions."""

import bz2
import csv
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from cganuc_tf.data.files import is_parquet
from cganuc_tf.data.spreadsheet import write_csv_batches
from cganuc_tf.errors import UserError, translate_resource_errors
from cganuc_tf.folders import replace_file

_OPENERS: dict[str, Callable[..., IO[Any]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t"}
_MAX_HEADER_LENGTH = 1024**2
_SUMMARY = r"mean|stddev|q\d\d|uncertainty"
# For each kind of model: the columns that its output always has, and a pattern for the others.
_OUTPUT_LAYOUTS = (
    ({"row", "unfamiliar"}, rf"(.+_)?({_SUMMARY}|lower|upper)"),
    ({"label", "uncertainty", "unfamiliar"}, r"row|file|probability(_.*)?|relative_entropy|model_share|label_set"),
    (
        {"days_ahead", "from_close", "last_training_date"},
        rf"symbol|(from_)?date|(price_)?({_SUMMARY})|(var|es)_\d+",
    ),
)


def check_output_path(path: Path) -> None:
    """Raises a UserError unless predictions can be written to `path` without losing a user's file."""
    if path.is_dir():
        raise UserError(f"--output {path} is a directory. Give the path of a file.")
    if _is_stream(path):
        return
    if not is_parquet(path) and _get_text_suffix(path) not in _SEPARATORS:
        raise UserError(
            f"--output {path} has an unsupported suffix. Use .csv, .tsv or .parquet; "
            f"text is compressed by a further {', '.join(_OPENERS)}."
        )
    if not (directory := path.resolve().parent).is_dir():
        raise UserError(f"Cannot write {path}: the directory {directory} does not exist. Create it first.")
    if not all(os.access(each, os.W_OK) for each in (directory, path) if each.exists()):
        raise UserError(f"Cannot write {path}: access is denied. Change the permissions, or choose another --output.")
    if path.exists() and path.stat().st_size and not _is_prediction_header(_read_header(path)):
        raise UserError(
            f"--output {path} exists and is not an earlier output of predict, so it will not be replaced. "
            "Choose another name, or delete the file."
        )


def write_predictions(frames: Iterable[pd.DataFrame], path: Path) -> int:
    """Writes the batches of one table, and returns the row count. A regular file appears whole or not at all."""
    write = _write_parquet if is_parquet(path) else _write_text
    with translate_resource_errors(f"{path} was not written."):
        if _is_stream(path):
            return write(frames, path)
        with replace_file(path) as temporary_path:
            row_count = write(frames, temporary_path)
            check_output_path(path)  # A file may have appeared during prediction.
    return row_count


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file()


def _get_text_suffix(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in _OPENERS else path).suffix.lower()


def _open_text(path: Path, mode: str) -> IO[str]:
    return _OPENERS.get(path.suffix.lower(), open)(path, mode, encoding="utf-8", newline="")


def _write_text(frames: Iterable[pd.DataFrame], path: Path) -> int:
    with _open_text(path, "wt") as stream:
        return write_csv_batches(frames, stream, _SEPARATORS.get(_get_text_suffix(path), ","))


def _write_parquet(frames: Iterable[pd.DataFrame], path: Path) -> int:
    row_count, writer = 0, None
    with ExitStack() as stack:
        stream = stack.enter_context(path.open("wb"))
        for frame in frames:
            table = pa.Table.from_pandas(frame, writer and writer.schema, preserve_index=False, nthreads=1)
            writer = writer or stack.enter_context(pa.parquet.ParquetWriter(stream, table.schema))
            writer.write_table(table)
            row_count += len(frame)
    return row_count


def _read_header(path: Path) -> list[str]:
    """Returns the column names, or none if the file is not in the format that its suffix names."""
    try:
        if is_parquet(path):
            return pa.parquet.read_schema(path).names
        with _open_text(path, "rt") as stream:
            lines = stream.read(_MAX_HEADER_LENGTH).splitlines(keepends=True)
        return next(csv.reader(lines, delimiter=_SEPARATORS[_get_text_suffix(path)]), [])
    except OSError, ValueError, EOFError, csv.Error, lzma.LZMAError, zlib.error:
        return []


def _is_prediction_header(names: list[str]) -> bool:
    """A column that a user added makes the file theirs."""
    return any(
        required < set(names) and all(re.fullmatch(pattern, name, re.DOTALL) for name in set(names) - required)
        for required, pattern in _OUTPUT_LAYOUTS
    )
