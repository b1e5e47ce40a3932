"""Carries the split of a sample over to the rows that stream past it."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from cganuc_tf.data.splits import random_groups, row_hashes
from cganuc_tf.data.table_checks import FEWEST_GROUPS
from cganuc_tf.data.table_dataset import TIME_BLOCKS, TableDataset

CALIBRATION_SHARE = 0.1
MOST_CALIBRATION_ROWS = 40_000
COMMON_COPIES = 20  # in the sample. New rows will repeat such a row too, so its copies are no leak.


class StreamedSplit:
    """Says which rows may be streamed, and sets apart the sample's rows on which the model is calibrated.

    Streamed rows train every member of the ensemble, so no member's error on a row of their unit is that of a new
    row. A unit is a group, a stretch of time, or else a row with its copies.

    Args:
        dataset: The split sample.
        sample: Its rows, typed as the batches will be.
        seed: Chooses the calibration rows.

    Attributes:
        calibration_rows: Some of the training rows, by their row in the table.
    """

    def __init__(self, dataset: TableDataset, sample: pd.DataFrame, seed: int) -> None:
        parts = {part: sample.loc[rows.index, rows.columns] for part, rows in dataset.parts.items()}
        training = parts.pop("training")
        held_out = pd.concat([training[:0], *parts.values()])
        self._time_column, self._units = (
            dataset.time_column if dataset.split == "time" else None,
            _units(dataset, training),
        )
        if self._time_column:
            self._end, self._held_out_units = held_out[self._time_column].min(), pd.Index([], np.uint64)
        else:
            self._held_out_units = pd.Index(self._units(held_out)).unique()

        units = self._units(training)
        codes = pd.factorize(units)[0]
        is_common = (np.bincount(codes)[codes] >= COMMON_COPIES) & (self._units is row_hashes)
        chosen = _calibration_positions(np.where(is_common, -1 - np.arange(len(codes)), codes), seed)
        self.calibration_rows = training.index[chosen]
        self._calibration_units = pd.Index(units[chosen[~is_common[chosen]]]).unique()

    def sort(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Two masks: the rows on the training side of the split, and those of them that are streamed."""
        units = self._units(rows)
        if self._time_column:
            is_training = ~(rows[self._time_column] >= self._end).to_numpy()
        else:
            is_training = self._held_out_units.get_indexer(units) < 0
        is_apart = (self._calibration_units.get_indexer(units) >= 0) | rows.index.isin(self.calibration_rows)
        return is_training, is_training & ~is_apart


def _units(dataset: TableDataset, training: pd.DataFrame) -> Callable[[pd.DataFrame], np.ndarray]:
    if dataset.group_column:
        return lambda rows: row_hashes(rows[[dataset.group_column]])
    if dataset.split == "time":
        times = np.sort(training[dataset.time_column].to_numpy())
        starts = np.unique(times[np.arange(TIME_BLOCKS) * len(times) // TIME_BLOCKS])
        if len(starts) >= FEWEST_GROUPS:
            return lambda rows: np.searchsorted(starts[1:], rows[dataset.time_column].to_numpy(), "right")
    return row_hashes


def _calibration_positions(units: np.ndarray, seed: int) -> np.ndarray:
    """Rows from about a tenth of the units, and from at least two, so that each member has some to train on."""
    codes, rng = pd.factorize(units)[0], np.random.default_rng([seed, 5])
    alike = np.zeros_like(codes)
    is_chosen = random_groups(codes, alike, alike, CALIBRATION_SHARE, int(rng.integers(2**31)))
    if len(np.unique(codes[is_chosen])) < 2 and codes.max() >= 2:
        is_chosen |= codes == pd.Series(codes[~is_chosen]).value_counts().idxmin()
    return np.sort(rng.permutation(np.flatnonzero(is_chosen))[:MOST_CALIBRATION_ROWS])
