"""Losses for each row. Draws are `[draws, rows, outputs]` and targets `[..., rows, outputs]`."""

import math
from collections.abc import Sequence

import tensorflow as tf

LOG_SCALE_RANGE = (-9.0, 4.0)


def split_heads(heads: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """`[..., 2 * outputs]` to a location and a log scale, each `[..., outputs]`."""
    location, log_scale = tf.split(heads, 2, axis=-1)
    return location, tf.clip_by_value(log_scale, *LOG_SCALE_RANGE)


def gaussian_crps(targets: tf.Tensor, heads: tf.Tensor, weights: tf.Tensor | None = None) -> tf.Tensor:
    """The CRPS of a normal, `s * (z * erf(z / sqrt 2) + 2 * pdf(z) - 1 / sqrt pi)`, over the weighted outputs."""
    location, log_scale = split_heads(heads)
    z = (targets - location) * tf.exp(-log_scale)
    twice_density = math.sqrt(2 / math.pi) * tf.exp(-0.5 * tf.square(z))
    scores = tf.exp(log_scale) * (z * tf.math.erf(z * math.sqrt(0.5)) + twice_density - 1 / math.sqrt(math.pi))
    return tf.reduce_mean(scores if weights is None else scores * weights, axis=-1)


def compute_hurdle_loss(targets: tf.Tensor, heads: tf.Tensor, point_mass_outputs: Sequence[int]) -> tf.Tensor:
    """The CRPS off the point masses, where `targets` are not NaN, plus the log loss of being on them.

    `heads` holds the locations, the log scales, and then a logit for each of `point_mass_outputs`.
    """
    if not point_mass_outputs:
        return gaussian_crps(targets, heads)
    output_count, is_on_mass = targets.shape[-1], tf.math.is_nan(targets)
    heads, logits = tf.split(heads, [2 * output_count, len(point_mass_outputs)], axis=-1)
    on_mass = tf.cast(is_on_mass, tf.float32)
    log_losses = tf.nn.softplus(logits) - logits * tf.gather(on_mass, list(point_mass_outputs), axis=-1)
    crps = gaussian_crps(tf.where(is_on_mass, 0.0, targets), heads, 1 - on_mass)
    return crps + tf.reduce_sum(log_losses, axis=-1) / output_count


def squared_error(targets: tf.Tensor, predictions: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.square(targets - predictions), axis=-1)


def cross_entropy(targets: tf.Tensor, logits: tf.Tensor, smoothing: float = 0.0) -> tf.Tensor:
    """`smoothing` is the share of each label that is spread over the classes, in their proportions in the batch.

    Equal proportions would give a rare class many times its own rate.
    """
    if smoothing:
        proportions = tf.reduce_mean(tf.reshape(targets, (-1, targets.shape[-1])), axis=0)
        targets = targets * (1 - smoothing) + smoothing * proportions
    return -tf.reduce_sum(targets * tf.nn.log_softmax(tf.cast(logits, tf.float32)), axis=-1)


def hinge(real_scores: tf.Tensor, fake_scores: tf.Tensor) -> tf.Tensor:
    """The discriminator's loss, from its scores of outcomes and of draws, each `[rows]`."""
    return tf.nn.relu(1 - real_scores) + tf.nn.relu(1 + fake_scores)


def energy_score(targets: tf.Tensor, draws: tf.Tensor) -> tf.Tensor:
    """`E|X - y| - E|X - X'| / 2`, unbiased. With one output it is the fair CRPS.

    One output compares all pairs of draws; several compare each draw with its neighbour.
    """
    count = draws.shape[0]
    if draws.shape[-1] == 1:
        values = draws[..., 0]
        # Among all pairs, a draw counts once for each draw below it and minus once for each above.
        ranks = tf.stop_gradient(tf.reduce_sum(tf.sign(values[:, None] - values), axis=1))
        spread = tf.reduce_sum(ranks * values, axis=0) / (count * (count - 1))
        return tf.reduce_mean(tf.abs(values - targets[:, 0]), axis=0) - spread
    return _mean_length(draws - targets) - _mean_length(draws - tf.roll(draws, 1, axis=0)) / 2


def _mean_length(vectors: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.sqrt(tf.reduce_sum(tf.square(vectors), axis=-1) + 1e-12), axis=0)


def log_score(targets: tf.Tensor, draws: tf.Tensor) -> tf.Tensor:
    """Minus the log of the true class's probability, averaged over the draws first."""
    return -tf.math.log(tf.reduce_sum(targets * tf.reduce_mean(draws, axis=0), axis=-1) + 1e-9)
