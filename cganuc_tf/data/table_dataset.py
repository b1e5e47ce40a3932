"""A table split for training and testing, as the ingest step stores it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from cganuc_tf.data.cells import listing
from cganuc_tf.data.options import TableOptions
from cganuc_tf.data.splits import split_table
from cganuc_tf.data.table_audit import (
    describe_table,
    identifier_columns,
    infer_task,
    leaking_columns,
    merge_label_spellings,
)
from cganuc_tf.data.table_checks import FEWEST_ROWS, check_targets, check_training_table
from cganuc_tf.data.table_sample import TableSample
from cganuc_tf.data.table_structure import AUTOMATIC, TableStructure, find_structure, label_groups
from cganuc_tf.distribution import conformal_rank
from cganuc_tf.errors import UserError
from cganuc_tf.folders import read_json, write_json

MOST_TEST_VALUES = 20_000  # more would sharpen no score, and are better trained on
CONFORMAL_SHARE = 0.2
TIME_BLOCKS = 40
STREAMED_FOLDER = "streamed"
NO_COLUMN = "none"  # as --time_column or --group_column, it turns detection off


@dataclass(frozen=True)
class Streamed:
    """The training rows of a table that is too large for memory.

    Attributes:
        rows: How many lie shuffled in `STREAMED_FOLDER`.
        calibration_rows: Those of the part "training" that are not streamed, nor related to a row that is.
    """

    rows: int
    calibration_rows: list[int]


@dataclass(frozen=True)
class TableDataset:
    """Rows by part ("training", "test", perhaps "conformal"), indexed by their row in the file.

    If `streamed` is set, the parts are a sample of the table. `split` is that of a `TableStructure`, and `leaks` are
    the features that give the target away, less those that the user keeps.
    """

    parts: dict[str, pd.DataFrame]
    name: str
    task: str
    feature_names: list[str]
    target_names: list[str]
    time_column: str | None
    group_column: str | None
    split: str
    leaks: list[str]
    notes: list[str]
    streamed: Streamed | None = None

    @property
    def task_statement(self) -> str:
        kind = "a class" if self.task == "classification" else "numbers" if self.target_names[1:] else "a number"
        return f"Predicting {listing(self.target_names)} as {kind} ({self.task}; --task changes that)."

    @property
    def split_statement(self) -> str:
        how = {"time": f"by time ({self.time_column})", "group": f"by group ({self.group_column})"}
        sizes = ", ".join(f"{len(rows):,} {part} rows" for part, rows in self.parts.items())
        if self.streamed:
            sizes = f"a sample of {sizes}; {self.streamed.rows:,} training rows are streamed"
        return f"{how.get(self.split, 'at random')}: {sizes}"

    def features(self, part: str) -> pd.DataFrame:
        return self.parts[part][self.feature_names]

    def targets(self, part: str) -> pd.DataFrame:
        return self.parts[part][self.target_names]

    def groups(self, part: str) -> np.ndarray | None:
        """Rows that are not independent: those of one group, or of one stretch of time."""
        rows = self.parts[part]
        if self.group_column:
            return label_groups(rows[self.group_column])
        return self.assign_time_blocks(part, TIME_BLOCKS) if self.split == "time" else None

    def assign_time_blocks(self, part: str, block_count: int) -> np.ndarray:
        """Returns the `[rows]` indices of periods with equal row counts."""
        times = self.parts[part][self.time_column].to_numpy()
        return np.argsort(np.argsort(times, kind="stable")) * block_count // len(times)

    def labels(self) -> list[Any]:
        """The classes of the training rows in order, then any that only the test rows have."""
        parts = (part for part in ("training", "test") if part in self.parts)
        return list(
            dict.fromkeys(label for part in parts for label in sorted(self.targets(part).iloc[:, 0].unique().tolist()))
        )

    def class_indices(self, part: str) -> np.ndarray:
        return pd.Index(self.labels()).get_indexer(self.targets(part).iloc[:, 0])

    def with_training_rows(self, rows: pd.DataFrame) -> Self:
        training = pd.concat([self.parts["training"], rows]).sort_index().infer_objects()
        if self.task == "classification":
            training = _with_clean_labels(training, self.target_names[0])
        return replace(self, parts=self.parts | {"training": training}).checked()

    def checked(self) -> Self:
        """Refuses training rows from which no model can be made."""
        check_training_table(self.features("training"), self.targets("training"), self.task == "classification")
        return self

    def write(self, folder: Path) -> None:
        for part, rows in self.parts.items():
            rows.to_parquet(folder / f"{part}.parquet")
        statistics = {part: describe_table(rows) for part, rows in self.parts.items()}
        types = {name: column["type"] for name, column in statistics["training"]["columns"].items()}
        write_json(folder / "statistics.json", statistics)
        write_json(folder / "schema.json", vars(self) | {"parts": list(self.parts), "columns": types})

    @classmethod
    def read(cls, folder: Path) -> Self:
        schema = read_json(folder / "schema.json")
        del schema["columns"]
        if schema.get("streamed"):
            schema["streamed"] = Streamed(**schema["streamed"])
        return cls(
            **schema | {"parts": {part: pd.read_parquet(folder / f"{part}.parquet") for part in schema["parts"]}}
        )


def prepare_table(
    sample: TableSample, name: str, options: TableOptions, seed: int, has_test_split: bool = True
) -> TableDataset:
    """Settles the task, the structure and the columns to predict from, and splits the rows."""
    frame, targets, notes = sample.frame.infer_objects(), list(dict.fromkeys(options.target)), list(sample.notes)
    if sample.unlabelled:
        notes.append(
            f"Left out {sample.unlabelled:,} row(s) with no target, the first being row {sample.first_unlabelled}."
        )
    if len(frame) < (fewest := 2 * FEWEST_ROWS):
        raise UserError(f"There are {len(frame)} rows with a target, and {fewest} are needed to train and test.")
    task = options.task or (infer_task(frame[targets[0]]) if len(targets) == 1 else "regression")
    check_targets(frame[targets], task == "classification")
    if task == "classification":
        frame = _with_clean_labels(frame, targets[0])

    time_column, group_column = (
        _resolve_column_flag(flag, frame) for flag in (options.time_column, options.group_column)
    )
    features = [each for each in frame if each not in {*targets, *options.ignore_columns, group_column}]
    candidates = [each for each in features if each not in options.keep_columns or frame[each].dtype.kind == "M"]
    structure = find_structure(frame, candidates, time_column, group_column)
    structural = {structure.time_column, structure.group_column}
    spacing = sample.labelled / len(frame)
    if identifiers := set(identifier_columns(frame[features], spacing)) - {*structural, *options.keep_columns}:
        features = [each for each in features if each not in identifiers]
        notes.append(f"Left out as identifiers: {listing(sorted(identifiers))}. --keep_columns keeps them.")
    audited = frame[[each for each in features if each not in structural]]
    leaks = [each for each in leaking_columns(audited, frame[targets], task) if each not in options.keep_columns]  # type: ignore[arg-type]

    frame = frame[[each for each in frame if each in {*features, *targets, *structural}]]
    if not has_test_split:
        structure = replace(structure, split="group" if structure.group_column else "random")
    parts = _split(frame, options, structure, targets[0] if task == "classification" else None, seed, has_test_split)
    return TableDataset(parts, name, task, features, targets, **vars(structure), leaks=leaks, notes=notes).checked()


def _resolve_column_flag(value: str | None, frame: pd.DataFrame) -> str | None:
    return AUTOMATIC if value is None else value if value in frame else None


def _with_clean_labels(frame: pd.DataFrame, target: str) -> pd.DataFrame:
    """Undoes the fractions that only missing labels had made, and gives each label one spelling."""
    is_whole = frame[target].dtype.kind == "f" and (frame[target] % 1 == 0).all()
    return (
        frame.astype({target: "int64"}) if is_whole else frame.assign(**{target: merge_label_spellings(frame[target])})
    )


def check_names(columns: list[str], options: TableOptions) -> None:
    """Refuses a flag that names none of these columns."""
    for flag in ("target", "ignore_columns", "keep_columns", "text_columns", "time_column", "group_column"):
        given = getattr(options, flag) or ()
        for column in [given] if isinstance(given, str) else given:
            if column not in columns and not (column == NO_COLUMN and flag.endswith("_column")):
                raise UserError(f"There is no column {column!r} (--{flag}). Choose from: {listing(columns)}.")


def _split(
    frame: pd.DataFrame,
    options: TableOptions,
    structure: TableStructure,
    classes: str | None,
    seed: int,
    has_test_split: bool,
) -> dict[str, pd.DataFrame]:
    def take(rows: pd.DataFrame, share: float) -> tuple[pd.DataFrame, pd.DataFrame]:
        time_column = structure.time_column if structure.split == "time" else None
        group_column = structure.group_column if structure.split == "group" else None
        keys = {group_column: label_groups(rows[group_column])} if group_column else {}
        if time_column:  # a detected column may lack some times, and those rows train
            keys = {time_column: rows[time_column].fillna(rows[time_column].min())}
        kept, taken = split_table(
            rows.assign(**keys),
            test_share=min(share, MOST_TEST_VALUES / len(options.target) / len(rows)),
            seed=seed,
            time_column=time_column,
            group_column=group_column,
            stratify_column=classes,
        )
        return rows.iloc[kept], rows.iloc[taken]

    parts = {"training": frame}
    if has_test_split:
        parts["training"], parts["test"] = take(frame, options.test_share)
    if options.conformal is not None:
        parts["training"], parts["conformal"] = take(parts["training"], CONFORMAL_SHARE)
        conformal_rank(len(parts["conformal"]), options.conformal)
    return parts
