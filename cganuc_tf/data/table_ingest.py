"""From a user's table to a stored `TableDataset`: whole if it fits in memory, else a sample and streamed rows."""

import math
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from cganuc_tf.data.cells import listing
from cganuc_tf.data.options import TableOptions
from cganuc_tf.data.parquet_files import holds_parquet
from cganuc_tf.data.parquet_table import ParquetTable
from cganuc_tf.data.rare_rows import RareRows
from cganuc_tf.data.row_blocks import write_blocks
from cganuc_tf.data.splits import check_times
from cganuc_tf.data.streamed_split import StreamedSplit
from cganuc_tf.data.table_audit import describe_table
from cganuc_tf.data.table_dataset import STREAMED_FOLDER, Streamed, TableDataset, check_names, prepare_table
from cganuc_tf.data.table_sample import TableSample, rows_in_memory, sample_table, with_target
from cganuc_tf.data.tables import read_table
from cganuc_tf.errors import UserError

MOST_BLOCK_ROWS = 250_000
_BLOCK_NUMBERS = 25_000_000  # float32, once encoded
_MOST_NUMBERS_FOR_A_VALUE = {"O": 24, "M": 10}  # one-hot text, and a date's parts; else the value and its gap flag


def ingest(
    path: Path, name: str, options: TableOptions, seed: int, folder: Path, has_test_split: bool = True
) -> TableDataset:
    """Reads, splits and writes the table at `path`, which reports call `name`."""
    table = _open(path, options)
    sample = _sample(table, path, options, seed)
    with naming(path):
        dataset = prepare_table(sample, name, options, seed, has_test_split)
        if dataset.leaks:
            raise UserError(_describe_leaks(dataset))
    if isinstance(table, ParquetTable) and not sample.is_whole:
        dataset = _stream(table, sample, dataset, options, seed, folder / STREAMED_FOLDER)
    dataset.write(folder)
    return dataset


def inspect_table(path: Path, options: TableOptions) -> dict[str, Any]:
    """Describes the columns; and given a target, the task and the columns to predict from."""
    table = _open(path, options)
    if isinstance(table, ParquetTable):
        understood = _describe_large(table)
    else:
        understood = describe_table(table) | {"notes": table.attrs["notes"]}
    if options.target:
        sample = _sample(table, path, options, seed=0)
        with naming(path):
            dataset = prepare_table(sample, path.name, options, seed=0)
        notes = list(dict.fromkeys([*understood["notes"], *dataset.notes]))
        notes += [_describe_leaks(dataset)] if dataset.leaks else []
        understood |= {
            "task": dataset.task,
            "features": dataset.feature_names,
            "split": dataset.split_statement,
            "notes": notes,
        }
    return understood


def _describe_leaks(dataset: TableDataset) -> str:
    return (
        f"The target can be read off {listing(dataset.leaks)}. Leave out what is not known before the target is, with "
        f"--ignore_columns. If it is all known then, add --keep_columns {shlex.quote(','.join(dataset.leaks))}."
    )


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts the file's name before a message that lacks it."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def _open(path: Path, options: TableOptions) -> pd.DataFrame | ParquetTable:
    """The whole table, unless it is Parquet and too large for that."""
    reading: dict[str, Any] = {name: getattr(options, name) for name in ("decimal", "date_format")}
    # An ignored column is not parsed, so its cells cannot be refused and a column of vectors keeps its name.
    unused_columns = set(options.ignore_columns) - {*options.target, options.time_column, options.group_column}
    reading["text_columns"] = [*options.text_columns, *sorted(unused_columns)]
    if holds_parquet(path):
        table = ParquetTable(path, **reading)
        if table.rows > rows_in_memory(len(table.columns)):
            return table
    return read_table(path, **reading)


def _sample(table: pd.DataFrame | ParquetTable, path: Path, options: TableOptions, seed: int) -> TableSample:
    with naming(path):
        check_names(list(table.columns), options)
    targets = list(dict.fromkeys(options.target))
    if isinstance(table, ParquetTable):
        return sample_table(table.batches(), rows_in_memory(len(table.columns)), targets, seed)
    return replace(sample_table([table], len(table), targets, seed), notes=table.attrs["notes"])


def _stream(
    table: ParquetTable, sample: TableSample, dataset: TableDataset, options: TableOptions, seed: int, folder: Path
) -> TableDataset:
    """Shuffles the rows that may train into `folder`, and adds those that show something new to the sample."""
    training, learned = dataset.parts["training"], [*dataset.feature_names, *dataset.target_names]
    with naming(table.path):
        split = StreamedSplit(dataset, sample.frame, seed)
    known = sample.frame.loc[training.index, training.columns]
    rare = RareRows(known, dataset.feature_names, dataset.target_names, dataset.task == "classification")
    streamed_rows = 0

    def streamed() -> Iterator[pd.DataFrame]:
        nonlocal streamed_rows
        for batch in table.batches():
            rows = batch.loc[with_target(batch, dataset.target_names), training.columns]
            with naming(table.path):
                if options.time_column in rows:
                    check_times(rows[options.time_column])
                is_training, is_streamed = split.sort(rows)
            rare.watch(rows[is_training])
            streamed_rows += int(is_streamed.sum())
            yield rows.loc[is_streamed, learned]

    write_blocks(streamed(), math.ceil(sample.labelled / _block_rows(dataset)), folder, seed)
    dataset = replace(dataset, streamed=Streamed(streamed_rows, split.calibration_rows.tolist()))
    with naming(table.path):
        dataset = dataset.with_training_rows(rare.rows())
    return replace(dataset, notes=[*dataset.notes, _streaming_note(dataset, sample)])


def _block_rows(dataset: TableDataset) -> int:
    width = sum(_MOST_NUMBERS_FOR_A_VALUE.get(dtype.kind, 2) for dtype in dataset.features("training").dtypes)
    width += len(dataset.labels() if dataset.task == "classification" else dataset.target_names)
    return min(MOST_BLOCK_ROWS, _BLOCK_NUMBERS // width)


def _streaming_note(dataset: TableDataset, sample: TableSample) -> str:
    assert dataset.streamed
    streamed, calibration = dataset.streamed.rows, len(dataset.streamed.calibration_rows)
    held_out = sum(len(rows) for part, rows in dataset.parts.items() if part != "training")
    note = (
        f"The table is streamed. Of its {sample.labelled:,} rows with a target, the feature network draws its batches "
        f"from {streamed + calibration:,}, and {calibration:,} of those calibrate it and train the GAN. The baselines "
        f"learn from a sample of only {len(dataset.parts['training']):,}."
    )
    if unused := sample.labelled - streamed - calibration - held_out:
        bond = (
            "share a group with"
            if dataset.group_column
            else "are near in time to"
            if dataset.split == "time"
            else "copy"
        )
        note += f" {unused:,} other row(s) train no network, since they {bond} rows that test or calibrate it."
    return note


def _describe_large(table: ParquetTable) -> dict[str, Any]:
    gaps, ends = pd.Series(0, table.columns), pd.DataFrame()

    def counted() -> Iterator[pd.DataFrame]:
        nonlocal gaps, ends
        for batch in table.batches():
            ordered = pd.concat([ends, batch.select_dtypes(["number", "datetime"])])
            gaps, ends = gaps + batch.isna().sum(), pd.DataFrame({n: [v.min(), v.max()] for n, v in ordered.items()})
            yield batch

    sample = sample_table(counted(), rows_in_memory(len(table.columns)), [], seed=0).frame
    columns, exact = describe_table(sample)["columns"], describe_table(ends)["columns"]
    for name, column in columns.items():
        column |= {end: value for end, value in exact.get(name, {}).items() if end in ("min", "max")}
        column["missing"] = int(gaps[name])
    note = (
        "The table is streamed. Its rows, missing values, minima and maxima are exact; "
        f"all else is from a random sample of {len(sample):,} rows."
    )
    return {"rows": table.rows, "columns": columns, "notes": [note]}
