"""Splits a table into training and test rows."""

import numpy as np
import pandas as pd

from cganuc_tf.data.cells import listing
from cganuc_tf.errors import UserError


def split_table(
    frame: pd.DataFrame,
    *,
    test_share: float,
    seed: int,
    time_column: str | None = None,
    group_column: str | None = None,
    stratify_column: str | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Holds out about `test_share` of the rows, so that no test row has a twin in training.

    Args:
        frame: The table. Without a time or group column, its identical rows stay on one side.
        test_share: The share of rows to hold out, between 0 and 1.
        seed: Settles a split at random or by group.
        time_column: Dates or numbers. The latest rows are held out; equal times stay on one side.
        group_column: Whole groups are held out. Rows without a group count as one.
        stratify_column: Classes. Each keeps training rows, except in a split by time; at random, each
            is held out in proportion.

    Returns:
        The positions of the training rows and of the test rows, both ascending and not empty.

    Raises:
        UserError: A setting is wrong, or the rows cannot be parted.
    """
    if not 0 < test_share < 1:
        raise UserError(f"test_share is {test_share}. Give a share between 0 and 1, such as 0.2.")
    if time_column is not None and group_column is not None:
        raise UserError("A split is by time or by group. Give --time_column or --group_column, not both.")
    for name in (time_column, group_column, stratify_column):
        if name is not None and name not in frame:
            raise UserError(f"There is no column {name!r} to split by. Choose from: {listing(frame)}.")
    if len(frame) < 2:
        raise UserError(f"A table of {len(frame)} row(s) cannot be split. Add rows.")

    if time_column is not None:
        is_test = _latest_rows(frame[time_column], test_share)
    else:
        keys = pd.Series(row_hashes(frame)) if group_column is None else frame[group_column]
        classes = np.zeros(len(frame), int) if stratify_column is None else _codes(frame[stratify_column])
        strata = classes if group_column is None else np.zeros_like(classes)
        is_test = random_groups(_codes(keys), strata, classes, test_share, seed)
    if is_test.all() or not is_test.any():
        by = time_column or group_column
        cause = f"column {by!r} has too few distinct values" if by else "too few of them differ or share a class"
        raise UserError(f"No rows can be held out for testing: {cause}. Add rows, or split another way.")
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)


def row_hashes(frame: pd.DataFrame) -> np.ndarray:
    """`[rows]` integers that are equal for equal rows."""
    columns = [values + 0.0 if values.dtype.kind == "f" else values for _, values in frame.items()]  # -0.0 is 0.0
    return pd.util.hash_pandas_object(pd.concat(columns, axis=1), index=False).to_numpy()


def _codes(values: pd.Series) -> np.ndarray:
    return pd.factorize(values, use_na_sentinel=False)[0]


def check_times(times: pd.Series) -> None:
    """Refuses a column that does not put every row in order."""
    if times.dtype.kind not in "iufM":
        raise UserError(
            f"--time_column {times.name!r} holds {times.iloc[0]!r}, not dates or numbers. "
            "Choose another column, or give the dates' pattern with --date_format."
        )
    if times.isna().any():
        raise UserError(f"--time_column {times.name!r} is empty in row {times.isna().idxmax()}. Fill or remove it.")


def _latest_rows(times: pd.Series, test_share: float) -> np.ndarray:
    check_times(times)
    ranks = pd.factorize(times, sort=True)[0]
    rows_after = len(times) - np.cumsum(np.bincount(ranks))
    last_training_rank = np.abs(rows_after[:-1] - test_share * len(times)).argmin() if ranks.any() else 0
    return ranks > last_training_rank


def random_groups(
    groups: np.ndarray, strata: np.ndarray, classes: np.ndarray, test_share: float, seed: int
) -> np.ndarray:
    """Holds out whole groups, each of which lies in one stratum. All three arrays hold codes by row."""
    groups = np.random.default_rng(seed).permutation(groups.max() + 1)[groups]
    sizes = pd.Series(np.bincount(groups))
    # The last group of each class in the shuffled order always trains.
    is_free = ~sizes.index.isin(pd.Series(groups).groupby(classes).max())
    stratum = pd.Series(strata).groupby(groups).first()
    wanted = test_share * sizes.groupby(stratum).transform("sum")
    is_eligible = is_free & (sizes <= 2 * wanted)  # A larger group would overshoot on its own.
    held_so_far = (sizes * is_eligible).groupby(stratum).cumsum()
    is_held = is_eligible & (held_so_far - sizes / 2 <= wanted)
    if not is_held.any() and is_free.any():
        is_held[sizes[is_free].idxmin()] = True
    return is_held.to_numpy()[groups]
