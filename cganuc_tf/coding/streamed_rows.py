"""A stored table's training rows, with those on disk encoded a block at a time."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from cganuc_tf.coding.table_fitting import TrainingTable, encode_inputs
from cganuc_tf.coding.tables import TableCoding
from cganuc_tf.data.row_blocks import block_paths, read_block
from cganuc_tf.data.table_dataset import STREAMED_FOLDER, TableDataset
from cganuc_tf.training.tables import StreamedTraining


@dataclass(frozen=True)
class StreamedRows:
    """The `MoreRows` of a table."""

    coding: TableCoding
    paths: list[Path]
    rows: int

    @property
    def blocks(self) -> int:
        return len(self.paths)

    def block(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        rows, coding = read_block(self.paths[number]), self.coding
        rows = rows.take(np.random.default_rng(number).permutation(len(rows)))
        raw = coding.raw_inputs(rows)
        return encode_inputs(coding, raw), coding.encode_targets(rows[coding.target_names], raw)


def read_training_table(directory: Path) -> tuple[TrainingTable, StreamedTraining | None]:
    """Returns the training rows that fit in memory, and the others if the table is streamed."""
    dataset = TableDataset.read(directory)
    # Whole periods are withheld from a streamed table's blocks, so they must be held out whole.
    has_groups = dataset.group_column or dataset.streamed
    table = TrainingTable(
        dataset.features("training"),
        dataset.targets("training"),
        dataset.task == "classification",
        groups=dataset.groups("training") if has_groups else None,
        time_column=dataset.time_column if dataset.time_column in dataset.feature_names else None,
        group_column=dataset.group_column if dataset.group_column in dataset.feature_names else None,
    )
    if dataset.streamed is None:
        return table, None
    open_rows = partial(StreamedRows, paths=block_paths(directory / STREAMED_FOLDER), rows=dataset.streamed.rows)
    return table, StreamedTraining(table.features.index.isin(dataset.streamed.calibration_rows), open_rows)
