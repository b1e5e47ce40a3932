"""Prices whose true process is known."""

import numpy as np
import pandas as pd
from scipy import signal

from cganuc_tf.baselines.garch import Garch

TRUE_GARCH = Garch(mean=3e-4, omega=2e-6, alpha=0.03, gamma=0.11, beta=0.9, degrees_of_freedom=7.0, skew=-0.15)
FIRST_VARIANCE = 1e-4


def closes_from(returns, name="X", start="2001-01-01"):
    dates = pd.bdate_range(start, periods=len(returns) + 1, name="date").as_unit("us")
    return pd.Series(100 * np.exp(np.r_[0, np.cumsum(returns)]), dates, name=name)


def garch_returns(days, seed):
    return TRUE_GARCH.simulate(FIRST_VARIANCE, 1, days, np.random.default_rng(seed))[0]


def true_garch_draws(returns, origins, n_draws):
    """The `[origins, n_draws]` five-day returns of the process itself."""
    variances, rng = TRUE_GARCH.variances(returns, FIRST_VARIANCE), np.random.default_rng(0)
    return np.expm1([TRUE_GARCH.simulate(variances[origin], n_draws, 5, rng).sum(axis=1) for origin in origins])


def random_walk(days, seed):
    return np.random.default_rng(seed).normal(-0.5e-4, 0.01, days)  # no drift in the price itself


def trending_returns(days, seed):
    """Noise around a mean that wanders slowly, so that recent returns foretell the next."""
    rng = np.random.default_rng(seed)
    return signal.lfilter([1], [1, -0.95], rng.normal(0, 0.001, days)) + rng.normal(0, 0.01, days)


def related_market(days, symbols, seed=0):
    """Every pair of symbols has a correlation of one half."""
    common = garch_returns(days, seed)
    return {
        symbol: closes_from((common + garch_returns(days, seed + 1 + position)) / np.sqrt(2), symbol)
        for position, symbol in enumerate(symbols)
    }
