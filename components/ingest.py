"""Reads the user's file, splits it, and describes it. Like every component, it imports what is slow late."""

import logging

from cganuc_tf.components.artifact_types import PriceData, TableData
from cganuc_tf.components.spec import Input, Output, Source, component
from cganuc_tf.data.options import PriceOptions, TableOptions

logger = logging.getLogger(__name__)


@component
def ingest_prices(
    source: Input[Source],
    data: Output[PriceData],
    *,
    name: str,
    options: PriceOptions,
    test_from: str | None,
    horizon: int,
    window: int | None,
) -> None:
    from cganuc_tf.data.price_dataset import prepare_prices

    dataset = prepare_prices(source.path, name, options, test_from, horizon, window)
    dataset.write(data.path)
    log_notes(dataset.notes)


@component
def ingest_table(
    source: Input[Source], data: Output[TableData], *, name: str, options: TableOptions, seed: int
) -> None:
    from cganuc_tf.data.table_ingest import ingest

    dataset = ingest(source.path, name, options, seed, data.path)
    logger.info("  %s", dataset.task_statement)
    logger.info("  Split %s. --time_column and --group_column change that.", dataset.split_statement)
    log_notes(dataset.notes)


def log_notes(notes: list[str]) -> None:
    """Shows what was skipped or looks suspect, before training starts."""
    for note in notes:
        logger.warning("  Note: %s", note)
