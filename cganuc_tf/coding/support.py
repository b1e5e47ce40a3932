"""The values that a numeric target can take, and a scale on which it is easy to learn."""

from dataclasses import dataclass, replace

import numpy as np
import tensorflow as tf
from scipy import stats

from cganuc_tf.interpolation import count_edges_below, interpolate

MOST_GRID_VALUES = 128
MIN_OPEN_COUNT_VALUES = 12  # fewer consecutive whole numbers may be a rating scale, whose ends are bounds
MIN_POINT_MASS_FRACTION = 0.1  # for a spike other than at the lowest value
MIN_GRID_POINT_MASS_FRACTION = 0.5
MIN_ROWS_OFF_POINT_MASS = 8
SKEWED = 1.2


@dataclass(frozen=True)
class Support:
    """A target is a piecewise linear function of what the networks generate, then rounded and bounded.

    The function undoes a square root or a logarithm for a skewed amount, and is flat at a spike, so that a
    continuous generator gives the spike's exact value.

    Attributes:
        name: The target's column.
        generated: Knots in the networks' units, rising. Beyond the ends the function goes on straight.
        values: The target at each knot.
        grid: All its values, if it has only a few.
        is_whole: Whether it is a whole number.
        low: Its lower bound, if any.
        high: Its upper bound, if any.
        resolution: The width that equal draws count as having in their entropy.
        point_mass: A common value whose probability has a head of its own. It is NaN in the networks' units, and the
            other attributes describe the other values.
    """

    name: str
    generated: list[float]
    values: list[float]
    grid: list[float] | None
    is_whole: bool
    low: float | None
    high: float | None
    resolution: float
    point_mass: float | None = None

    def encode(self, targets: np.ndarray) -> np.ndarray:
        """Values in the networks' units. A spike goes to the middle of its flat stretch."""
        values, generated = np.array(self.values), np.array(self.generated)
        encoded = np.interp(targets, values, generated)
        for end, inner, is_beyond in ((0, 1, targets < values[0]), (-1, -2, targets > values[-1])):
            if values[end] != values[inner]:
                slope = (generated[end] - generated[inner]) / (values[end] - values[inner])
                encoded[is_beyond] += (targets[is_beyond] - values[end]) * slope
        for index in np.flatnonzero(np.diff(values) == 0):
            encoded[targets == values[index]] = generated[index : index + 2].mean()
        return np.where(targets == self.point_mass, np.nan, encoded.clip(-1e4, 1e4))

    def decode(self, generated: tf.Tensor) -> tf.Tensor:
        """float64 values of the target, from a tensor of any shape."""
        x = tf.cast(generated, tf.float64)
        target = self._snap_off_point_mass(interpolate(x, np.array(self.generated), np.array(self.values)))
        return target if self.point_mass is None else tf.where(tf.math.is_nan(x), np.float64(self.point_mass), target)

    def snap(self, target: tf.Tensor) -> tf.Tensor:
        """Moves float64 values to the nearest that the target can take."""
        snapped = self._snap_off_point_mass(target)
        if self.point_mass is None:
            return snapped
        is_nearer = tf.abs(target - np.float64(self.point_mass)) < tf.abs(target - snapped)
        return tf.where(is_nearer, np.float64(self.point_mass), snapped)

    def _snap_off_point_mass(self, target: tf.Tensor) -> tf.Tensor:
        if self.grid is not None:
            grid = np.array(self.grid)
            return tf.gather(grid, count_edges_below((grid[1:] + grid[:-1]) / 2, target))
        if self.is_whole:
            target = tf.round(target)
        if self.low is not None:
            target = tf.maximum(target, np.float64(self.low))
        return target if self.high is None else tf.minimum(target, np.float64(self.high))


def fit_support(name: str, targets: np.ndarray, separates_point_mass: bool = True) -> Support:
    """Reads the support off the `[rows]` float64 training values."""
    whole = _fit_support(name, targets)
    distinct, counts = np.unique(targets, return_counts=True)
    mode, fraction, last = counts.argmax(), counts.max() / len(targets), len(distinct) - 1
    is_spike = (fraction >= MIN_POINT_MASS_FRACTION or mode == 0) and whole.values.count(distinct[mode]) > 1
    is_point_mass = is_spike or (fraction >= MIN_GRID_POINT_MASS_FRACTION and mode in (0, last))
    if not (separates_point_mass and is_point_mass and len(targets) - counts[mode] >= MIN_ROWS_OFF_POINT_MASS):
        return whole
    point_mass = float(distinct[mode])
    rest = _fit_support(name, targets[targets != point_mass])
    # The other values stay on their side of a point mass at either end.
    margin = 1.0 if whole.is_whole else float(np.abs(np.delete(distinct, mode) - point_mass).min()) / 100
    low = max(point_mass + margin, -np.inf if rest.low is None else rest.low) if mode == 0 else whole.low
    high = min(point_mass - margin, np.inf if rest.high is None else rest.high) if mode == last else whole.high
    return replace(rest, low=low, high=high, resolution=whole.resolution, point_mass=point_mass)


def _fit_support(name: str, targets: np.ndarray) -> Support:
    distinct, counts = np.unique(targets, return_counts=True)
    # The share of values seen once estimates the chance that the next one is new (Good, 1953).
    is_grid = len(distinct) <= MOST_GRID_VALUES and (counts == 1).sum() <= 0.002 * len(targets)
    is_whole = bool((distinct == np.round(distinct)).all())
    spikes = np.zeros(len(distinct), bool) if is_grid else _spikes(counts)
    is_open_count = len(distinct) >= MIN_OPEN_COUNT_VALUES and counts[-1] < 0.01 * len(targets)
    if is_whole and is_open_count and np.median(np.diff(distinct)) == 1:
        is_grid = False

    values, generated = _knots(targets, distinct[spikes], counts[spikes] / len(targets))
    spread = _spread(targets)
    if is_grid or is_whole:
        resolution = float(np.diff(distinct).min()) if is_grid and len(distinct) > 1 else 1.0
    else:
        resolution = spread * (1e-2 if spikes.any() else 1e-6)
    low, high = _bound(distinct, spikes[0], is_whole), _bound(-distinct[::-1], spikes[-1], is_whole)
    if high is None and low is not None and low >= 0 and 0.9 < distinct[-1] <= 1 and distinct[0] < 0.5:
        high = -1.0  # a share
    grid = distinct.tolist() if is_grid else None
    return Support(
        name,
        generated.tolist(),
        values.tolist(),
        grid,
        is_whole,
        low,
        None if high is None else 0.0 - high,
        resolution,
    )


def _spikes(counts: np.ndarray) -> np.ndarray:
    """Marks the values that are common, and far more so than their neighbours."""
    spikes = np.zeros(len(counts), bool)
    for index in np.flatnonzero(counts >= max(5, 0.02 * counts.sum())):
        neighbours = np.r_[counts[max(index - 3, 0) : index], counts[index + 1 : index + 4]]
        spikes[index] = counts[index] >= 8 * np.median(neighbours)
    return spikes


def _bound(distinct: np.ndarray, starts_with_spike: bool, is_whole: bool) -> float | None:
    """The lower bound of rising values: a spike at their start, or else their sign."""
    if starts_with_spike or distinct[0] == 0:
        return float(distinct[0])
    if distinct[0] < 0:
        return None
    return 1.0 if is_whole else float(distinct[0]) / 100


def _knots(targets: np.ndarray, spikes: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = targets.min(), targets.max()
    values = generated = np.array([low, high if high > low else low + max(abs(low), 1.0)])
    if low >= 0 and high > low and _skew(targets) > SKEWED:
        offset = np.quantile(targets[targets > 0], 0.1)
        if _skew(np.sqrt(targets)) <= SKEWED:
            generated = np.linspace(np.sqrt(low), np.sqrt(high), 48)
            values = np.r_[low, generated[1:-1] ** 2, high]
        else:
            generated = np.linspace(np.log(low + offset), np.log(high + offset), 64)
            values = np.r_[low, np.exp(generated[1:-1]) - offset, high]
    seen = np.interp(targets, values, generated)
    generated = (generated - np.median(seen)) / _spread(seen)
    for spike, share in zip(spikes, shares, strict=True):
        below, above = values < spike, values > spike
        start = np.interp(spike, values, generated) if below.any() else generated[0]
        half = min(share, 0.25)
        values = np.r_[values[below], spike, spike, values[above]]
        generated = np.r_[generated[below] - half, start - half, start + half, generated[above] + half]
    return values, generated


def _skew(values: np.ndarray) -> float:
    """Of all but the top half percent, so that an outlier does not count as a long tail."""
    kept = np.minimum(values, np.quantile(values, 0.995, method="lower")) / values.max()
    return float(stats.skew(kept)) if np.ptp(kept) > 1e-9 else 0.0


def _spread(values: np.ndarray) -> float:
    """The standard deviation once wild outliers are reined in; 1 for a constant."""
    low, high = np.quantile(values, [0.05, 0.95])
    if high > low:
        values = values.clip(low - 2 * (high - low), high + 2 * (high - low))
    span = np.ptp(values)
    return float(span * (values / span).std()) if span else 1.0
