"""Text columns as category codes. A model stores hashes of the categories, and never their text."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import stats

from cganuc_tf.coding.columns import Column
from cganuc_tf.data.table_checks import FEWEST_ROWS_OF_A_CATEGORY
from cganuc_tf.errors import UserError
from cganuc_tf.interpolation import look_up_keys
from cganuc_tf.limits import MAX_CATEGORIES

MAX_ONE_HOT_COUNT = 24
# New values are routine in a column if at least this many training rows, and this fraction, had a value of their own.
MIN_INFREQUENT_ROW_COUNT = 10
MIN_INFREQUENT_FRACTION = 0.01
SPELLING_SIGNIFICANCE = 1e-4


@dataclass(frozen=True)
class Categories:
    """The values of one text column that were common enough to learn from.

    Attributes:
        input: The column's input name.
        keys: The `hash_text` of each value. Any other value counts as one more category.
        had_others: Whether training showed enough such values to learn from.
        ignores_spelling: Whether values that differ only in case, spaces or a final full stop are one category.
    """

    input: str
    keys: list[int]
    had_others: bool
    ignores_spelling: bool = False

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        if "values" not in values:
            return cls(**values)
        # Formats 1 to 4 stored the text itself.
        keys = hash_text(tf.constant(values["values"], tf.string)).numpy().tolist()
        return cls(values["input"], keys, values["had_others"])

    @property
    def is_one_hot(self) -> bool:
        return len(self.keys) <= MAX_ONE_HOT_COUNT

    def compute_codes(self, cells: tf.Tensor) -> tf.Tensor:
        """Returns the `[rows]` indices in `keys`, or `len(keys)` for any other value."""
        return look_up_keys(np.array(self.keys, np.int64), hash_text(cells, self.ignores_spelling))


def hash_text(text: tf.Tensor, ignores_spelling: bool = False) -> tf.Tensor:
    """Returns a 63-bit hash of each of the `[rows]` strings."""
    if not ignores_spelling:
        return tf.strings.to_hash_bucket_fast(text, 2**63 - 1)
    distinct, indices = tf.unique(text)  # regular expressions are slow
    return tf.gather(hash_text(_normalize_spelling(distinct)), indices)


def _normalize_spelling(text: tf.Tensor) -> tf.Tensor:
    without_spaces = tf.strings.regex_replace(text, r"[\s\p{Z}\x{200B}\x{FEFF}]+", "")
    return tf.strings.lower(tf.strings.regex_replace(without_spaces, r"(.)\.$", r"\1"), "utf-8")


def fit_categories(column: Column, cells: np.ndarray, targets: np.ndarray) -> Categories:
    """Finds the categories of `[rows]` cells. `targets`, `[rows, outputs]`, show whether their spelling matters."""
    spellings, distinct = pd.factorize(cells, sort=True)
    merged, normalized = pd.factorize(_normalize_spelling(tf.constant(distinct)).numpy(), sort=True)
    ignores_spelling = not _does_spelling_predict(spellings, merged[spellings], targets)
    codes, values = (merged[spellings], normalized) if ignores_spelling else (spellings, distinct)
    counts = np.bincount(codes)
    is_common = counts >= FEWEST_ROWS_OF_A_CATEGORY
    if is_common.sum() > MAX_CATEGORIES:
        raise UserError(
            f"Column {column.name!r} has {is_common.sum():,} categories; the limit is {MAX_CATEGORIES:,}. "
            "Group them, or leave the column out."
        )
    min_count = max(min(MIN_INFREQUENT_ROW_COUNT, len(cells) / 2), MIN_INFREQUENT_FRACTION * len(cells))
    keys = hash_text(tf.constant(values)).numpy()[is_common].tolist()
    return Categories(column.input, keys, bool(counts[~is_common].sum() >= min_count), ignores_spelling)


def _does_spelling_predict(spellings: np.ndarray, merged: np.ndarray, targets: np.ndarray) -> bool:
    """An F test of whether the targets differ between spellings of one value, as they may between `mW` and `MW`.

    A spelling with one row is left out: it could not be learned, and an outlier would decide the test.
    """
    if spellings.max() == merged.max():
        return False
    rows = np.bincount(spellings)[spellings] > 1
    frame, spellings, merged = pd.DataFrame(targets[rows]).rank(na_option="top"), spellings[rows], merged[rows]
    spelling_count = len(np.unique(spellings))
    if not (extra_count := spelling_count - len(np.unique(merged))):
        return False
    apart, together = (((frame - frame.groupby(codes).transform("mean")) ** 2).sum() for codes in (spellings, merged))
    residual_count = len(frame) - spelling_count
    ratio = (together - apart).sum() / extra_count / (apart.sum() / residual_count + 1e-12)
    return bool(stats.f.sf(ratio, extra_count, residual_count) < SPELLING_SIGNIFICANCE)
