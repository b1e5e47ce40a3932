"""The part of a numeric target that follows time: a level, and a yearly cycle.

The networks learn what is left, and cannot extrapolate. The level can, with a standard deviation that grows.
"""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from cganuc_tf.interpolation import interpolate

HARMONIC_COUNT = 3


@dataclass(frozen=True)
class Trend:
    """Functions of the position in time, which is 0 at the first training row and 1 at the last.

    Attributes:
        input: The time column's input name.
        start: The first training time.
        span: From the first training time to the last.
        step: The typical distance between successive training times, as a position.
        year: A year in the column's units; 0 if no yearly cycle was fitted.
        knots: Increasing positions.
        levels: `[outputs][knots]`, in the networks' units. An output with no trend has zeros.
        stddevs: `[outputs][knots]`: the uncertainty of the level, which is 0 from position 0 to 1.
        harmonics: `[outputs][2 * HARMONIC_COUNT]`: coefficients of `compute_harmonics`.
    """

    input: str
    start: float
    span: float
    step: float
    year: float
    knots: list[float]
    levels: list[list[float]]
    stddevs: list[list[float]]
    harmonics: list[list[float]]

    def compute_positions(self, times: tf.Tensor) -> tf.Tensor:
        """Returns float64 `[rows]` positions. A missing time is put in the middle."""
        positions = tf.clip_by_value((times - np.float64(self.start)) / np.float64(self.span), -1e4, 1e4)
        return tf.where(tf.math.is_nan(times), np.float64(0.5), positions)

    def compute_distances(self, times: tf.Tensor) -> tf.Tensor:
        """Returns float32 `[rows, 1]`: how far each time lies outside the training period, in spans."""
        return tf.cast(tf.nn.relu(tf.abs(self.compute_positions(times) - 0.5) - 0.5), tf.float32)[:, None]

    def compute_means(self, times: tf.Tensor) -> tf.Tensor:
        """Returns float32 `[rows, outputs]`."""
        positions = self.compute_positions(times)
        means = self._interpolate(positions, self.levels)
        if self.year:
            cycle = compute_harmonics(positions * np.float64(self.span / self.year)) @ np.array(self.harmonics).T
            means += tf.where(tf.math.is_nan(times)[:, None], np.float64(0), cycle)
        return tf.cast(means, tf.float32)

    def compute_variances(self, times: tf.Tensor) -> tf.Tensor:
        """Returns float32 `[rows, outputs]`. For a missing time it is the trend's variance over the training period."""
        variances = tf.square(self._interpolate(self.compute_positions(times), self.stddevs))
        in_period = np.array(self.levels)[:, np.abs(np.array(self.knots) - 0.5) <= 0.5]
        overall = in_period.var(axis=1) + np.square(self.harmonics).sum(axis=1) / 2
        return tf.cast(tf.where(tf.math.is_nan(times)[:, None], overall, variances), tf.float32)

    def _interpolate(self, positions: tf.Tensor, values: list[list[float]]) -> tf.Tensor:
        return tf.stack([interpolate(positions, np.array(self.knots), np.array(row)) for row in values], axis=1)


def compute_harmonics(years: tf.Tensor) -> tf.Tensor:
    """Returns float64 `[rows, 2 * HARMONIC_COUNT]` sines and cosines of `[rows]` times in years."""
    angles = years[:, None] * (2 * np.pi * np.arange(1, HARMONIC_COUNT + 1))
    return tf.concat([tf.sin(angles), tf.cos(angles)], axis=1)
