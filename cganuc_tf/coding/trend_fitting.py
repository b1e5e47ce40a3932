"""Fits a `Trend`: a Gaussian process on the means of time bins, with the other columns as linear covariates.

Its kernel is a sum of white noise and any of a line, a random walk, a wandering slope and a yearly cycle. The sums are
averaged by their marginal likelihoods, so a steady trend is continued, and a wandering level is held with a growing
variance. Choosing the best sum would take a random walk's chance shape for a trend or a cycle.
"""

from itertools import product

import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import linalg, optimize, special

from cganuc_tf.coding.trend import HARMONIC_COUNT, Trend, compute_harmonics

MAX_BIN_COUNT = 100
MIN_BIN_COUNT = 4
MIN_BIN_ROW_COUNT = 3
MAX_ROW_COUNT = 200_000
MAX_COVARIATE_COUNT = 100
MIN_CYCLE_COUNT = 1.25  # years of data that can tell a cycle from a trend
MIN_LOG_LIKELIHOOD_GAIN = 3.0  # over white noise alone
# For the line, the walk, the wandering slope, the cycle and the white noise.
START_VARIANCES = np.array([1.0, 0.01, 0.1, 0.01, 1e-3])
LOG_PRIOR_PENALTIES = np.array([1.0, 0.5, 1.0, 2.0, 0.0])
MIN_NOISE_VARIANCE = 1e-8
TRUSTED_DISTANCE = 0.25  # spans; beyond it the trend may change in ways that the training period never showed
OUTER_DISTANCES = np.geomspace(0.005, 1, 14)


def fit_trend(name: str, times: np.ndarray, year: float, covariates: np.ndarray, targets: np.ndarray) -> Trend | None:
    """Fits each output's trend. Returns None if there are too few distinct times.

    Args:
        name: The time column's input name.
        times: float64 `[rows]`, NaN where missing.
        year: A year in the units of `times`, or 0 if they are not dates.
        covariates: `[rows, columns]` standardized inputs that do not restate `times`.
        targets: `[rows, outputs]` in the networks' units, NaN on a point mass. Classes give no outputs.
    """
    distinct = np.unique(times[~np.isnan(times)])
    if len(distinct) < MIN_BIN_COUNT:
        return None
    span = float(np.ptp(distinct))
    positions, step = (times - distinct[0]) / span, float(np.median(np.diff(distinct))) / span
    year = year if span >= MIN_CYCLE_COUNT * year and step * span < year / 3 else 0.0
    knots = np.r_[-OUTER_DISTANCES[::-1], np.linspace(0, 1, MAX_BIN_COUNT + 1), 1 + OUTER_DISTANCES]
    distances = np.maximum(np.abs(knots - 0.5) - 0.5, 0)
    levels, stddevs, harmonics = [], [], []
    for column in targets.T:
        rows = np.flatnonzero(~np.isnan(positions + column))
        rows = rows[:: 1 + len(rows) // MAX_ROW_COUNT]
        process = _TrendProcess(positions[rows], span / year if year else 0, covariates[rows], column[rows])
        level, variance, cycle = process.forecast(knots)
        slope = abs(level[-1] - level[-2]) / (knots[-1] - knots[-2])
        distant_stddev = (0.1 + slope / 3) * np.maximum(distances - TRUSTED_DISTANCE, 0)
        levels.append(level.tolist())
        stddevs.append((np.sqrt(variance + distant_stddev**2) * (distances > 0)).tolist())
        harmonics.append(cycle.tolist())
    return Trend(name, float(distinct[0]), span, step, year, knots.tolist(), levels, stddevs, harmonics)


class _TrendProcess:
    """One output's process. `cycle_count` is the number of years from position 0 to 1, or 0 for no cycle."""

    def __init__(self, positions: np.ndarray, cycle_count: float, covariates: np.ndarray, targets: np.ndarray) -> None:
        targets = _clip_outliers(targets.astype(np.float64))
        bins = _assign_bins(positions)
        table = np.column_stack([targets, _select_covariates(covariates, targets)])
        self.counts, self.means = np.bincount(bins), pd.DataFrame(table).groupby(bins).mean().to_numpy()
        self.positions = np.bincount(bins, positions) / self.counts
        harmonics = _compute_cycle_basis(positions, cycle_count)
        self.harmonics = pd.DataFrame(harmonics).groupby(bins).mean().to_numpy()
        within = np.column_stack([table - self.means[bins], positions - self.positions[bins]])
        products = within.T @ within
        # The slope within the bins is a nuisance, so it is projected out.
        self.products = (products - np.outer(products[-1], products[-1]) / (products[-1, -1] + 1e-12))[:-1, :-1]
        self.within_count = len(targets) - len(self.counts)
        self.cycle_weights = np.tile(1 / np.arange(1, HARMONIC_COUNT + 1) ** 2, 2)
        cycle = (self.harmonics * self.cycle_weights) @ self.harmonics.T
        self.kernels = np.stack([*_compute_level_kernels(self.positions, self.positions), cycle, np.eye(len(cycle))])
        self.cycle_count, self.noise_variance, self.residuals = cycle_count, 1.0, self.means[:, 0]

    def forecast(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the level at these positions, the variance of level and cycle, and the cycle's coefficients."""
        no_trend = np.zeros_like(positions), np.zeros_like(positions), np.zeros(2 * HARMONIC_COUNT)
        if len(self.counts) < MIN_BIN_COUNT:
            return no_trend
        self._fit_covariates(START_VARIANCES)
        self._fit_covariates(self._fit_variances(np.ones(len(self.kernels)))[0])
        # A wandering slope comes only with a walk. The first sum is white noise alone.
        choices = product((0, 1), ((0, 0), (1, 0), (1, 1)), (0, 1) if self.cycle_count else (0,))
        sums = np.array([[line, *walks, cycle, 1] for line, walks, cycle in choices])
        fitted, losses = zip(*map(self._fit_variances, sums), strict=True)
        if losses[0] - min(losses) < MIN_LOG_LIKELIHOOD_GAIN:
            return no_trend
        weights = special.softmax(-np.array(losses) - sums @ LOG_PRIOR_PENALTIES)
        harmonics = _compute_cycle_basis(positions, self.cycle_count)
        predictions = (self._predict(variances, positions, harmonics) for variances in fitted)
        levels, own_variances, cycles = map(np.array, zip(*predictions, strict=True))
        means = levels + cycles @ harmonics.T
        return weights @ levels, weights @ (own_variances + (means - weights @ means) ** 2), weights @ cycles

    def _predict(self, variances: np.ndarray, positions: np.ndarray, harmonics: np.ndarray) -> tuple[np.ndarray, ...]:
        factor = linalg.cho_factor(self._compute_covariance(variances))
        weights, weighted_harmonics = (
            linalg.cho_solve(factor, self.residuals),
            variances[3] * self.cycle_weights * harmonics,
        )
        level_cross, level_own = (
            1 + np.tensordot(variances[:3], _compute_level_kernels(positions, others), 1)
            for others in (self.positions, positions)
        )
        cross = level_cross + weighted_harmonics @ self.harmonics.T
        prior_variance = np.diag(level_own) + (weighted_harmonics * harmonics).sum(axis=1)
        variance = prior_variance - np.einsum("ij,ji->i", cross, linalg.cho_solve(factor, cross.T))
        return (
            level_cross @ weights,
            np.maximum(variance, 0),
            variances[3] * self.cycle_weights * (weights @ self.harmonics),
        )

    def _compute_covariance(self, variances: np.ndarray) -> np.ndarray:
        return 1 + np.tensordot(variances, self.kernels, 1) + np.diag(self.noise_variance / self.counts)

    def _fit_covariates(self, variances: np.ndarray) -> None:
        """Generalized ridge regression, from the variation within the bins and between them."""
        for _ in range(2):
            between = self.means.T @ np.linalg.solve(self._compute_covariance(variances), self.means)
            products = self.products / self.noise_variance + between
            ridge = np.eye(len(products) - 1) * len(products)
            combination = np.r_[1, -np.linalg.solve(products[1:, 1:] + ridge, products[1:, 0])]
            free_count = max(self.within_count - len(products), self.within_count / 4, 1)
            self.noise_variance = max(combination @ self.products @ combination / free_count, MIN_NOISE_VARIANCE)
        self.residuals = self.means @ combination

    def _fit_variances(self, is_used: np.ndarray) -> tuple[np.ndarray, float]:
        """Returns the variances of the kernels that are used, and minus the log marginal likelihood."""

        def compute_loss(log_variances: np.ndarray) -> tuple[float, np.ndarray]:
            variances = np.exp(log_variances) * is_used
            covariance = self._compute_covariance(variances)
            inverse = np.linalg.inv(covariance)
            weights = inverse @ self.residuals
            gradient = variances * np.tensordot(self.kernels, inverse - np.outer(weights, weights)) / 2
            return (weights @ self.residuals + np.linalg.slogdet(covariance)[1]) / 2, gradient

        result = optimize.minimize(
            compute_loss, np.log(START_VARIANCES), jac=True, bounds=[(-20, 6)] * len(is_used), tol=1e-4
        )
        return np.exp(result.x) * is_used, result.fun


def _compute_cycle_basis(positions: np.ndarray, cycle_count: float) -> np.ndarray:
    return compute_harmonics(tf.constant(positions * cycle_count)).numpy() * bool(cycle_count)


def _compute_level_kernels(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns the `[3, first, second]` covariances of a line, a random walk and an integrated random walk."""
    # Both walks start in the middle and run in both directions, so neither end is favored.
    first, second = first[:, None] - 0.5, second[None] - 0.5
    shorter, longer = np.minimum(np.abs(first), np.abs(second)), np.maximum(np.abs(first), np.abs(second))
    shorter = shorter * (first * second > 0)
    return np.stack([first * second, shorter, shorter**2 * (3 * longer - shorter) / 6])


def _assign_bins(positions: np.ndarray) -> np.ndarray:
    """Returns `[rows]` indices of bins of about equal row counts. Equal times share a bin."""
    bin_count = min(MAX_BIN_COUNT, len(positions) // MIN_BIN_ROW_COUNT)
    ranks = np.searchsorted(np.sort(positions), positions)
    return np.unique(ranks * bin_count // len(positions), return_inverse=True)[1]


def _select_covariates(covariates: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Returns the centered columns that correlate most with the targets, and no more than the rows can fit."""
    centered = covariates - covariates.mean(axis=0)
    relevance = np.abs(targets.astype(np.float32) @ centered) / (centered.std(axis=0) + 1e-6)
    return centered[:, np.argsort(-relevance)[: min(MAX_COVARIATE_COUNT, len(targets) // 5)]]


def _clip_outliers(targets: np.ndarray) -> np.ndarray:
    low, high = np.quantile(targets, [0.02, 0.98])
    return targets.clip(low - (high - low), high + (high - low))
