"""Keeps table models of formats 1 to 4 right on workbooks, whose 20% was then read as 0.2 and is now read as 20."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd

from cganuc_tf.coding.tables import TableCoding, list_number_parts

_MAX_MEDIAN_FRACTION = 2.0  # A training median above 200% shows that the unit was probably percentage points.


class LegacyTableCoding(TableCoding):
    """A coding that was fitted before workbooks' percentages were scaled."""

    def raw_inputs(self, frame: pd.DataFrame) -> dict[str, np.ndarray]:
        """Restores the stored fractions of the columns that `read_table` lists in `attrs["percent_columns"]`."""
        names = [name for name in frame.attrs.get("percent_columns", ()) if name in frame]
        return super().raw_inputs(frame.assign(**{name: self._restore_fractions(frame[name]) for name in names}))

    def _restore_fractions(self, cells: pd.Series) -> pd.Series:
        if cells.dtype.kind not in "if":
            return cells.astype(object).map(_convert_percent_text)
        median = abs(self._get_training_medians().get(cells.name, 0.0))
        # A model trained on CSV has points. The column takes the unit that is nearer to the median on a log scale.
        is_in_points = median > _MAX_MEDIAN_FRACTION and (cells.abs() / 100).median() < median / 10
        return cells if is_in_points else cells / 100

    def _get_training_medians(self) -> dict[object, float]:
        names = [self.get_column_name(input_name) for input_name, _ in list_number_parts(self.columns)]
        return {names[index]: median for index, median in zip(self.numbers.kept, self.numbers.centres, strict=True)}


def _convert_percent_text(cell: object) -> object:
    if isinstance(cell, str) and (match := re.fullmatch(r"(-?\d+(?:\.\d+)?)%", cell)):
        return float(Decimal(match[1]) / 100)
    return cell
