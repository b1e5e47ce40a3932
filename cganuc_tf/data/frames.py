"""Whatever scikit-learn's callers pass as X and y, as DataFrames with text column names."""

from numbers import Number
from typing import Any, Protocol

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from cganuc_tf.data.cells import listing, sample
from cganuc_tf.data.date_cells import looks_like_date, parse_dates
from cganuc_tf.data.number_cells import parse_numbers
from cganuc_tf.data.numeric_text import holds_numeric_text
from cganuc_tf.data.strays import nearly_all
from cganuc_tf.data.vector_cells import check_unique_names, expand_vectors, find_vector_lengths, holds_vectors
from cganuc_tf.errors import UserError

_REMEDY = 'Replace it with a number or NaN. If the column holds labels, convert it with astype("category").'


class FittedColumns(Protocol):
    """What a table's coding knows of its training columns."""

    @property
    def order(self) -> list[str]: ...

    @property
    def is_named(self) -> bool: ...

    def schema(self) -> dict[str, Any]: ...


def as_frame(X: Any, fitted: FittedColumns | None = None) -> tuple[pd.DataFrame, bool]:
    """Returns the table, and whether its columns have names of their own.

    Vectors are expanded, and numbers and dates in text are parsed. With `fitted`, only the model's inputs of those
    kinds are converted.
    """
    frame, is_named = _make_frame(X)
    frame = _convert_dates(frame, None if fitted is None else _list_date_columns(frame, is_named, fitted))
    names = [name for name, dtype in frame.dtypes.items() if dtype.kind in "OU" and dtype != "category"]
    vector_lengths: dict[str, int] = {}
    if fitted is None:
        names = [name for name in names if name not in frame.attrs.get("text_columns", ())]
    else:
        numeric_names = {each["column"] for each in fitted.schema()["inputs"] if each["kind"] == "number"}
        if is_named and fitted.is_named:
            lengths = find_vector_lengths(name for name in fitted.order if name not in frame)
            vector_lengths = {name: length for name, length in lengths.items() if name in frame}
            names = [*vector_lengths, *(name for name in names if name in numeric_names)]
        elif frame.shape[1] == len(fitted.order):
            training_names = dict(zip(frame.columns, fitted.order, strict=True))
            names = [name for name in names if training_names[name] in numeric_names]
    converted = {}
    for name in names:
        if name in vector_lengths or holds_vectors(frame[name]):
            converted[name] = expand_vectors(frame[name], "X", vector_lengths.get(name))
        elif _holds_text(frame[name]) and holds_numeric_text(frame[name]):
            converted[name] = _parse_numeric_text(frame[name]).to_frame()
    if not converted:
        return frame, is_named
    result = pd.concat([converted.get(name, cells) for name, cells in frame.items()], axis=1)
    check_unique_names(result.columns, "X")
    result.attrs = frame.attrs
    return result, is_named


def _list_date_columns(frame: pd.DataFrame, is_named: bool, fitted: FittedColumns) -> list[str]:
    date_names = {each["column"] for each in fitted.schema()["inputs"] if each["kind"] == "date"}
    training_names = frame.columns if is_named and fitted.is_named else fitted.order
    return [name for name, training_name in zip(frame, training_names, strict=False) if training_name in date_names]


def _convert_dates(frame: pd.DataFrame, date_names: list[str] | None) -> pd.DataFrame:
    """Gives periods, date objects and dates in text the type datetime64. `date_names` limits that to some columns."""
    converted = {}
    for name in frame if date_names is None else date_names:
        cells = frame[name]
        if cells.dtype.kind not in "OU" or cells.dtype == "category" or name in frame.attrs.get("text_columns", ()):
            continue
        if isinstance(cells.dtype, pd.PeriodDtype):
            converted[name] = cells.dt.to_timestamp().array
        elif pd.api.types.infer_dtype(some := sample(cells).dropna()) in ("string", "date", "datetime") and nearly_all(
            looks_like_date(some.astype("str").str.strip())
        ):
            text = cells.astype("str").fillna("").str.strip().set_axis(pd.RangeIndex(len(cells), name="row"))
            try:
                converted[name] = parse_dates(text, "X", None).array
            except UserError as error:
                raise UserError(
                    f"Column {name!r} must hold dates, such as those of pandas.to_datetime. {error}"
                ) from None
    if not converted:
        return frame
    frame = frame.copy(deep=False)
    for name, dates in converted.items():
        frame[name] = dates
    return frame


def _holds_text(cells: pd.Series) -> bool:
    """Tells whether the column has text, alone or among numbers."""
    if cells.dtype != object:
        return pd.api.types.is_string_dtype(cells.dtype)
    types = set(map(type, cells.dropna()))
    return any(issubclass(each, str) for each in types) and all(issubclass(each, str | Number) for each in types)


def _parse_numeric_text(cells: pd.Series) -> pd.Series:
    def resolve_decimal(mark: str) -> str:
        if mark == ",":
            raise UserError(
                f"X, column {cells.name!r}: a comma could mark decimals or thousands. Convert it to floats."
            )
        return mark

    # Messages use the labels of the index, unless they do not identify a row.
    index = cells.index if cells.index.is_unique and cells.index.nlevels == 1 else pd.RangeIndex(len(cells))
    text = cells.astype("str").fillna("").str.strip().set_axis(index.rename("row"))
    return parse_numbers(text, "X", decimal=None, usual_decimal=resolve_decimal, remedy=_REMEDY).set_axis(cells.index)


def _make_frame(X: Any) -> tuple[pd.DataFrame, bool]:
    if not isinstance(X, pd.DataFrame) and hasattr(X, "to_pandas"):  # Arrow and Polars tables
        X = X.to_pandas()
    if isinstance(X, pd.DataFrame):
        frame = X.set_axis([str(name) for name in X.columns], axis=1)
        if frame.columns.has_duplicates:
            repeated = frame.columns[frame.columns.duplicated()].unique()
            raise UserError(f"Several columns are named {listing(list(repeated))}. Give each its own name.")
        return frame, not isinstance(X.columns, pd.RangeIndex)
    # NumPy would turn the numbers of a mixed list into text.
    array = np.array(X, object) if isinstance(X, list | tuple) else X
    array = check_array(array, dtype=None, ensure_all_finite=False, input_name="X")
    return pd.DataFrame(array, columns=[f"x{index}" for index in range(array.shape[1])]).infer_objects(), False


def as_targets(y: Any, rows: int) -> tuple[pd.DataFrame, bool]:
    """Returns the targets, and whether they came as one column with no axis of its own."""
    if y is None:
        raise UserError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, pd.Series):
        targets = y.to_frame("y" if y.name is None else y.name)
    elif isinstance(y, pd.DataFrame):
        targets = y
    else:
        y = check_array(y, dtype=None, ensure_2d=False, ensure_all_finite=False, input_name="y")
        targets = pd.DataFrame(y, columns=["y"] if y.ndim == 1 else [f"y{index}" for index in range(y.shape[1])])
    if len(targets) != rows:
        raise UserError(f"X and y have inconsistent numbers of samples: {rows} and {len(targets)}.")
    return _make_frame(targets)[0], y.ndim == 1


def as_column(name: str, values: Any, rows: int) -> np.ndarray:
    """One value for each row."""
    column = np.asarray(values)
    if column.shape != (rows,):
        raise UserError(f"{name} must have one value for each of the {rows} rows; got shape {column.shape}.")
    return column


def as_weights(sample_weight: Any, rows: int) -> np.ndarray:
    """`[rows]` weights; ones if none are given."""
    if sample_weight is None:
        return np.ones(rows)
    weights = as_column("sample_weight", sample_weight, rows).astype(np.float64)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise UserError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise UserError("sample_weight must contain at least one non-zero number; all weights are zero.")
    return weights
