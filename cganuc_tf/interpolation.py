"""Piecewise linear functions and sorted look-ups inside a graph."""

import numpy as np
import tensorflow as tf


def interpolate(x: tf.Tensor, knots: np.ndarray, values: np.ndarray) -> tf.Tensor:
    """Returns the function through `values` at the increasing `knots`, which continues straight beyond both ends."""
    slopes = np.diff(values) / np.diff(knots)
    knots, values, slopes = (array.astype(x.dtype.as_numpy_dtype) for array in (knots, values, slopes))
    if len(knots) == 2:
        return values[0] + (x - knots[0]) * slopes[0]
    piece = count_edges_below(knots[1:-1], x)
    return tf.gather(values, piece) + (x - tf.gather(knots, piece)) * tf.gather(slopes, piece)


def count_edges_below(edges: np.ndarray, x: tf.Tensor) -> tf.Tensor:
    """Returns how many of the sorted `edges` are below each element of `x`."""
    if not len(edges):
        return tf.zeros_like(x, tf.int32)
    return tf.reshape(tf.searchsorted(edges, tf.reshape(x, [-1])), tf.shape(x))


def look_up_keys(known_keys: np.ndarray, keys: tf.Tensor) -> tf.Tensor:
    """Returns the index of each of the `[rows]` keys in `known_keys`, or `len(known_keys)`. It needs no resource."""
    if not len(known_keys):
        return tf.zeros_like(keys, tf.int32)
    order = np.argsort(known_keys).astype(np.int32)
    index = tf.minimum(tf.searchsorted(known_keys[order], keys), len(known_keys) - 1)
    return tf.where(tf.gather(known_keys[order], index) == keys, tf.gather(order, index), len(known_keys))
