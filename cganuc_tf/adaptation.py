"""Widens or narrows a price forecast by how the model's own latest forecasts turned out.

The input window holds those forecasts' inputs and their outcomes, so this needs no state between calls: the
backtest, `cganuc predict` and the SavedModel all adapt in the same way.
"""

import numpy as np
import tensorflow as tf

from cganuc_tf.coding.base import Raw
from cganuc_tf.coding.prices import PriceCoding
from cganuc_tf.conditioning import FeatureModel
from cganuc_tf.training.calibration import DEGREES_OF_FREEDOM

DAYS_BETWEEN_FORECASTS = 4  # closer ones share most of their outcomes
HALF_LIFE = 60  # days
PRIOR_DAYS = 20  # a short window holds few outcomes, and moves the forecast less


def widening(coding: PriceCoding, features: FeatureModel, raw: Raw, gain: float) -> tf.Tensor:
    """The `[rows, 1]` factor on each forecast's scale.

    It goes the share `gain` of one Newton step towards the scale that would have fitted the outcomes in the
    newer half of the window. The likelihood is the t of training, under which one wild day counts for little.
    """
    ages = np.arange(coding.horizon, min(coding.fewest_closes // 2, 4 * HALF_LIFE), DAYS_BETWEEN_FORECASTS)
    if not len(ages) or features.pooling is None:
        return tf.ones_like(raw["closes"][:, :1])
    inputs, outcomes = coding.hindsight(raw["closes"], ages)
    location, scale, _ = features.pooling.pool(features.heads(inputs))
    squares, nu = tf.square((outcomes - location) / scale), DEGREES_OF_FREEDOM
    steps = ((nu + 1) * squares / (nu + squares) - 1) * (nu + 3) / (2 * nu)  # score over Fisher information
    weights = DAYS_BETWEEN_FORECASTS * 0.5 ** (ages[:, None] / HALF_LIFE)
    weights = (weights / (weights.sum() + PRIOR_DAYS)).astype(np.float32)
    return tf.exp(gain * tf.matmul(tf.reshape(tf.reduce_mean(steps, axis=1), (-1, len(ages))), weights))
