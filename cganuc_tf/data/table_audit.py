"""Looks a table over before training: the task, the columns to distrust, and a description."""

import re
from typing import Any, Literal

import numpy as np
import pandas as pd

Task = Literal["regression", "classification"]

_ID_WORDS = {"id", "uuid", "guid", "key", "idx", "rowid", "rownames", "unnamed"}
_ID_NAMES = {"index", "row", "no", "nr", "row number", "serial", "serial no", "serial number"}
_FEWEST_ROWS = 20  # Fewer can be distinct, or agree with the target, by chance.
_AUDITED_ROWS = 2000
_LEAK_ERROR_SHARE = 0.01  # of the error made without the column
_MIN_LEAK_CORRELATION = 0.999
_MAX_FORMULA_COLUMNS = 500
_MAX_FORMULA_ERROR = 0.002  # of the target's standard deviation, which allows for rounding
_COMMON_VALUES = 10


def infer_task(target: pd.Series) -> Task:
    """Takes text, booleans and two-valued numbers for classes; other numbers, counts too, for amounts."""
    is_amount = classify_values(target) == "number" and target.nunique() != 2
    return "regression" if is_amount else "classification"


def identifier_columns(features: pd.DataFrame, spacing: float = 1.0) -> list[str]:
    """Names the columns that label rows and measure nothing: row numbers, ids and unique text.

    `spacing` is the number of the table's rows for each of these, if they are a sample.
    """
    return [name for name, values in features.items() if _is_identifier(str(name), values.dropna(), spacing)]


def leaking_columns(features: pd.DataFrame, targets: pd.DataFrame, task: Task) -> list[str]:
    """Names the columns that each give a target away.

    A column does so if, in a sample sorted by it, each row's neighbour tells the row's target almost
    without error. That finds copies, changes of unit, monotone transforms and recoded labels. Several
    columns do so together if the target is their exact sum or product.
    """
    rows = np.random.default_rng(0).permutation(len(features))[:_AUDITED_ROWS]
    answers = [_sortable(values.iloc[rows]) for _, values in targets.items()]
    leaks = []
    for name, values in features.items():
        clue = _sortable(values.iloc[rows])
        is_ordered = classify_values(values) in ("number", "date")
        if any(_gives_away(clue, answer, is_ordered, task) for answer in answers):
            leaks.append(name)
    numbers = features.iloc[rows].drop(columns=leaks).select_dtypes("number")
    if task == "regression" and numbers.shape[1] <= _MAX_FORMULA_COLUMNS:
        for _, values in targets.iloc[rows].items():
            leaks += _find_formula_terms(numbers, values.to_numpy(float))
    return list(dict.fromkeys(leaks))


def _find_formula_terms(numbers: pd.DataFrame, target: np.ndarray) -> list[str]:
    """Returns the columns of which the target is an exact weighted sum or product, such as area and price per area."""
    for transform in (np.positive, np.log):
        with np.errstate(all="ignore"):
            terms, values = transform(numbers.astype(float)), transform(target)
        terms = terms.loc[:, np.isfinite(terms).mean() >= 0.95]
        rows = np.isfinite(terms).all(axis=1).to_numpy() & np.isfinite(values)
        terms, values = terms[rows].loc[:, lambda frame: frame.std() > 0], values[rows]
        if len(np.unique(values)) < _FEWEST_ROWS + 2 * terms.shape[1] or terms.empty:
            continue
        terms, values = (terms - terms.mean()) / terms.std(), (values - values.mean()) / values.std()
        weights = np.linalg.lstsq(terms, values)[0]
        if (error := np.std(values - terms @ weights)) < _MAX_FORMULA_ERROR:
            return list(terms.columns[np.abs(weights) > 10 * error + 1e-6])
    return []


def merge_label_spellings(labels: pd.Series) -> pd.Series:
    """Gives text labels that differ only in case, spaces or a final full stop their commonest spelling.

    Single letters keep their case, which is what a classifier of characters predicts.
    """
    if classify_values(labels) != "text":
        return labels
    spellings = labels.value_counts().index.to_series()
    keys = normalize_spelling(spellings).where(lambda plain: plain.str.len() > 1, spellings)
    return labels.map(spellings.groupby(keys).transform("first"))


def describe_table(frame: pd.DataFrame) -> dict[str, Any]:
    """Returns `{"rows": count, "columns": {name: statistics}}` in values that JSON can hold."""
    return {"rows": len(frame), "columns": {str(name): _describe(values) for name, values in frame.items()}}


def normalize_spelling(cells: pd.Series) -> pd.Series:
    """Returns the text without case, spaces or a final full stop."""
    return cells.astype("str").str.normalize("NFKC").str.casefold().str.replace(r"\s|\.\s*$", "", regex=True)


def split_words(name: str) -> list[str]:
    """Returns the lower-case words of a column's name: `customerID` gives `customer` and `id`."""
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def classify_values(values: pd.Series) -> str:
    """Returns "number", "date", "boolean" or "text"."""
    held = pd.api.types.infer_dtype(values)
    if held in ("integer", "floating", "mixed-integer-float", "decimal"):
        return "number"
    return "date" if values.dtype.kind == "M" else "boolean" if held == "boolean" else "text"


def _is_identifier(name: str, values: pd.Series, spacing: float) -> bool:
    kind = classify_values(values)
    if kind not in ("number", "text") or len(values) < _FEWEST_ROWS or values.nunique() < 0.95 * len(values):
        return False
    if kind == "text":
        return True
    numbers = values.to_numpy(float)
    if (numbers != np.round(numbers)).any():
        return False
    words = split_words(name)
    if _ID_WORDS.intersection(words) or " ".join(words) in _ID_NAMES:
        return True
    # Row numbers, shuffled or with some rows removed. Years in sequence start higher, and are measurements.
    is_dense = np.ptp(numbers) < 1.25 * spacing * len(numbers) and values.is_unique
    is_years = numbers.min() >= 1500 and numbers.max() <= 2200
    starts_at_one = 0 <= numbers.min() <= 1 + 20 * (spacing - 1)  # A sample misses the first few.
    return bool(is_dense and not is_years and (starts_at_one or values.is_monotonic_increasing))


def _sortable(values: pd.Series) -> np.ndarray:
    """Returns ranks of distinct values for numbers and dates, codes for the rest, and NaN where missing."""
    codes = pd.factorize(values, sort=classify_values(values) in ("number", "date"))[0]
    return np.where(codes < 0, np.nan, codes)


def _gives_away(clue: np.ndarray, answer: np.ndarray, is_ordered: bool, task: Task) -> bool:
    clue, answer = clue[~np.isnan(answer)], answer[~np.isnan(answer)]
    if task == "classification":  # Whether the cell is filled can tell the class.
        clue = np.nan_to_num(clue, nan=-1)
    known = ~np.isnan(clue)
    if known.sum() < max(_FEWEST_ROWS, len(clue) / 10) or np.ptp(answer[known]) == 0:
        return False
    clue, answer = clue[known], answer[known]
    if task == "regression" and is_ordered and np.ptp(clue) > 0:
        # Ranks, so that a skewed target's few large values do not decide.
        return bool(abs(np.corrcoef(pd.Series(clue).rank(), pd.Series(answer).rank())[0, 1]) > _MIN_LEAK_CORRELATION)
    order = np.argsort(clue, kind="stable")
    comparable = (np.diff(clue[order]) == 0) | is_ordered
    if comparable.mean() < 0.5:
        return False
    # Sorted by a perfect clue, the target still changes once between each two classes.
    borders = (len(np.unique(answer)) - 1) * is_ordered
    errors = (np.diff(answer[order]) != 0)[comparable].sum() - borders
    blind_errors = (np.diff(answer) != 0).mean() * comparable.sum() - borders
    return bool(blind_errors >= _FEWEST_ROWS / 2 and errors <= _LEAK_ERROR_SHARE * blind_errors)


def _describe(values: pd.Series) -> dict[str, Any]:
    kind, present = classify_values(values), values.dropna()
    description: dict[str, Any] = {
        "type": kind,
        "missing": len(values) - len(present),
        "distinct": int(present.nunique()),
    }
    if present.empty:
        return description
    if kind == "date":
        return description | {"min": present.min().isoformat(), "max": present.max().isoformat()}
    if kind == "number":
        with np.errstate(all="ignore"):
            statistics = present.astype(float).agg(["min", "median", "max", "mean", "std"]).rename({"std": "stddev"})
        return description | {name: float(value) if np.isfinite(value) else None for name, value in statistics.items()}
    common = present.value_counts().head(_COMMON_VALUES)
    return description | {"most_common": {str(value): int(count) for value, count in common.items()}}
