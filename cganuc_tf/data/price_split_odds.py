"""The posterior odds that a large daily move is an unadjusted stock split rather than a real return."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pandas as pd

MIN_MOVE = 0.17  # absolute log return; a 5:4 split is 0.22
MIN_NEIGHBOR_COUNT = 5
MIN_LOG_ODDS = np.log(2.5)  # Above even odds, because a refusal stops a run on correct prices.
MIN_VOLATILITY = 0.004
MIN_JUMP_VOLATILITY = 0.01  # Pegged prices jump as far as freely traded ones do.
# A real log return of z standard deviations has a density of REAL_TAIL_SCALE / z**4, tapered by its absolute size.
REAL_TAIL_SCALE = 15
REAL_TAIL_TAPER = 0.5
SPLIT_RATE = 5e-5  # per day, in a file that may or may not be adjusted
REVERSE_SPLIT_WEIGHT = 0.5
_COMMON_RATIO_WEIGHTS = {
    "5/4": 0.015,
    "4/3": 0.015,
    "3/2": 0.2,
    "2": 0.4,
    "5/2": 0.01,
    "3": 0.1,
    "4": 0.08,
    "5": 0.06,
    "10": 0.06,
    "20": 0.02,
}
_RATIO_WEIGHTS = {Fraction(count): 0.3 / count**2 for count in range(2, 1001)} | {
    Fraction(text): weight for text, weight in _COMMON_RATIO_WEIGHTS.items()
}
# Companies consolidate shares to multiply the price, so fractional reverse splits are rare.
_RATIO_WEIGHTS |= {
    1 / ratio: weight * REVERSE_SPLIT_WEIGHT * (1 if ratio.denominator == 1 else 0.3)
    for ratio, weight in _RATIO_WEIGHTS.items()
}
_RATIOS = list(_RATIO_WEIGHTS)
_LOG_RATIOS = np.log(np.array(_RATIOS, float))
_LOG_PRIORS = np.log(SPLIT_RATE * np.array(list(_RATIO_WEIGHTS.values())))


@dataclass(frozen=True)
class SplitEvidence:
    """The likeliest `ratio` of new shares to old ones, and the log odds of a split against a real move."""

    ratio: Fraction
    log_odds: float


def estimate_volatility(returns: np.ndarray, index: int) -> float:
    """Returns the daily standard deviation before `returns[index]`, or NaN if there are too few other returns.

    It is the mean of the estimates over 10 and 60 days. Near the start of a history, later days are used too.
    For an illiquid price it describes the days on which the price moved, on both sides.
    """
    sizes = np.abs(np.r_[returns[index + 1 : max(21, index + 1)][::-1], returns[max(0, index - 60) : index]])
    if len(sizes) < MIN_NEIGHBOR_COUNT:
        return np.nan
    if not np.median(sizes):  # an illiquid price is mostly unchanged, and then moves by whole ticks
        neighbors = np.abs(np.r_[returns[max(0, index - 60) : index], returns[index + 1 : index + 61]])
        sizes = neighbors[neighbors > 0] if neighbors.any() else sizes
    return max((_estimate_stddev(sizes[-10:]) + _estimate_stddev(sizes)) / 2, MIN_VOLATILITY)


def compute_split_evidence(
    returns: np.ndarray, index: int, day_count: int = 1, bars: pd.DataFrame | None = None
) -> SplitEvidence:
    """Compares the two explanations of `returns[index]`.

    After a split, the return is the ratio's plus an ordinary day's, and trading goes on as before. A real move
    of many standard deviations has no preferred size, and raises the volume, the range and later volatility.

    Args:
        returns: `[days]` log returns.
        index: That of the move.
        day_count: The trading days that the move spans.
        bars: Any of `high`, `low` and `volume`, with a row for each close: one more than `returns` has.
    """
    move, daily_volatility = returns[index], estimate_volatility(returns, index)
    if np.isnan(daily_volatility):
        return SplitEvidence(Fraction(1), -np.inf)
    volatility = daily_volatility * np.sqrt(day_count)
    z_score = abs(move) / max(volatility, MIN_JUMP_VOLATILITY)
    real = np.log(REAL_TAIL_SCALE / z_score**4) - abs(move) / REAL_TAIL_TAPER
    by_ratio = _LOG_PRIORS + _compute_log_density(move + _LOG_RATIOS, 0.8 * volatility)
    # Within a few standard deviations a real move needs no news, and leaves no trace in the other evidence.
    shock = np.log(np.clip(z_score / 2, 1, 7))
    if len(later := np.abs(returns[index + 1 : index + 11])):
        rise = np.log(max(_estimate_stddev(later), MIN_VOLATILITY) / daily_volatility)
        by_ratio += _compute_log_factor(rise, 0.0, 0.25 * shock, np.sqrt(0.08 + 0.5 / len(later)))
    if bars is not None and {"high", "low"} <= set(bars):
        ranges = np.log((bars["high"] / bars["low"]).where(lambda ratios: ratios > 0).to_numpy())
        by_ratio += _compute_log_factor(_compute_log_rise(ranges, index + 1), 0.0, 0.65 * shock, 0.45)
    if bars is not None and "volume" in bars:
        rise = _compute_log_rise(bars["volume"].to_numpy(), index + 1)
        # The volume may be in unadjusted shares, which multiply by the ratio, or in adjusted ones.
        factors = [_compute_log_factor(rise, expected, 1.2 * shock, 0.45) for expected in (0.0, _LOG_RATIOS)]
        by_ratio += np.logaddexp(*factors) - np.log(2)
    return SplitEvidence(_RATIOS[by_ratio.argmax()], float(np.logaddexp.reduce(by_ratio) - real))


def _estimate_stddev(sizes: np.ndarray) -> float:
    """Uses absolute returns, winsorized so that a second split nearby does not hide the first."""
    return float(np.sqrt(np.pi / 2) * np.minimum(sizes, max(0.08, 5 * np.median(sizes))).mean())


def _compute_log_rise(values: np.ndarray, index: int) -> float:
    """Returns the log of `values[index]` over the median of the 20 before it, or NaN unless both are positive."""
    earlier = values[max(0, index - 20) : index]
    earlier = earlier[earlier > 0]
    return float(np.log(values[index] / np.median(earlier))) if len(earlier) and values[index] > 0 else np.nan


def _compute_log_factor(observed: float, if_split: float | np.ndarray, if_real: float, scale: float) -> np.ndarray:
    """Returns the log Bayes factor of one observation in favor of a split; 0 if it is NaN."""
    split, real = (
        _compute_log_density(observed - if_split, scale),
        _compute_log_density(observed - if_real, 1.3 * scale),
    )
    return np.nan_to_num(split - real)


def _compute_log_density(deviations: float | np.ndarray, scale: float) -> np.ndarray:
    """Returns the log density of Student's t with 4 degrees of freedom."""
    return np.log(0.375 / scale) - 2.5 * np.log1p((deviations / scale) ** 2 / 4)
