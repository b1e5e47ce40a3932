"""Decides whether a column of text holds numbers, so that measurements never become categories."""

import re

import pandas as pd

from cganuc_tf.data.cells import is_missing, sample
from cganuc_tf.data.number_cells import looks_like_number, may_hold_numbers
from cganuc_tf.data.strays import nearly_all

NON_NUMBER_REMEDY = "Replace it with a number, leave the cell empty, or list the column in --text_columns."
_CODE = r"0\d+|\d{16,}"  # As numbers these would lose their leading zeros or last digits.
CENSORED_PATTERN = r"(?i)(?:[<>≤≥\uff1c\uff1e~≈]|=[<>]|(?:less|more|greater) than |(?:below|above|under|over) )[^<>]*"
_CODE_NAME = r"(?:^|[^a-z])(?:(?:zip|post|postal)(?:code)?|code|plz|fips|id|sku)\d*$"
_MIN_CODE_WIDTH = 5  # Shorter integers of one width are more often years or measurements.
_MAX_LABEL_COUNT = 20  # Numbers with more distinct values than this are measurements.
_MAX_MARKER_COUNT = 10  # distinct cells such as "ND" or "100+" among measurements


def find_codes(cells: pd.Series) -> pd.Series:
    """Returns the cells, of a column without missing ones, that would be damaged as numbers."""
    if not sample(cells).str.fullmatch(r"[\w-]+").all():
        return cells.iloc[:0]
    return cells[cells.str.fullmatch(_CODE)]


def is_meant_as_numbers(cells: pd.Series, is_number: pd.Series) -> bool:
    """Tells whether a sample of a column is numeric, so that any cell that is not a number must be refused."""
    if nearly_all(is_number):
        return True
    if not is_number.any():
        return False
    is_censored = cells.str.fullmatch(CENSORED_PATTERN)
    if is_censored.any() and nearly_all(is_number | is_censored):
        return True
    numbers, markers = cells[is_number], cells[~is_number & ~is_censored]
    if numbers.nunique() <= _MAX_LABEL_COUNT or _looks_like_codes(numbers):
        return False
    is_mostly_fractions = is_number.mean() >= 0.5 and numbers.str.contains(r"[.,]\d").mean() > 0.5
    return bool(is_mostly_fractions or markers.nunique() <= _MAX_MARKER_COUNT)


def holds_numeric_text(cells: pd.Series) -> bool:
    """Tells whether a column that is stored as text, in a DataFrame or Parquet, is meant as numbers."""
    present = sample(cells.dropna() if cells.hasnans else cells)
    if not may_hold_numbers(set(present.tolist())):
        return False
    present = present.astype("str").str.strip()
    present = present[~is_missing(present)]
    is_number = looks_like_number(present)
    # Storing digits as text is how users keep codes, so weaker evidence than in a CSV file suffices.
    return is_meant_as_numbers(present, is_number) and not (
        len(find_codes(present)) or _looks_like_codes(present[is_number])
    )


def _looks_like_codes(numbers: pd.Series) -> bool:
    if not numbers.str.isdigit().all():
        return False
    name, widths = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(numbers.name)).lower(), numbers.str.len()
    has_fixed_width = widths.min() == widths.max() >= _MIN_CODE_WIDTH
    return bool(re.search(_CODE_NAME, name) or (has_fixed_width and numbers.nunique() <= len(numbers) / 2))
