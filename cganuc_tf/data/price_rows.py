"""Which windows of closes a price model trains on."""

import numpy as np
import pandas as pd

from cganuc_tf.data.price_windows import windows_ending_at

BLOCKS = 60
MOST_ROWS = 80_000  # beyond this, days are skipped evenly: neighbours share most of their outcomes
MOST_ROWS_IN_BLOCK = 200  # so that a few thousand validation rows still span many blocks


def training_spans(
    histories: list[pd.Series], horizon: int, window: int, memory: int, with_gaps: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`[rows, window + horizon]` closes, the block of dates that each row's origin lies in, and its age in days.

    Symbols move together, so a block is held out for all of them at once. Gaps keep outcomes in their block.
    """
    first = window - memory - 1
    calendar = np.unique(np.concatenate([closes.index[first:-horizon] for closes in histories]))
    windows = sum(len(closes) - first - horizon for closes in histories)
    stride = -(-windows // MOST_ROWS)
    days_in_block = max(len(calendar) // max(BLOCKS, windows // stride // MOST_ROWS_IN_BLOCK), 4 * horizon)
    spans, days = [], []
    for position, closes in enumerate(histories):
        day = np.searchsorted(calendar, closes.index[first:])
        rows = np.arange(position % stride, len(day) - horizon, stride)
        if with_gaps:
            rows = rows[day[rows] // days_in_block == day[rows + horizon - 1] // days_in_block]
        spans.append(windows_ending_at(closes.to_numpy(), first + rows + horizon, window + horizon, memory))
        days.append(day[rows])
    return np.concatenate(spans), np.concatenate(days) // days_in_block, len(calendar) - np.concatenate(days)
