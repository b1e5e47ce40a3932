"""What a table must be for a model to be trained on it."""

import numpy as np
import pandas as pd

from cganuc_tf.errors import UserError
from cganuc_tf.limits import MAX_CLASSES, MAX_COLUMNS, MAX_ROWS, MAX_TARGETS

FEWEST_ROWS = 10
FEWEST_ROWS_OF_A_CATEGORY = 2
FEWEST_GROUPS = 5


def check_training_table(features: pd.DataFrame, targets: pd.DataFrame, are_classes: bool) -> None:
    """Raises a UserError that names what is wrong with these training rows, if anything is."""
    check_targets(targets, are_classes)
    if are_classes and not 2 <= (count := targets.iloc[:, 0].nunique()) <= MAX_CLASSES:
        raise UserError(
            f"Target {targets.columns[0]!r} has {count:,} class(es) in the training rows; "
            f"it needs from 2 to {MAX_CLASSES:,}. For a number, use regression."
        )
    rows, columns = features.shape
    if rows < FEWEST_ROWS:
        raise UserError(
            f"There are too few rows to train on (n_samples={rows}): at least {FEWEST_ROWS} are needed to hold some "
            "out and measure the uncertainty."
        )
    if not columns:
        raise UserError("The table has no column to predict from, besides the target.")
    sizes = [
        ("rows", rows, MAX_ROWS),
        ("columns", columns, MAX_COLUMNS),
        ("targets", targets.shape[1], MAX_TARGETS),
    ]
    for what, count, limit in sizes:
        if count > limit:
            raise UserError(f"The table has {count:,} {what}; the limit is {limit:,}.")


def check_targets(targets: pd.DataFrame, are_classes: bool) -> None:
    """Refuses targets that are missing, or of the wrong type for the task."""
    if are_classes and targets.shape[1] != 1:
        raise UserError("Classes are predicted for one target at a time. Name a single column.")
    for name, cells in targets.items():
        kind = pd.api.types.infer_dtype(cells.to_numpy())
        is_number = kind in ("floating", "integer", "mixed-integer-float", "decimal", "boolean")
        if not is_number and not (are_classes and kind == "string"):
            wanted = "labels that are all text or all numbers" if are_classes else "numbers, or use classification"
            raise UserError(f"Target {name!r} holds {kind} values. Give {wanted}.")
        unusable = cells.isna().to_numpy()
        if is_number and not unusable.any():
            unusable = np.isinf(cells.to_numpy(np.float64))
        if unusable.any():
            raise UserError(
                f"Target {name!r}, row {cells.index[unusable.argmax()]}: the value is missing (NaN) or infinite. "
                "Mend it, or drop the row."
            )
