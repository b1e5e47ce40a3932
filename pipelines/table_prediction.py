"""What `cganuc predict` does with a table."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from cganuc_tf.pipelines.arguments import Arguments
from cganuc_tf.pipelines.printing import warn

if TYPE_CHECKING:
    import pandas as pd

    from cganuc_tf.predictor import Predictor

NUMBERS_ANSWERED_AT_ONCE = 750_000  # rows times outputs, with a row's fixed cost counted as ten


def predict(predictor: Predictor, arguments: Arguments) -> Iterator[pd.DataFrame]:
    """Yields the answers a batch at a time."""
    from cganuc_tf.answers import table_answers
    from cganuc_tf.data.table_ingest import naming
    from cganuc_tf.data.tables import table_batches

    inputs, unfamiliar = predictor.coding.schema()["inputs"], 0
    notes, batches = table_batches(
        Path(arguments.data),
        decimal=arguments.decimal,
        date_format=arguments.date_format,
        text_columns=[each["column"] for each in inputs if each["kind"] == "text"],
        number_columns=[each["column"] for each in inputs if each["kind"] == "number"],
        input_columns=[each["column"] for each in inputs],
    )
    warn(notes)
    size = NUMBERS_ANSWERED_AT_ONCE // (10 + predictor.outputs)
    for batch in batches:
        for start in range(0, len(batch), size):
            with naming(Path(arguments.data)):
                answers = table_answers(
                    predictor, batch[start : start + size], arguments.seed, arguments.conformal, arguments.draws
                )
            unfamiliar += int(answers["unfamiliar"].sum())
            yield answers.reset_index(names="row")
    if unfamiliar:
        warn([f"{unfamiliar:,} row(s) are unlike the training rows; see the column 'unfamiliar'."])
