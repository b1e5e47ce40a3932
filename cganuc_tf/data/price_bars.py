"""Reads the columns that tell a split from a real move: the high, the low, the volume and the split ratio."""

from collections.abc import Mapping
from contextlib import suppress

import pandas as pd

from cganuc_tf.data.price_events import parse_ratio
from cganuc_tf.data.sheets import Sheet
from cganuc_tf.errors import UserError

_MULTIPLIERS = {"K": 1e3, "M": 1e6, "B": 1e9}


def read_bars(sheet: Sheet, cells: Mapping[str, pd.Series], days: pd.Series, dates: pd.Index) -> pd.DataFrame:
    """Returns those of `high`, `low` and `volume` that the file has, with a row for each of `dates`.

    Args:
        sheet: The file.
        cells: The text of each field, by line.
        days: The date of each line.
        dates: Those of the closes.
    """
    columns = {}
    for field in cells.keys() & {"high", "low", "volume"}:
        # No forecast reads these columns, so a malformed one only withdraws its evidence.
        with suppress(UserError):
            multipliers = cells[field].str[-1:].map(_MULTIPLIERS).fillna(1).astype(float)
            columns[field] = sheet.numbers(cells[field].str.rstrip("".join(_MULTIPLIERS))) * multipliers
    return pd.DataFrame(columns, days.index).groupby(days).first().reindex(dates)


def read_column_splits(cells: pd.Series, days: pd.Series) -> pd.Series:
    """Returns the ratios in a split column, by date. Vendors mark other days with 0, 1 or an empty cell."""
    ratios = cells.map({text: parse_ratio(text) for text in cells.unique()}).astype(float)
    return ratios.set_axis(days[cells.index]).loc[lambda own: own.notna() & (own != 1) & own.index.notna()]
