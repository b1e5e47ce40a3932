"""The Parquet files of one table, and their rows as stored, a batch at a time."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from cganuc_tf.data.cells import listing
from cganuc_tf.data.files import check_size, is_parquet, opening
from cganuc_tf.data.sheets import distinct_names
from cganuc_tf.errors import UserError

BATCH_ROWS = 65_536
_BATCH_CELLS = 2_000_000
_FEWEST_BATCH_ROWS = 8192  # Each column of each batch has a fixed cost.
_BUFFER_BYTES = 64 * 1024  # for each column. Without a buffer, Arrow reads a whole row group at once.
_PREVIEW_ROW_COUNT = 1024
_PREVIEW_CELL_COUNT = 20
# These formats keep deleted and superseded rows in their Parquet files, and the current state in these paths.
_TABLE_FORMAT_MARKERS = {
    "_delta_log": "Delta Lake",
    "metadata/*.metadata.json*": "Iceberg",
    ".hoodie": "Hudi",
    ".hoodie_partition_metadata": "Hudi",
    "snapshot/snapshot-*": "Paimon",
}
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# A gap would otherwise turn long identifiers into floats, and round them in some batches only.
_EXACT_TYPES = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


@dataclass(frozen=True)
class ParquetFile:
    """One file of a table. `partition` holds the columns that folders such as `year=2024` give it.

    `sequence_columns` are those of lists or text, either of which may hold vectors.
    """

    path: Path
    rows: int
    columns: list[str]
    partition: dict[str, object]
    sequence_columns: list[str]

    def read_first_values(self, names: list[str]) -> dict[str, pd.Series]:
        """Returns the first few non-null values of each of these `sequence_columns` that has any."""
        values: dict[str, pd.Series] = {}
        with opening(self.path, "Parquet"), _open(self.path) as file:
            for batch in file.iter_batches(_PREVIEW_ROW_COUNT, columns=names, use_threads=False):
                for name in names:
                    if name not in values and len(present := batch[name].drop_null()):
                        values[name] = pd.Series(present[:_PREVIEW_CELL_COUNT].to_pylist(), dtype=object)
                if len(values) == len(names):
                    break
        return values

    def batches(self, column_count: int = 0) -> Iterator[pd.DataFrame]:
        """Yields the rows, numbered from 1. `column_count` is the width once vectors are expanded."""
        width = max(column_count, len(self.columns))
        size, start = min(BATCH_ROWS, max(_FEWEST_BATCH_ROWS, _BATCH_CELLS // width)), 0
        with opening(self.path, "Parquet"), _open(self.path) as file:
            for batch in file.iter_batches(size, use_threads=False):
                yield _as_frame(batch, start, self.partition)
                start += len(batch)


def holds_parquet(path: Path) -> bool:
    """Tells whether a table at this path is read as Parquet, which every folder is."""
    return path.is_dir() or is_parquet(path)


def find_parquet_files(path: Path) -> list[ParquetFile]:
    """The file, or those under a folder in the order of their paths. All have rows, and the same columns."""
    partitions: list[dict[str, object]] = [{}]
    paths = [path]
    _check_enclosing_table_format(path)
    if path.is_dir():
        if not (inside := _files_inside(path)):
            raise UserError(f"{path} is a folder without Parquet files. Give the path of a CSV, xlsx or Parquet file.")
        paths, partitions = [path / each for each in inside], _partitions(inside)
    files = [file for file in map(_described, paths, partitions, strict=True) if file.rows and file.columns]
    if not files:
        raise UserError(f"{path} has no rows of data. Export it again.")
    for file in files:
        if differing := set(file.columns) ^ set(files[0].columns):
            raise UserError(
                f"{files[0].path} and {file.path} differ in their columns: {listing(sorted(differing))}. "
                "A folder must hold the parts of one table."
            )
    return files


def read_parquet(path: Path) -> pd.DataFrame:
    """All the rows at once, for a table within the limits of memory."""
    files = find_parquet_files(path)
    check_size(path, rows=sum(file.rows for file in files), columns=len(files[0].columns))
    return pd.concat((batch for file in files for batch in file.batches()), ignore_index=True)


def _files_inside(folder: Path) -> list[Path]:
    found, seen = [], set()
    for parent, folders, files in os.walk(folder, onerror=_refuse_folder, followlinks=True):
        real = Path(parent).resolve()
        _check_table_format(Path(parent))
        # Writers keep their logs and unfinished files under such names; and a link may lead back.
        for names in (folders, files):
            names[:] = [] if real in seen else sorted(name for name in names if not name.startswith((".", "_")))
        seen.add(real)
        found += [Path(parent, name).relative_to(folder) for name in files if is_parquet(Path(name))]
    return sorted(found)


def _check_enclosing_table_format(path: Path) -> None:
    """Refuses a data file or a partition of a table format, as `_check_table_format` refuses the whole table."""
    for directory in path.resolve().parents:
        _check_table_format(directory)
        if "=" not in directory.name and directory.name != "data":
            break


def _check_table_format(directory: Path) -> None:
    for pattern, table_format in _TABLE_FORMAT_MARKERS.items():
        if any(directory.glob(pattern)):
            raise UserError(
                f"{directory} is a table in the {table_format} format, whose Parquet files include deleted rows. "
                f"Export its current snapshot to plain Parquet with a {table_format} reader."
            )


def _refuse_folder(error: OSError) -> None:
    raise UserError(f"Cannot read {error.filename}: {error.strerror}.")


def _open(path: Path) -> pa.parquet.ParquetFile:
    return pa.parquet.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False)


def _described(path: Path, partition: dict[str, object]) -> ParquetFile:
    with opening(path, "Parquet"), _open(path) as file:
        check_size(path, columns=len(file.schema_arrow))
        columns = list(_as_frame(file.schema_arrow.empty_table(), 0, partition))
        name_counts = Counter(file.schema_arrow.names)
        sequence_columns = [
            field.name
            for field in file.schema_arrow
            if _is_sequence_type(field.type) and name_counts[field.name] == 1 and field.name in columns
        ]
        return ParquetFile(path, file.metadata.num_rows, columns, partition, sequence_columns)


def _is_sequence_type(data_type: pa.DataType) -> bool:
    is_text = data_type in (pa.string(), pa.large_string(), pa.string_view())
    return is_text or pa.types.is_nested(data_type) or isinstance(data_type, pa.FixedShapeTensorType)


def _partitions(paths: list[Path]) -> list[dict[str, object]]:
    named = [dict(unquote(part).split("=", 1) for part in path.parent.parts if "=" in part) for path in paths]
    table = pd.DataFrame(named, dtype="str").replace(_NO_PARTITION, None)
    for name, values in table.items():
        if values.dropna().str.fullmatch(r"-?\d{1,15}(\.\d+)?").all():
            table[name] = pd.to_numeric(values, dtype_backend="numpy_nullable")
    return [{name: table[name][position] for name in own} for position, own in enumerate(named)]


def _as_frame(stored: pa.RecordBatch | pa.Table, start: int, partition: dict[str, object]) -> pd.DataFrame:
    """Rows that begin at position `start` of their file. A named or dated pandas index becomes a column."""
    frame = stored.to_pandas(date_as_object=False, types_mapper=_EXACT_TYPES.get, use_threads=False)
    for index in (stored.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict):  # An evenly spaced index is stored as its rule, which Arrow drops for a batch.
            positions = np.arange(start, start + len(frame))
            frame.index = pd.Index(index["start"] + index["step"] * positions, name=index["name"])
    if frame.columns.nlevels > 1:
        frame.columns = ["_".join(map(str, levels)) for levels in frame.columns]
    frame = frame.reset_index(drop=not (any(frame.index.names) or frame.index.dtype.kind == "M"))
    frame.columns, frame.index = distinct_names(frame.columns), frame.index + start + 1
    for name, value in partition.items():
        if name not in frame:
            frame[name] = value
    return frame
