"""Quasi-random noise: all rows share one set of points, and each row takes them in an order of its own.

The shared set makes every statistic of a row's draws continuous in its inputs. The order, a hash of the row and the
seed, makes the draws of different rows independent, and independent of the batch.
"""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf
from scipy import linalg

from cganuc_tf.limits import MIN_STRATIFIED_DRAWS

# A smaller set would bias a sum over rows, so fewer draws are each row's own sample of this many points.
SAMPLED_POINT_COUNT = 2**13
MAX_SOBOL_DIMENSIONS = 7  # later dimensions are correlated in pairs on small sets
SHUFFLE_ROUND_COUNT = 3  # of a cyclic shift and a permutation; two rounds would often give two rows one order
FIRST_ROUND_TABLE_SIZE = 2**18
EXTREME_POSITION = 0.3  # from the outer end; the mean is at 0.37 in an exponential tail, at 0.25 in a Pareto(2)
MIN_CONDITIONAL_STDDEV = 0.15  # stratifying an output that the others nearly determine would distort the noise


@dataclass(frozen=True)
class RowNoise:
    """Standard normal noise for a batch of rows.

    Attributes:
        points: `[2 * point_count, size]`: the shuffled points, twice, so that a shifted index needs no modulo.
        permutation: `[2 * point_count]`: a permutation of the point indices, twice.
        shifts: `[rows, SHUFFLE_ROUND_COUNT]`: each row's cyclic shift in each round.
        draw_count: Draws for each row.
        is_shuffled: Whether each row has its own order. A statistic of one row's draws does not need that.
    """

    points: tf.Tensor
    permutation: tf.Tensor
    shifts: tf.Tensor
    draw_count: tf.Tensor
    is_shuffled: tf.Tensor

    def gather_rows(self, rows: slice) -> tf.Tensor:
        """Returns the `[draw_count, rows, size]` noise of these rows."""
        shifts = self.shifts[rows]
        return tf.cond(
            self.is_shuffled,
            lambda: self._shuffle_points(shifts),
            lambda: tf.tile(self.points[: self.draw_count, None], (1, tf.shape(shifts)[0], 1)),
        )

    def _shuffle_points(self, shifts: tf.Tensor) -> tf.Tensor:
        first, second, third = tf.unstack(shifts, SHUFFLE_ROUND_COUNT, axis=1)
        # Rows of length `n + 1` cut from a cycle of length `n` are its shifts. Copying whole rows beats a gather.
        point_count = tf.size(self.permutation) // 2
        shift_count = tf.clip_by_value(FIRST_ROUND_TABLE_SIZE // point_count, 1, point_count)
        cycle = tf.tile(self.permutation[:point_count], [shift_count + 1])[: shift_count * (point_count + 1)]
        table = tf.reshape(cycle, (shift_count, -1))[:, : self.draw_count]
        indices = tf.transpose(tf.gather(table, first % shift_count))
        return tf.gather(self.points, tf.gather(self.permutation, indices + second) + third)


def make_row_noise(
    row_keys: tf.Tensor,
    size: int,
    draw_count: tf.Tensor,
    seed: tf.Tensor,
    mixing: np.ndarray | None = None,
    is_shuffled: tf.Tensor | bool = True,
) -> RowNoise:
    """Builds the noise of a batch.

    Args:
        row_keys: `[rows, ...]` of any type, equal for equal rows.
        size: Noise inputs of the generator.
        draw_count: Draws for each row.
        seed: A scalar.
        mixing: `[outputs, outputs]`, if the generator's outputs mostly follow `noise[:, :outputs] @ mixing`.
        is_shuffled: See `RowNoise`. Fewer than `MIN_STRATIFIED_DRAWS` draws are always shuffled.
    """
    seed = tf.cast(seed, tf.int64)
    point_count = tf.where(draw_count < MIN_STRATIFIED_DRAWS, SAMPLED_POINT_COUNT, draw_count)
    points = _make_normal_points(point_count, size, seed)
    if mixing is not None and len(mixing) > 1:
        points = _stratify_outputs(points, mixing)
    permutation = tf.random.experimental.stateless_shuffle(tf.range(point_count), tf.stack([seed, 0]))
    row_hashes = tf.bitcast(tf.fingerprint(row_keys), tf.int64)
    streams = seed * SHUFFLE_ROUND_COUNT + np.arange(SHUFFLE_ROUND_COUNT)
    keys = tf.reshape(tf.stack(tf.meshgrid(row_hashes, streams, indexing="ij"), axis=-1), (-1, 2))
    shifts = tf.bitcast(tf.fingerprint(keys), tf.int64) % tf.cast(point_count, tf.int64)
    permutation = tf.tile(permutation, [2])
    shifts = tf.reshape(tf.cast(shifts, tf.int32), (-1, SHUFFLE_ROUND_COUNT))
    return RowNoise(
        tf.gather(points, permutation), permutation, shifts, draw_count, (point_count != draw_count) | is_shuffled
    )


def _make_normal_points(count: tf.Tensor, size: int, seed: tf.Tensor) -> tf.Tensor:
    """Returns float32 `[count, size]` points: one stratified dimension, then Sobol's, then pseudo-random ones."""
    sobol_size = min(size - 1, MAX_SOBOL_DIMENSIONS)
    columns = [_convert_strata(tf.range(count)[:, None], count)]
    if sobol_size:
        stratum_count = tf.bitwise.left_shift(1, tf.reduce_sum(tf.cast(2 ** tf.range(30) < count, tf.int32)))
        # TensorFlow omits the sequence's first point, the origin.
        sequence = tf.pad(tf.math.sobol_sample(sobol_size, count, dtype=tf.float64)[:-1], [[1, 0], [0, 0]])
        digital_shift = tf.random.stateless_uniform([sobol_size], tf.stack([seed, 1]), 0, stratum_count, tf.int32)
        strata = tf.cast(sequence * tf.cast(stratum_count, tf.float64), tf.int32)
        columns.append(_convert_strata(tf.bitwise.bitwise_xor(strata, digital_shift), stratum_count))
    if random_size := size - 1 - sobol_size:
        columns.append(tf.random.stateless_normal((count, random_size), tf.stack([seed, 2])))
    return tf.ensure_shape(tf.concat(columns, axis=1), (None, size))


def _convert_strata(strata: tf.Tensor, stratum_count: tf.Tensor) -> tf.Tensor:
    """Returns the normal score at the median of each of these equally probable strata.

    The two unbounded strata get a point further out, near their mean: the median would understate a heavy tail's mean.
    """
    outward = tf.cast(strata == stratum_count - 1, tf.float64) - tf.cast(strata == 0, tf.float64)
    positions = tf.cast(strata, tf.float64) + 0.5 + outward * (0.5 - EXTREME_POSITION)
    levels = positions / tf.cast(stratum_count, tf.float64)
    return tf.cast(tf.math.ndtri(levels), tf.float32)


def _stratify_outputs(points: tf.Tensor, mixing: np.ndarray) -> tf.Tensor:
    """Moves the points so that the columns of `points[:, :outputs] @ mixing` have one value in each stratum.

    A rotation, which keeps the distribution, gives the first dimensions to the outputs that explain most, starting
    with the last output as a Brownian bridge does. Each output's values are then replaced by their ranks' scores.
    """
    output_count, point_count = len(mixing), tf.shape(points)[0]
    tie_breaks = 1 + 1e-3 * np.arange(output_count)
    basis, triangle, order = linalg.qr(mixing.astype(np.float64) * tie_breaks, pivoting=True)
    signs = np.where(np.diag(triangle) < 0, -1, 1)  # LAPACK builds may differ in these
    basis, triangle = basis * signs, signs[:, None] * triangle / tie_breaks[order]
    leading_count = int((np.diag(triangle) >= MIN_CONDITIONAL_STDDEV).sum())
    triangle = triangle[:leading_count, :leading_count]
    scores = tf.transpose(points[:, :leading_count] @ triangle.astype(np.float32))
    stratified = tf.transpose(_convert_strata(tf.argsort(tf.argsort(scores)), point_count))
    points = tf.concat([stratified @ linalg.inv(triangle).astype(np.float32), points[:, leading_count:]], axis=1)
    return points @ linalg.block_diag(basis.T, np.eye(points.shape[1] - output_count)).astype(np.float32)
