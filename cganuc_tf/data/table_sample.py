"""A uniform random sample of a table that is too large for memory."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cganuc_tf import limits

_FEWEST_ROWS = 20_000  # of however wide a table
_VALUES_THAT_SETTLE_THE_TASK = 3


@dataclass(frozen=True)
class TableSample:
    """Some or all of a table's rows that have a target.

    Attributes:
        frame: The rows in the table's order, indexed by their row in it.
        labelled: How many rows of the whole table have a target.
        unlabelled: How many do not.
        first_unlabelled: The first of those.
        notes: What the reader skipped or assumed.
    """

    frame: pd.DataFrame
    labelled: int
    unlabelled: int
    first_unlabelled: int | None
    notes: list[str] = field(default_factory=list)

    @property
    def is_whole(self) -> bool:
        return len(self.frame) == self.labelled


def rows_in_memory(columns: int) -> int:
    """How many rows of a Parquet table are held at once."""
    return min(limits.MAX_ROWS_IN_MEMORY, max(_FEWEST_ROWS, limits.MAX_CELLS_IN_MEMORY // columns))


def with_target(frame: pd.DataFrame, targets: Sequence[str]) -> pd.Series:
    return frame[list(targets)].notna().all(axis=1)


def sample_table(batches: Iterable[pd.DataFrame], size: int, targets: Sequence[str], seed: int) -> TableSample:
    """Gives each row a random ticket, and keeps the `size` rows with a target that have the lowest."""
    rng = np.random.default_rng([seed, 4])
    pieces: list[pd.DataFrame] = []
    tickets, highest = np.empty(0), 1.0
    labelled, unlabelled, first_unlabelled, distinct = 0, 0, None, None
    for batch in batches:
        drawn, has_target = rng.random(len(batch)), with_target(batch, targets)
        labelled, unlabelled = labelled + int(has_target.sum()), unlabelled + int((~has_target).sum())
        if unlabelled and first_unlabelled is None:
            first_unlabelled = int(has_target.idxmin())
        if len(targets) == 1 and (distinct is None or len(distinct) < _VALUES_THAT_SETTLE_THE_TASK):
            both = pd.concat([distinct, batch[has_target]])
            distinct = both.drop_duplicates(targets[0]).head(_VALUES_THAT_SETTLE_THE_TASK).copy()
        is_kept = has_target.to_numpy() & (drawn < highest)
        pieces.append(batch[is_kept])
        tickets = np.concatenate([tickets, drawn[is_kept]])
        if len(tickets) > 1.25 * size:
            pieces, tickets = _lowest(pieces, tickets, size)
            highest = tickets.max()
    frame = pd.concat(_lowest(pieces, tickets, size)[0])
    if distinct is not None and frame[targets[0]].nunique() < len(distinct):
        # Without its one rare value, a target would pass for a constant, or a count for two classes.
        frame = pd.concat([frame, distinct[~distinct[targets[0]].isin(frame[targets[0]])]]).sort_index()
    return TableSample(frame, labelled, unlabelled, first_unlabelled)


def _lowest(pieces: list[pd.DataFrame], tickets: np.ndarray, size: int) -> tuple[list[pd.DataFrame], np.ndarray]:
    if len(tickets) <= size:
        return pieces, tickets
    is_kept = tickets <= np.partition(tickets, size - 1)[size - 1]
    return [pd.concat(pieces)[is_kept]], tickets[is_kept]
