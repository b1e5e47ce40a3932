"""GJR-GARCH(1,1) on daily log returns, the standard model of volatility: with a skewed t, or with past shocks."""

import itertools
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from arch import arch_model
from scipy import ndimage, signal, special, stats

from cganuc_tf.data.price_windows import LARGEST_LOG_RETURN
from cganuc_tf.errors import UserError

MIN_TRAINING_PRICES = 20
MIN_SUSPENSION_DAYS = 60  # longer than the runs of zero returns in illiquid prices
PLAIN_START = (0.02, 0.04, 0.04, 0.92, 6.0, 0.0)  # all parameters but the mean, for returns of variance 1
SHOCK_STDDEV_RANGE = (0.5, 2.0)  # of a valid fit's standardized residuals, which should have 1
GRID_NEWS_WEIGHTS = (0.0, 0.02, 0.05, 0.1, 0.2)
GRID_PERSISTENCES = (0.5, 0.8, 0.9, 0.95, 0.98, 0.995)


@dataclass(frozen=True)
class Garch:
    """Parameters in `arch`'s order. A return is `mean + residual`, and the residual `stddev * shock`."""

    mean: float
    omega: float
    alpha: float
    gamma: float
    beta: float
    degrees_of_freedom: float = np.nan
    skew: float = np.nan

    def news(self, residuals: np.ndarray) -> np.ndarray:
        """Tomorrow's variance is this plus `beta` times today's."""
        return self.omega + (self.alpha + self.gamma * (residuals < 0)) * residuals**2

    def variances(self, returns: np.ndarray, first_variance: float) -> np.ndarray:
        """`[days]` returns to `[days + 1]` variances; that of day `t` is known from `returns[:t]`.

        `arch`'s own filter takes its starting value and its bounds from the whole series, future included.
        """
        return signal.lfilter([1], [1, -self.beta], np.r_[first_variance, self.news(returns - self.mean)])

    def standardize_returns(self, returns: np.ndarray) -> np.ndarray:
        """Returns the `[days]` shocks behind returns whose variance is near 1."""
        return (returns - self.mean) / np.sqrt(self.variances(returns, first_variance=1.0)[:-1])

    def shocks(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        """Skewed t of mean 0 and variance 1: two halves of a t, far faster than inverting its CDF."""
        nu, skew = self.degrees_of_freedom, self.skew
        shift = 4 * skew * (nu - 2) / (nu - 1) / (special.beta(0.5, nu / 2) * np.sqrt(nu - 2))
        stretch = np.where(rng.random(shape) < (1 - skew) / 2, skew - 1, skew + 1)
        halves = stretch * np.abs(rng.standard_t(nu, shape)) * np.sqrt(1 - 2 / nu)
        return (halves - shift) / np.sqrt(1 + 3 * skew**2 - shift**2)

    def simulate(
        self, variance: float, n_draws: int, horizon: int, rng: np.random.Generator, pool: np.ndarray | None = None
    ) -> np.ndarray:
        """`[n_draws, horizon]` daily returns, given the first day's variance. Shocks come from `pool`, if given."""
        residuals = self.shocks((horizon, n_draws), rng) if pool is None else rng.choice(pool, (horizon, n_draws))
        variances = np.full(n_draws, variance)
        for day in range(horizon):
            residuals[day] *= np.sqrt(variances)
            variances = self.news(residuals[day]) + self.beta * variances
        return self.mean + residuals.T


def fit_garch(returns: np.ndarray) -> tuple[Garch, str | None]:
    """Fits `[days]` returns of variance near 1, and returns the name of any substitute for maximum likelihood.

    On prices that often stand still the t's likelihood is unbounded, and the optimizer stops anywhere. The normal
    quasi-likelihood is bounded, but estimates no shock distribution: a substitute's t parameters are NaN.
    """
    for start in (None, np.r_[returns.mean(), PLAIN_START]):
        if model := _maximize_likelihood(returns, "skewt", start):
            return model, None
    candidates = dict.fromkeys(_create_grid(returns), "a grid search of the normal quasi-likelihood")
    if model := _maximize_likelihood(returns, "normal", None):
        candidates[model] = "normal quasi-likelihood"
    return max(candidates.items(), key=lambda candidate: _compute_quasi_likelihood(candidate[0], returns))


def _maximize_likelihood(returns: np.ndarray, distribution: Any, start: np.ndarray | None) -> Garch | None:
    """Returns None if the optimizer fails, or converges on variances that do not match the returns."""
    specification = arch_model(returns, mean="constant", p=1, o=1, q=1, dist=distribution, rescale=False)
    with warnings.catch_warnings(action="ignore"):  # `fit` edits the filters permanently
        fit = specification.fit(disp="off", starting_values=start, show_warning=False, options={"maxiter": 500})
        model = Garch(*fit.params)
        shock_stddev = model.standardize_returns(returns).std()
    without_dynamics = stats.norm.logpdf(returns, returns.mean(), returns.std()).sum()
    is_valid = not fit.convergence_flag and fit.loglikelihood > without_dynamics - 10
    return model if is_valid and SHOCK_STDDEV_RANGE[0] < shock_stddev < SHOCK_STDDEV_RANGE[1] else None


def _create_grid(returns: np.ndarray) -> list[Garch]:
    """Returns models with the variance of `returns` in the long run. Constant variance is among them."""
    return [
        Garch(
            returns.mean(),
            (1 - persistence) * returns.var(),
            news * (1 - asymmetry),
            2 * news * asymmetry,
            persistence - news,
        )
        for news, persistence, asymmetry in itertools.product(GRID_NEWS_WEIGHTS, GRID_PERSISTENCES, (0.0, 0.5))
    ]


def _compute_quasi_likelihood(model: Garch, returns: np.ndarray) -> float:
    variances = model.variances(returns, first_variance=1.0)[:-1]
    return float(-(np.log(variances) + (returns - model.mean) ** 2 / variances).sum() / 2)


def _drop_suspensions(returns: np.ndarray) -> np.ndarray:
    """Removes long runs of zeros, such as a suspension or back-filled closes, unless too few returns would remain."""
    traded = returns[~ndimage.binary_opening(returns == 0, np.ones(MIN_SUSPENSION_DAYS))]
    return traded if len(traded) >= MIN_TRAINING_PRICES and traded.std() > 0 else returns


class GarchForecaster:
    """Fits once, then simulates from each origin's own volatility.

    Args:
        closes: `[days]`, oldest first.
        train_end: Parameters are fitted on `closes[:train_end]`.

    Attributes:
        notes: The substitute fit, if one was used.
    """

    def __init__(self, closes: np.ndarray, train_end: int) -> None:
        returns = np.diff(np.log(np.asarray(closes, np.float64)))
        past = returns[: train_end - 1]
        if train_end < MIN_TRAINING_PRICES or not past.std() > 0:
            raise UserError(f"GARCH needs at least {MIN_TRAINING_PRICES} training prices, and they must move.")
        past = _drop_suspensions(past)
        self.scale = past.std()
        self.model, self.substitute = fit_garch(past / self.scale)
        note = (
            f"The GARCH baseline has no valid skewed-t fit on these prices. It was fitted by {self.substitute}, "
            "and draws its shocks from its own past residuals."
        )
        self.notes = [note] if self.substitute else []
        self.variances = self.model.variances(returns / self.scale, first_variance=1.0)
        self.past_shocks = self.model.standardize_returns(past / self.scale)

    def draws(self, origins: np.ndarray, horizon: int, n_draws: int, seed: int, historical: bool = False) -> np.ndarray:
        """Simulates paths.

        Args:
            origins: `[rows]` positions `c`; the volatility at `c` comes from `closes[:c + 1]`.
            horizon: Days ahead.
            n_draws: Draws for each origin.
            seed: With the origin, it settles that origin's noise.
            historical: Filtered historical simulation: the training period's own shocks in place of the t.

        Returns:
            float32 `[rows, n_draws, horizon]`: simple returns `p[c + k] / p[c] - 1` for `k` from 1 to `horizon`.
        """
        draws = np.empty((len(origins), n_draws, horizon), np.float32)
        pool = self.past_shocks if historical or self.substitute else None
        for row, origin in enumerate(origins):
            rng = np.random.default_rng([seed, origin])
            paths = self.scale * self.model.simulate(self.variances[origin], n_draws, horizon, rng, pool).cumsum(axis=1)
            draws[row] = np.expm1(np.clip(paths, -LARGEST_LOG_RETURN, LARGEST_LOG_RETURN))
        return draws


def garch_draws(
    closes: np.ndarray, train_end: int, origins: np.ndarray, horizon: int, n_draws: int, seed: int
) -> np.ndarray:
    """Returns the default draws of a `GarchForecaster`."""
    return GarchForecaster(closes, train_end).draws(origins, horizon, n_draws, seed)
