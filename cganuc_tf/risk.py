"""Value at risk and expected shortfall, as losses: 0.03 is a fall of 3%."""

import math

import numpy as np

from cganuc_tf.errors import UserError
from cganuc_tf.summaries import quantiles

RISK_LEVELS = (95, 99)  # percent
MIN_RISK_DRAWS = 1000  # the 99% expected shortfall is then the mean of ten draws


def risk_columns(draws: np.ndarray) -> dict[str, np.ndarray]:
    """`var_95`, `es_95`, `var_99` and `es_99`, each `[rows, outputs]`, from `[rows, draws, outputs]` returns.

    The value at risk is the loss that is passed with the remaining chance, and the shortfall is the mean loss
    when it is: the mean of the draws beyond it.
    """
    if draws.shape[1] < MIN_RISK_DRAWS:
        raise UserError(f"Expected shortfall needs at least {MIN_RISK_DRAWS:,} draws; got {draws.shape[1]:,}.")
    ordered, columns = np.sort(draws, axis=1), {}
    for level in RISK_LEVELS:
        tail = (100 - level) / 100
        beyond = math.floor(round(tail * (draws.shape[1] + 1), 9))
        columns[f"var_{level}"] = -quantiles(np, ordered, [tail])[:, 0]
        columns[f"es_{level}"] = -ordered[:, :beyond].mean(axis=1)
    return columns
