"""Sampling error: bootstrap intervals, paired differences, and exact intervals of shares."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import ndimage, special

from cganuc_tf.evaluation import scores

N_RESAMPLES = 1000
MOST_UNITS = 2000  # beyond this, independent rows or groups are resampled in random batches


@dataclass(frozen=True)
class Estimate:
    """A number and its interval. NaN stands for what the rows at hand cannot tell."""

    value: float
    low: float = np.nan
    high: float = np.nan

    def clipped(self, lowest: float, highest: float) -> Estimate:
        """The same estimate, with its interval kept to the values that are possible."""
        return Estimate(self.value, *np.clip([self.low, self.high], lowest, highest).tolist())


type Scoreboard = dict[str, dict[str, Estimate]]  # model -> metric -> estimate


def share_estimate(share: float, n_rows: float, confidence: float = 0.95) -> Estimate:
    """The Clopper-Pearson interval of a share seen in `n_rows` independent rows, a whole number or not."""
    hits, misses, tail = share * n_rows, (1 - share) * n_rows, (1 - confidence) / 2
    low = special.betaincinv(hits, misses + 1, tail) if hits else 0.0
    high = special.betaincinv(hits + 1, misses, 1 - tail) if misses else 1.0
    return Estimate(share, float(low), float(high))


class Bootstrap:
    """Resamples held-out rows in a way that respects their dependence. Every score sees the same resamples.

    Args:
        n_rows: The number of rows.
        overlap: For rows in time order, how many successive outcomes share a day: the horizon. Rows are
            then resampled in circular blocks, long enough to span clusters of volatility too.
        groups: `[rows]`; rows of one group are resampled together. With `overlap` they are dates, or
            other labels that sort in time order.

    Attributes:
        effective_rows: The number of independent rows that these are worth at the least.
        clusters: `[rows]` indices from 0. Rows that share one may be perfectly dependent.
    """

    def __init__(self, n_rows: int, *, overlap: int | None = None, groups: np.ndarray | None = None) -> None:
        rng = np.random.default_rng(0)
        self._block = 1
        if overlap is not None:
            self._unit = np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
            n_dates = int(self._unit.max()) + 1
            self._block = min(n_dates, max(4 * overlap, round(n_dates ** (1 / 3))))
            self.effective_rows, self.clusters = max(n_dates / overlap, 1.0), self._unit // overlap
        else:
            labels = pd.Series(np.arange(n_rows) if groups is None else groups)
            group = pd.factorize(labels, use_na_sentinel=False)[0]
            self._unit = rng.permutation(group.max() + 1)[group] % MOST_UNITS
            self.effective_rows, self.clusters = float(n_rows**2 / (np.bincount(group) ** 2).sum()), group
        n_units = self._unit.max() + 1
        self._n_picks = round(n_units / self._block)
        picks = rng.integers(n_units, size=(N_RESAMPLES, self._n_picks))
        self._counts = np.array([np.bincount(row, minlength=n_units) for row in picks], np.float64)
        self._sizes = self._resampled_sums(np.ones(n_rows))

    def _resampled_sums(self, values: np.ndarray) -> np.ndarray:
        sums = np.bincount(self._unit, weights=values)
        return self._counts @ ndimage.convolve1d(sums, np.ones(self._block), mode="wrap")

    def estimate(
        self, statistic: Callable[..., np.ndarray], *columns: np.ndarray, confidence: float = 0.95
    ) -> Estimate:
        """A function of the means of some `[rows]` columns, with a percentile interval."""
        value = float(statistic(*(column.mean() for column in columns)))
        if self._n_picks < 2:
            return Estimate(value)
        resampled = statistic(*(self._resampled_sums(column) / self._sizes for column in columns))
        upper, freedom = (1 + confidence) / 2, self._n_picks - 1
        # Percentile intervals are too narrow on few rows or blocks: widen them as Student's t does.
        widening = special.stdtrit(freedom, upper) / special.ndtri(upper) * np.sqrt(self._n_picks / freedom)
        bounds = value + widening * (np.quantile(resampled, [1 - upper, upper]) - value)
        return Estimate(value, *bounds.tolist())

    def mean(self, values: np.ndarray, confidence: float = 0.95) -> Estimate:
        """The mean of `[rows]` values."""
        return self.estimate(np.asarray, values, confidence=confidence)

    def share(self, hits: np.ndarray) -> Estimate:
        """The share of `[rows]` booleans that are true."""
        if hits.all() or not hits.any():  # every resample would agree
            return share_estimate(float(hits.mean()), self.effective_rows)
        return self.mean(hits).clipped(0, 1)

    def difference(self, first: np.ndarray, second: np.ndarray, confidence: float = 0.95) -> Estimate:
        """The mean of `first - second`, two models' `[rows]` scores on the same rows."""
        return self.mean(np.subtract(first, second, dtype=np.float64), confidence)

    def correlation(self, first: np.ndarray, second: np.ndarray) -> Estimate:
        """Pearson's correlation of two `[rows]` arrays."""
        if np.isnan(scores.correlation(first, second)):
            return Estimate(np.nan)
        a, b = first - first.mean(), second - second.mean()
        with np.errstate(invalid="ignore", divide="ignore"):  # a resample of few rows may be constant
            return self.estimate(
                lambda a, b, ab, aa, bb: (ab - a * b) / np.sqrt((aa - a**2) * (bb - b**2)),
                *(a, b, a * b, a**2, b**2),
            ).clipped(-1, 1)


def paired_differences(losses: dict[str, dict[str, np.ndarray]], model: str, bootstrap: Bootstrap) -> Scoreboard:
    """One model's scores less those of each other model, from model -> metric -> `[rows]` scores."""
    return {
        name: {metric: bootstrap.difference(losses[model][metric], rows) for metric, rows in own.items()}
        for name, own in losses.items()
        if name != model
    }
