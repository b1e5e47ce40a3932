"""What the calibrated recipe reads in a window of closes. No trait depends on the size of prices or returns.

Each function answers for several `ages`: as of the last close (age 0), and as of so many days before it, from
the part of the window that was known by then. Results are `[rows, ages, ...]`.
"""

import numpy as np
import tensorflow as tf

from cganuc_tf.data.price_windows import LARGEST_LOG_RETURN

HALF_LIVES = np.array([2.0, 5.0, 12.0, 30.0, 90.0])  # days
TREND_HALF_LIVES = np.r_[0.3, HALF_LIVES]
QUARTER = 62.9  # trading days between a company's reports
REPORT_SIZE = 2.5  # a report's move over an ordinary day's
REPORT_TRUST = 0.5  # the power of each earlier quarter's evidence, since many jumps are no reports
REPORT_HALF_LIFE = 24  # quarters
WEEK, MONTH = 5, 20  # trading days
EVENLY = np.array([np.inf])  # as a half-life
TODAY = np.array([0])


def reference_volatility(closes: tf.Tensor, least: float, steadiness: float, ages: np.ndarray) -> tf.Tensor:
    """The daily volatility that returns are measured in, `[rows, ages, 1]`, and never under `least`.

    The share `steadiness` of its weight is spread evenly over the window, and the rest lies on recent days.
    """
    lags = _lags(closes, ages)
    recent = _decaying(lags, HALF_LIVES[1:]).mean(axis=-1, keepdims=True)
    weights = (1 - steadiness) * recent + steadiness * _decaying(lags, EVENLY)
    return tf.sqrt(_weighted(tf.square(_log_returns(closes)), weights) + least**2)


def volatility_traits(closes: tf.Tensor, unit: tf.Tensor, least: float, horizon: int, ages: np.ndarray) -> tf.Tensor:
    """Volatility, its falling share and the trend over several spans, and the fall from the peak.

    One more span weighs the days that lie whole quarters before those ahead, when a company last reported.
    """
    returns, lags = _log_returns(closes), _lags(closes, ages)
    spans = _decaying(lags, np.r_[HALF_LIVES, EVENLY])
    off_season = lags + (horizon + 1) / 2 - QUARTER * np.arange(1, 5)
    quarters = np.exp(-0.5 * (off_season / 2.5) ** 2).sum(axis=-1, keepdims=True)
    weights = np.concatenate([spans, _normalised(quarters + 1e-6, lags)], axis=-1)
    variances = _weighted(tf.square(returns), weights) + least**2
    # Mean sizes are less moved by one jump than variances are, so the two together tell jumps from turmoil.
    sizes = _weighted(tf.abs(returns), weights) + least
    falling = _weighted(tf.square(tf.minimum(returns, 0)), spans[..., :-1]) / variances[..., :-2]
    trend = _weighted(returns, _decaying(lags, TREND_HALF_LIVES)) / unit
    levels = [tf.sqrt(variances), sizes]
    relative = [each[..., :-1] / unit for each in levels] + [each[..., -1:] / each[..., -2:-1] for each in levels]
    return tf.concat([tf.math.log(tf.concat(relative, axis=-1)), falling, trend, _fall(closes, ages) / unit], axis=-1)


def move_traits(closes: tf.Tensor, unit: tf.Tensor, least: float, ages: np.ndarray) -> tf.Tensor:
    """How far days have added up to larger moves, up or down."""
    returns, lags = _log_returns(closes), _lags(closes, ages)
    weekly = _weighted(tf.abs(_trailing_sums(returns, WEEK)), _decaying(lags, np.array([15.0, 60.0]))) + least
    sweep = tf.abs(_weighted(returns, _decaying(lags, HALF_LIVES[2::2])))
    return tf.concat([tf.math.log(weekly / unit), sweep / unit], axis=-1)


def trends(closes: tf.Tensor, least: float, ages: np.ndarray) -> tf.Tensor:
    """Mean daily returns over several spans, and the same without their jumps, which seldom reverse."""
    returns, lags = _log_returns(closes), _lags(closes, ages)
    reach = 2 * _usual_sizes(returns, least)
    ordinary = _weighted(tf.clip_by_value(returns, -reach, reach), _decaying(lags, HALF_LIVES[:-1]))
    return tf.concat([_weighted(returns, _decaying(lags, TREND_HALF_LIVES)), ordinary], axis=-1)


def season_traits(closes: tf.Tensor, least: float, horizon: int, ages: np.ndarray) -> tf.Tensor:
    """How much the days whole quarters, and whole years, before those ahead stood out from their months.

    Unchanged closes count for nothing on either side of the ratio, so a short history can be padded with them.
    """
    returns, lags = _log_returns(closes), _lags(closes, ages)
    before = lags + np.arange(1, horizon + 1)
    weights = [np.ones_like(lags)]
    for period in (QUARTER, 4 * QUARTER):
        off_season = before - period * np.maximum(np.round(before / period), 1)
        weights.append(np.exp(-0.5 * (off_season / 3) ** 2).mean(axis=-1, keepdims=True) + 1e-6)
    surprises = tf.square(returns / _usual_sizes(returns, least))
    means = _weighted(surprises, _normalised(np.concatenate(weights, axis=-1), lags)) + 0.05
    return tf.math.log(means[..., 1:] / means[..., :1])


def report_chance(closes: tf.Tensor, least: float, horizon: int, ages: np.ndarray) -> tf.Tensor:
    """The chance that the company reports within the horizon.

    One day of the quarter around today is its report. A day is likelier the more the days whole quarters before it
    looked like reports, and a day that has passed also counts by its own move.
    """
    returns, half = _log_returns(closes), round(QUARTER) // 2
    count, usual = returns.shape[1], _usual_sizes(returns, least, round(QUARTER))
    squares = tf.square(returns / usual) / 5
    # The density of a report's move over that of an ordinary day's, each a t with five degrees of freedom.
    root = (1 + squares) / (1 + squares / REPORT_SIZE**2)
    ratios = tf.where(usual > least, root * tf.square(root) / REPORT_SIZE, 1.0)  # padding says nothing
    # Reports stray from the rhythm by about two days. The result is centred `WEEK - 1` days before its place.
    evidence = tf.math.log1p(_trailing_sums(_trailing_sums(ratios - 1, WEEK), WEEK) / WEEK**2)
    days = np.arange(max(count - ages.max() - half, 0), count + half + 1)
    quarters = np.arange(1, count // QUARTER + 1)
    offsets = np.arange(count)[:, None, None] - (days[:, None] - QUARTER * quarters + WEEK - 1)
    weights = np.maximum(1 - np.abs(offsets), 0) @ (REPORT_TRUST * 0.5 ** (quarters / REPORT_HALF_LIFE))
    prior = tf.exp(_weighted(evidence, weights))  # [rows, days]
    seen = prior * tf.pad(ratios[:, days[0] :], [[0, 0], [0, half + 1]])
    ahead = (days[:, None] - (count - 1 - ages))[..., None]
    soon, to_come = (_weighted(prior, (ahead > 0) & (ahead <= last)) for last in (min(horizon, half + 1), half + 1))
    return soon / (to_come + _weighted(seen, (ahead > -half) & (ahead <= 0)))


def _usual_sizes(returns: tf.Tensor, least: float, days: int = MONTH) -> tf.Tensor:
    """The mean size of the latest moves up to each day."""
    sizes = tf.abs(returns)
    return _trailing_sums(sizes, days) / tf.maximum(_trailing_sums(tf.sign(sizes), days), 1) + least


def _trailing_sums(daily: tf.Tensor, days: int) -> tf.Tensor:
    totals = tf.cumsum(daily, axis=1)
    return totals - tf.pad(totals, [[0, 0], [days, 0]])[:, :-days]


def _fall(closes: tf.Tensor, ages: np.ndarray) -> tf.Tensor:
    """The log return since the highest close."""
    lasts = closes.shape[1] - 1 - ages
    shared = lasts.min()  # every age knows the closes up to here
    is_known = np.arange(shared, closes.shape[1]) <= lasts[:, None]
    newer = tf.reduce_max(closes[:, None, shared:] * is_known.astype(np.float32), axis=2)
    peaks = tf.maximum(tf.reduce_max(closes[:, :shared], axis=1, keepdims=True), newer)
    return tf.math.log(tf.gather(closes, lasts, axis=1) / peaks)[..., None]


def _log_returns(closes: tf.Tensor) -> tf.Tensor:
    return tf.clip_by_value(tf.math.log(closes[:, 1:] / closes[:, :-1]), -LARGEST_LOG_RETURN, LARGEST_LOG_RETURN)


def _lags(closes: tf.Tensor, ages: np.ndarray) -> np.ndarray:
    """`[returns, ages, 1]`: how old each return was as of each age; below zero, it was yet to come."""
    return (np.arange(closes.shape[1] - 1)[::-1, None] - ages)[..., None]


def _decaying(lags: np.ndarray, half_lives: np.ndarray) -> np.ndarray:
    # Weights that would be denormal in float32 make the product many times slower.
    return _normalised(0.5 ** np.minimum(np.abs(lags) / half_lives, 50), lags)


def _normalised(weights: np.ndarray, lags: np.ndarray) -> np.ndarray:
    known = weights * (lags >= 0)
    return known / known.sum(axis=0)


def _weighted(daily: tf.Tensor, weights: np.ndarray) -> tf.Tensor:
    """`[rows, returns]` and `[returns, ages, means]` to `[rows, ages, means]`."""
    means = tf.matmul(daily, weights.reshape(len(weights), -1).astype(np.float32))
    return tf.reshape(means, (-1, *weights.shape[1:]))
