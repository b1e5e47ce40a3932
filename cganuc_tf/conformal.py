"""Split conformal prediction: intervals and class sets with a finite-sample guarantee.

If new rows are exchangeable with the `n` rows that training never saw, the answer at a level holds the
outcome with at least that probability, whatever the model's faults.
"""

from dataclasses import replace

import numpy as np
import tensorflow as tf

from cganuc_tf.coding.tables import TableCoding
from cganuc_tf.distribution import conformal_rank
from cganuc_tf.errors import UserError
from cganuc_tf.predictor import Arrays, Predictor
from cganuc_tf.summaries import LEVELS


def conformalize(predictor: Predictor, raw: Arrays, targets: np.ndarray) -> Predictor:
    """Scores rows that training never saw. `targets` is `[rows, outputs]` numbers, or `[rows, 1]` labels."""
    answers = predictor.summarise(raw)
    if (classes := predictor.coding.classes) is not None:
        is_true = targets.astype(object) == np.array(classes, object)
        scores = 1 - (answers["probabilities"] * is_true).sum(axis=1, keepdims=True)
    else:
        median, down, up = _reaches(predictor, answers)
        scores = np.maximum((median - targets) / down, (targets - median) / up)
    return replace(predictor, conformal_scores=np.sort(scores.astype(np.float64), axis=0).T.tolist())


def conformal_interval(predictor: Predictor, answers: Arrays, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Lower and upper ends `[rows, outputs]`, from `Predictor.summarise`. The guarantee is for each output alone."""
    stretch = _threshold(predictor, level)
    median, down, up = _reaches(predictor, answers)
    stretch = stretch * (1 + 1e-9)  # an outcome that ties with an end must not be rounded out
    assert isinstance(predictor.coding, TableCoding)
    ends = np.stack([median - stretch * down, median + stretch * up])
    # Rounding is monotonic, so every possible outcome between the ends stays between them.
    snapped = [support.snap(tf.constant(ends[..., index])) for index, support in enumerate(predictor.coding.supports)]
    lower, upper = np.stack(snapped, axis=-1)
    return lower, upper


def conformal_set(predictor: Predictor, probabilities: np.ndarray, level: float) -> np.ndarray:
    """`[rows, classes]` booleans. The likeliest class is always in, so no set is empty."""
    is_likeliest = probabilities == probabilities.max(axis=1, keepdims=True)
    return (1 - probabilities <= _threshold(predictor, level)) | is_likeliest


def _reaches(predictor: Predictor, answers: Arrays) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The median, and how far the central 90% reaches below and above it."""
    low, median, high = (answers["quantiles"][:, LEVELS.index(level)] for level in (0.05, 0.5, 0.95))
    least = np.array(predictor.coding.resolution) / 2 + 0.05 * (high - low)
    return median, median - low + least, high - median + least


def _threshold(predictor: Predictor, level: float) -> np.ndarray:
    if not predictor.conformal_scores:
        raise UserError(
            "This model kept no rows for conformal answers. Fit it with conformal_share=0.2, or run with --conformal."
        )
    scores = np.array(predictor.conformal_scores)
    return scores[:, conformal_rank(scores.shape[1], level) - 1]
