"""Finds the rows that show what a sample missed, so that the model's coding covers the whole table."""

import numpy as np
import pandas as pd

from cganuc_tf.data.table_checks import FEWEST_ROWS_OF_A_CATEGORY
from cganuc_tf.limits import MAX_CATEGORIES, MAX_CLASSES


class RareRows:
    """Keeps, of the rows that it is shown, those with a new extreme, a first gap, a first fraction or a new value.

    Args:
        sample: The rows already known, typed as the others will be.
        features: The columns to predict from.
        targets: The columns to predict. Each of their values counts as long as they have few.
        are_classes: Whether the target is a class.
    """

    def __init__(self, sample: pd.DataFrame, features: list[str], targets: list[str], are_classes: bool) -> None:
        self._columns = [*features, *targets]
        self._known_rows, self._record_rows = sample.index, sample.iloc[:0]
        self._records: dict[tuple[str, str], float] = {}
        self._holders: dict[tuple[str, str], int] = {}
        self._value_rows: list[pd.DataFrame] = []
        self._counts: dict[str, pd.Series] = {}
        self._room: dict[str, int] = {}
        texts = [name for name in features if sample[name].dtype.kind == "O"]
        for name in (*targets, *texts):
            counts = sample[name].value_counts()
            if name in texts:  # Past this, a category counts as one of the rare ones.
                common = int((counts >= FEWEST_ROWS_OF_A_CATEGORY).sum())
                room = min(len(sample) // 4 // len(texts), MAX_CATEGORIES - common)
            else:
                has_few_values = are_classes or len(counts) <= min(MAX_CLASSES, len(sample) // 10)
                room = (MAX_CLASSES + 1) * FEWEST_ROWS_OF_A_CATEGORY if has_few_values else 0
            if room > 0:
                self._counts[name], self._room[name] = counts, room
        self._watch_records(sample)

    def watch(self, rows: pd.DataFrame) -> None:
        rows = rows[self._known_rows.get_indexer(rows.index) < 0]
        self._watch_records(rows)
        for name, counts in self._counts.items():
            if not self._room[name]:
                continue
            values = rows[name].dropna()
            seen = counts.reindex(values, fill_value=0).to_numpy()
            values, seen = values[seen < FEWEST_ROWS_OF_A_CATEGORY], seen[seen < FEWEST_ROWS_OF_A_CATEGORY]
            new = values[seen + values.groupby(values).cumcount() < FEWEST_ROWS_OF_A_CATEGORY].head(self._room[name])
            if len(new):
                self._counts[name] = pd.concat([counts, new.value_counts()]).groupby(level=0, sort=False).sum()
                self._room[name] -= len(new)
                self._value_rows.append(rows.loc[new.index])

    def rows(self) -> pd.DataFrame:
        found = pd.concat([self._record_rows, *self._value_rows])
        return found[~found.index.duplicated() & ~found.index.isin(self._known_rows)].sort_index()

    def _watch_records(self, rows: pd.DataFrame) -> None:
        holders = {}
        for name in self._columns:
            for trait, (score, position) in _best_scores(rows[name]).items():
                if score > self._records.get((name, trait), -np.inf):
                    self._records[name, trait], holders[name, trait] = score, rows.index[position]
        self._holders |= holders
        candidates = pd.concat([self._record_rows, rows[rows.index.isin(holders.values())]])
        self._record_rows = candidates[candidates.index.isin(self._holders.values())]


def _best_scores(values: pd.Series) -> dict[str, tuple[float, int]]:
    """For each trait that some value has, how much of it the foremost has, and where that is."""
    is_gap = values.isna().to_numpy()
    scores = {"gap": is_gap} if is_gap.any() else {}
    if values.dtype.kind != "O" and not is_gap.all():
        numbers = np.where(is_gap, np.nan, values.to_numpy().astype(np.float64))
        scores |= {"high": numbers, "low": -numbers, "fraction": numbers > np.floor(numbers)}
    positions = {trait: int(np.nanargmax(each)) for trait, each in scores.items()}
    return {trait: (float(scores[trait][position]), position) for trait, position in positions.items()}
