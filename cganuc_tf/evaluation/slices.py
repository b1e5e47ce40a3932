"""Calibration within slices of the rows, where an overall average can hide faults."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cganuc_tf.evaluation import plots
from cganuc_tf.evaluation.comparison import Estimate, share_estimate
from cganuc_tf.evaluation.formatting import number_style
from cganuc_tf.evaluation.sections import Cell, Plot, Section, Table, estimate_cell

SLICES_PER_COLUMN = 4
LEAST_ROWS_PER_SLICE = 10
MOST_COLUMNS_SHOWN = 5
MOST_COLUMNS_SEARCHED = 100


@dataclass(frozen=True)
class Slice:
    """Some rows, the share of them that the model expected to get right, and the share that it did."""

    label: str
    n_rows: int
    expected: float
    observed: Estimate

    @property
    def surprise(self) -> float:
        return abs(self.observed.value - self.expected) / (self.observed.high - self.observed.low)


def split_column(column: pd.Series) -> dict[str, np.ndarray]:
    """Label -> `[rows]` mask: quartiles of numbers and dates, else the commonest values; and the missing."""
    present = column.notna().to_numpy()
    if column.dtype.kind in "iufMm" and column.nunique() > SLICES_PER_COLUMN:
        # Ties share a rank, so that no value lies in two slices.
        ranks = column.rank().to_numpy(np.float64, na_value=np.nan)
        part = (ranks - 1) * SLICES_PER_COLUMN // present.sum()
        masks: dict[str, np.ndarray] = {}
        for index in np.unique(part[present]):
            values = column[part == index]
            masks[_span(values.min(), values.max(), taken=masks)] = part == index
    else:
        text = column.astype("string")
        common = text.value_counts().index[:SLICES_PER_COLUMN]
        masks = {value: text.isin([value]).to_numpy(bool) for value in common}
        masks["(other)"] = present & ~text.isin(common).to_numpy(bool)
    masks["(missing)"] = ~present
    return {label: mask for label, mask in masks.items() if mask.sum() >= LEAST_ROWS_PER_SLICE}


def _span(low: Any, high: Any, taken: dict[str, np.ndarray]) -> str:
    style = "%Y-%m-%d" if isinstance(low, pd.Timestamp) else ""
    if isinstance(low, float | np.floating):
        style = number_style(float(low), high, digits=3)
    rounded = f"{low:{style}}" if low == high else f"{low:{style}} to {high:{style}}"
    return f"{low} to {high}" if rounded in taken else rounded


def find_slices(features: pd.DataFrame, hits: np.ndarray, expected: np.ndarray, effective_rows: float) -> list[Slice]:
    """The slices of the columns along which calibration is worst.

    Args:
        features: One row for each held-out row.
        hits: `[rows]` booleans: the interval covered the outcome, or the class was right.
        expected: `[rows]`, the model's own probability of a hit.
        effective_rows: The number of independent rows that all rows are worth.
    """

    def measure(label: str, mask: np.ndarray) -> Slice:
        observed = share_estimate(float(hits[mask].mean()), effective_rows * mask.mean())
        return Slice(label, int(mask.sum()), float(expected[mask].mean()), observed)

    columns = [
        [measure(f"{name}: {label}", mask) for label, mask in masks.items()]
        for name, column in features.iloc[:, :MOST_COLUMNS_SEARCHED].items()
        if len(masks := split_column(column)) > 1
    ]
    columns.sort(key=lambda slices: -max(part.surprise for part in slices))
    return [part for slices in columns[:MOST_COLUMNS_SHOWN] for part in slices]


def slice_sections(slices: list[Slice], measure: str, suffix: str = "") -> list[Section]:
    """A plot and a table of the slices, if there are any. `suffix` names the target among several."""
    if not slices:
        return []
    figure = plots.slice_intervals([(part.label, part.expected, part.observed) for part in slices], measure)
    caption = (
        f"{measure} in the columns where it strays furthest from what the model expects (black marks). "
        "Bars are 95% intervals, red where they miss; the worst of many slices will miss by chance."
    )
    rows = [
        [
            Cell(part.label),
            Cell(f"{part.n_rows:,}"),
            Cell(f"{part.expected:.1%}"),
            estimate_cell(part.observed, ".1%"),
        ]
        for part in slices
    ]
    table = Table("The slices as numbers", ["", "Rows", "Expected", measure], rows, folded=True)
    return [Section(f"Calibration by slice{suffix}", [Plot(f"slices{suffix}", caption, figure)], [table])]
