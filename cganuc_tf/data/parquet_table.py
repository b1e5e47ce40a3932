"""A Parquet table of any size, read in batches whose columns all have the same types."""

import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from cganuc_tf.data.cells import cell_error
from cganuc_tf.data.date_cells import ORDERS, check_date_format, looks_like_date, parse_dates
from cganuc_tf.data.files import check_size
from cganuc_tf.data.number_cells import shown_decimal
from cganuc_tf.data.numeric_text import NON_NUMBER_REMEDY, holds_numeric_text
from cganuc_tf.data.parquet_files import ParquetFile, find_parquet_files
from cganuc_tf.data.sheets import parquet_sheet
from cganuc_tf.data.strays import nearly_all
from cganuc_tf.data.vector_cells import (
    check_unique_names,
    expand_vectors,
    find_vector_lengths,
    holds_vectors,
    make_element_names,
    measure_first_vector,
)
from cganuc_tf.errors import UserError

_WITNESSES = 1000
_KINDS = {
    **dict.fromkeys(["integer", "floating", "decimal", "empty"], "numbers"),
    "timedelta64": "durations",
    "datetime64": "dates",
    "boolean": "booleans",
}


@dataclass
class _Survey:
    """What one pass shows of a column.

    Attributes:
        kinds: What it holds, each with the first file that shows it.
        dtypes: How that is stored.
        has_gaps: Whether a value is missing.
        has_fractions: Whether it holds a part of one, or of a day.
        is_categorical: Whether it is stored as categories.
        witnesses: Some of its text, from all over the table.
    """

    kinds: dict[str, Path] = field(default_factory=dict)
    dtypes: set[str] = field(default_factory=set)
    has_gaps: bool = False
    has_fractions: bool = False
    is_categorical: bool = False
    witnesses: list[str] = field(default_factory=list)

    def add(self, values: pd.Series, path: Path, stride: int) -> None:
        self.is_categorical |= isinstance(values.dtype, pd.CategoricalDtype)
        present = _plain(values).dropna()
        self.has_gaps |= len(present) < len(values)
        if present.empty:  # Writers give an empty column any type.
            return
        held = pd.api.types.infer_dtype(present)
        if held in ("mixed", "bytes", "unknown-array"):
            raise UserError(f"{path}, column {values.name!r} holds records or bytes. Flatten or remove it.")
        self.kinds.setdefault(_KINDS.get(held, "text"), path)
        self.dtypes.add(present.dt.unit if held == "datetime64" else held)
        if held == "floating":
            self.has_fractions |= bool((present != present.round()).any())
        elif held == "datetime64":
            clock = present.dt.tz_localize(None)
            self.has_fractions |= bool((clock != clock.dt.normalize()).any())
        elif held not in _KINDS:
            self.witnesses += _text(present).dropna().iloc[:: math.ceil(stride * len(present) / len(values))].tolist()


@dataclass(frozen=True)
class _Reading:
    """How every batch of a column is read. `spelling` is the order of its dates, or its decimal mark."""

    dtype: str
    spelling: str | None = None
    has_fractions: bool = False


class ParquetTable:
    """A Parquet file, or a folder of them. The arguments and the columns' types are those of `read_table`."""

    def __init__(
        self,
        path: Path,
        *,
        decimal: str | None = None,
        date_format: str | None = None,
        text_columns: Collection[str] = (),
        number_columns: Collection[str] = (),
        input_columns: Collection[str] | None = None,
    ) -> None:
        check_date_format(date_format)
        self.path, self.decimal, self.date_format = path, decimal, date_format
        self.text_columns, self.number_columns = text_columns, number_columns
        self.files = find_parquet_files(path)
        self.rows, stored_names = sum(file.rows for file in self.files), self.files[0].columns
        expected_lengths = find_vector_lengths(set(number_columns) - set(stored_names))
        if input_columns is not None:
            input_names = {*input_columns, *find_vector_lengths(input_columns)}
            stored_names = [name for name in stored_names if name in input_names]
        self._vector_lengths = {name: expected_lengths[name] for name in stored_names if name in expected_lengths}
        self._vector_lengths |= self._find_vectors(
            set(stored_names) - {*text_columns, *number_columns, *expected_lengths}
        )
        self.columns: list[str] = []
        for name in stored_names:
            is_vector = name in self._vector_lengths
            self.columns += make_element_names(name, self._vector_lengths[name]) if is_vector else [name]
        check_size(path, columns=len(self.columns))
        check_unique_names(self.columns, path)

    def batches(self) -> Iterator[pd.DataFrame]:
        """Yields the rows, numbered from 1 through all the files."""
        readings, rows_before = self._readings, 0
        for file in self.files:
            for stored in self._read_batches(file):
                columns = {name: _read(_plain(stored[name]), readings[name], file.path) for name in self.columns}
                yield pd.DataFrame(columns, stored.index, copy=False).set_axis(stored.index + rows_before)
            rows_before += file.rows

    def _find_vectors(self, candidates: set[str]) -> dict[str, int]:
        """Returns the length of each vector column among `candidates`, from its first value."""
        lengths = {}
        for file in self.files:
            if names := [name for name in file.sequence_columns if name in candidates]:
                for name, values in file.read_first_values(names).items():
                    candidates = candidates - {name}
                    if holds_vectors(values):
                        # Other rows are checked when they are read, where their row numbers are known.
                        lengths[name] = measure_first_vector(values)
        return lengths

    def _read_batches(self, file: ParquetFile) -> Iterator[pd.DataFrame]:
        """Yields the file's rows as stored, with vectors expanded."""
        for stored in file.batches(len(self.columns)):
            for name in file.sequence_columns:
                if name in self.text_columns and stored[name].dtype == object:
                    stored[name] = stored[name].map(str, na_action="ignore")
            vectors = [expand_vectors(stored[name], file.path, length) for name, length in self._vector_lengths.items()]
            yield pd.concat([stored, *vectors], axis=1) if vectors else stored

    @cached_property
    def _readings(self) -> dict[str, _Reading]:
        """Settled by a pass over all the rows: a batch alone may have no gap, no value, or no day past the 12th."""
        surveys = {name: _Survey() for name in self.columns}
        for file in self.files:
            for stored in self._read_batches(file):
                for name, survey in surveys.items():
                    survey.add(stored[name], file.path, max(1, self.rows // _WITNESSES))
        return {name: self._reading(name, survey) for name, survey in surveys.items()}

    def _reading(self, name: str, survey: _Survey) -> _Reading:
        kinds, witnesses = survey.kinds, pd.Series(survey.witnesses, dtype="str", name=name)
        if name in self.text_columns:
            return _Reading("str", has_fractions=survey.has_fractions)
        if survey.dtypes == {"integer"} and not survey.has_gaps:
            return _Reading("int64")
        if name in self.number_columns:
            return self._make_number_reading(witnesses)
        if len(kinds) > 1:
            (one, here), (other, there), *_ = kinds.items()
            raise UserError(
                f"Column {name!r} holds {one} in {here} and {other} in {there}. "
                "Store it as one type, or list it in --text_columns."
            )
        if "booleans" in kinds:
            return _Reading("object" if survey.has_gaps else "bool")
        if "dates" in kinds:
            return _Reading(f"datetime64[{min(survey.dtypes) if len(survey.dtypes) == 1 else 'us'}]")
        if "text" not in kinds:
            return _Reading("float64")
        if nearly_all(looks_like_date(witnesses, self.date_format)):
            return _Reading("datetime64[us]", self.date_format or _shown_order(witnesses))
        if not survey.is_categorical and holds_numeric_text(witnesses):
            return self._make_number_reading(witnesses)
        return _Reading("str")

    def _make_number_reading(self, witnesses: pd.Series) -> _Reading:
        return _Reading("float64", self.decimal or shown_decimal(witnesses.str.strip()))


def _shown_order(dates: pd.Series) -> str | None:
    """The order of day, month and year. If these dates do not show it, a batch will name the cell at fault."""

    def parsed(order: str | None) -> pd.Series | None:
        with suppress(UserError):
            return parse_dates(dates, "", order)
        return None

    shown = parsed(None)
    return None if shown is None else next((order for order in ORDERS if shown.equals(parsed(order))), None)


def _plain(values: pd.Series) -> pd.Series:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return pd.Series(np.asarray(values), values.index, name=values.name)
    return values


def _text(values: pd.Series) -> pd.Series:
    text = values.astype("str")
    return text.where(text != "")


def _read(values: pd.Series, reading: _Reading, path: Path) -> pd.Series:
    if values.isna().all():
        return pd.Series([None] * len(values), values.index, reading.dtype)
    if reading.dtype == "str":
        # Left alone, pandas spells 7.0 and midnight by what else the batch holds.
        return _text(values.map(str, na_action="ignore") if reading.has_fractions else values.convert_dtypes())
    if reading.dtype == "object":
        return values.astype(object).where(values.notna(), None)
    if reading.dtype.startswith("datetime"):
        if values.dtype.kind == "M":
            return values.dt.tz_localize(None).astype(reading.dtype)
        return parse_dates(values.astype("str").fillna(""), path, reading.spelling)
    if reading.dtype != "float64":
        return values.astype(reading.dtype)
    if values.dtype.kind == "m":
        return values.dt.total_seconds()
    if _KINDS.get(pd.api.types.infer_dtype(values)) != "numbers":
        sheet = parquet_sheet(path, values.to_frame(), reading.spelling, None)
        return sheet.numbers(sheet.cells[values.name].set_axis(values.index), NON_NUMBER_REMEDY)
    numbers = values.astype("float64")
    if np.isinf(numbers).any():
        raise cell_error(path, numbers, np.isinf(numbers), "is not a finite number. Correct or clear it.")
    return numbers
