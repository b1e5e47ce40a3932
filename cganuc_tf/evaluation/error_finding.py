"""How well a classifier knows its errors, as values for each row, so that two can be compared in pairs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import stats

from cganuc_tf.evaluation import scores


def auroc_by_row(uncertainty: np.ndarray, correct: np.ndarray) -> np.ndarray:
    """`[rows]` values with the error AUROC as their mean and its sampling error, by DeLong's placements.

    They are NaN unless there are right and wrong answers.
    """
    auroc, values = scores.error_auroc(uncertainty, correct), np.full(len(correct), np.nan)
    if np.isfinite(auroc):
        ranks = stats.rankdata(uncertainty)
        for own, is_wrong in (correct, False), (~correct, True):
            others_below = (ranks[own] - stats.rankdata(uncertainty[own])) / (~own).sum()
            values[own] = auroc + ((others_below if is_wrong else 1 - others_below) - auroc) / own.mean()
    return values


def ece_by_row(confidence: np.ndarray, correct: np.ndarray) -> np.ndarray:
    """`[rows]` values with the ECE as their mean: each row's gap, signed as its bin's."""
    bins, gaps = scores.confidence_bins(confidence), correct - confidence.astype(np.float64)
    return gaps * np.sign(np.bincount(bins, gaps))[bins]


@dataclass(frozen=True)
class Judged:
    """One model's answers under one measure of uncertainty. All are `[rows]`."""

    correct: np.ndarray
    confidence: np.ndarray
    nll: np.ndarray
    uncertainty: np.ndarray

    @classmethod
    def of(cls, probabilities: np.ndarray, actual: np.ndarray, uncertainty: np.ndarray) -> Self:
        correct, nll = scores.is_correct(probabilities, actual), scores.nll(probabilities, actual)
        return cls(correct, probabilities.max(axis=1), nll, uncertainty.astype(np.float64))

    def by_row(self) -> dict[str, np.ndarray]:
        """For each metric, `[rows]` values whose mean it is."""
        return {
            "accuracy": self.correct.astype(np.float64),
            "nll": self.nll,
            "ece": ece_by_row(self.confidence, self.correct),
            "error_auroc": auroc_by_row(self.uncertainty, self.correct),
        }

    def summary(self) -> dict[str, float]:
        """Those metrics, the mean uncertainty, and Welch's t of wrong against right answers' uncertainty."""
        values = {metric: float(rows.mean()) for metric, rows in self.by_row().items()}
        sides = [self.uncertainty[~self.correct], self.uncertainty[self.correct]]
        error = np.sqrt(sum(side.var(ddof=1) / len(side) for side in sides)) if min(map(len, sides)) > 1 else 0
        welch_t = (sides[0].mean() - sides[1].mean()) / error if error else np.nan
        return values | {"uncertainty": float(self.uncertainty.mean()), "welch_t": float(welch_t)}
