"""How far a row lies from the training rows."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf
from scipy.cluster import vq

SAMPLE_ROWS = 4000
MOST_CENTRES = 48
RANGE_MARGIN = 0.25
MIN_CLUSTER_SIZE = 5  # distinct rows, so that no stored center is a training row


@dataclass(frozen=True)
class Familiarity:
    """Training rows lie inside each number's range, and within `radius` of one of the `centres`.

    The ranges catch one wild column among many; the centres catch new combinations and gaps.
    """

    low: list[float]
    high: list[float]
    centres: list[list[float]]
    radius: float

    def compute_range_excess(self, numbers: tf.Tensor, linear: bool = False) -> tf.Tensor:
        """Returns `[rows, columns]`: how far each number lies outside its range, as a fraction of the range.

        With `linear`, that is measured before the numbers' outliers were compressed.
        """
        low, high = np.array(self.low, np.float32), np.array(self.high, np.float32)
        if linear:
            numbers, low, high = (3 * tf.sinh(values / 3) for values in (numbers, low, high))
        return tf.nn.relu(tf.maximum(low - numbers, numbers - high) / tf.maximum(high - low, 1))

    def strangeness(self, numbers: tf.Tensor) -> tf.Tensor:
        """`[rows, columns]` standardised numbers to `[rows, 1]`: 0 if familiar, rising to 1."""
        beyond_range = tf.reduce_max(self.compute_range_excess(numbers), axis=1, keepdims=True) - RANGE_MARGIN
        beyond_centres = _distance(numbers, self.centres) / self.radius - 1
        return tf.tanh(tf.nn.relu(tf.maximum(beyond_range, beyond_centres)))


def _distance(numbers: tf.Tensor, centres: list[list[float]]) -> tf.Tensor:
    points = np.array(centres, np.float32)
    nearest = tf.reduce_min(np.square(points).sum(axis=1) - 2 * tf.matmul(numbers, points.T), axis=1, keepdims=True)
    return tf.sqrt(tf.nn.relu(nearest + tf.reduce_sum(tf.square(numbers), axis=1, keepdims=True)))


def fit_familiarity(numbers: np.ndarray, rng: np.random.Generator) -> Familiarity:
    """Fits on float32 `[rows, columns]` standardised numbers."""
    sample = numbers[rng.permutation(len(numbers))[: 2 * SAMPLE_ROWS]]
    fitting = sample[: len(sample) // 2]  # the other half shows how far new rows fall
    centres = _find_centers(fitting, rng).tolist()
    radius = 1.3 * float(np.quantile(_distance(tf.constant(sample), centres), 0.998)) + 0.1
    # Rounded outward, since an extreme is one training row's value.
    low, high = np.floor(numbers.min(axis=0) * 64) / 64, np.ceil(numbers.max(axis=0) * 64) / 64
    return Familiarity(low.tolist(), high.tolist(), centres, radius)


def _find_centers(numbers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns the means of the k-means clusters that hold at least `MIN_CLUSTER_SIZE` distinct rows."""
    distinct = np.unique(numbers, axis=0)
    centers = vq.kmeans(distinct, int(np.clip(len(distinct) // 10, 1, MOST_CENTRES)), 1, 1e-2, rng=rng)[0]
    clusters = vq.vq(distinct, centers)[0]
    large_clusters = np.flatnonzero(np.bincount(clusters) >= MIN_CLUSTER_SIZE)
    if not len(large_clusters):  # the offset keeps the mean of identical rows from being that row
        return numbers.mean(axis=0, keepdims=True) + rng.normal(0, 0.05, numbers.shape[1])
    return np.array([distinct[clusters == cluster].mean(axis=0) for cluster in large_clusters])
