"""A hurdle model: a target's commonest value has a probability of its own, and the other values share the rest.

For such an output the generator draws a normal score. Low scores fall on the point mass, and the others are stretched
over the residuals of the remaining values. The point mass thus takes part in the outputs' joint distribution.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import special

from cganuc_tf.interpolation import interpolate
from cganuc_tf.networks.layers import ResidualShape

IMPUTATION_ROUND_COUNT = 40


@dataclass(frozen=True)
class PointMass:
    """The calibration of one output's point mass.

    Attributes:
        output: The output's index.
        slope: With `offset`, it turns the members' mean logit into the logit of being on the point mass.
        offset: See `slope`.
        quantiles: The standardized residuals of the other values, at the normal scores of a `ResidualShape`.
    """

    output: int
    slope: float
    offset: float
    quantiles: list[float]

    def convert_scores(self, scores: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        """Turns `[rows, draws]` normal scores into residuals, or NaN on the point mass. `logits` is `[rows, 1]`."""
        survival = tf.math.erfc(scores * 0.5**0.5) / 2 / tf.maximum(tf.sigmoid(-logits), 1e-30)
        conditional_scores = -tf.math.ndtri(tf.clip_by_value(survival, 1e-7, 1 - 1e-6))
        residuals = interpolate(conditional_scores, ResidualShape.make_scores(), np.array(self.quantiles))
        return tf.where(survival >= 1, np.nan, residuals)


def compute_normal_scores(
    residuals: np.ndarray, logits: np.ndarray, outputs: Sequence[int], rng: np.random.Generator
) -> np.ndarray:
    """Returns the `[rows, outputs]` residuals, with `PointMass.convert_scores` inverted in the given `outputs`.

    An outcome on a point mass only bounds its score. The score is drawn below that bound, given the row's other
    outputs under a Gaussian copula, by stochastic expectation maximization. `logits` is `[rows, len(outputs)]`.
    """
    is_on_mass, survival = np.isnan(residuals), np.ones(residuals.shape)
    survival[:, outputs] = special.expit(-logits.astype(np.float64)).clip(1e-7, 1 - 1e-7)
    bounds = -special.ndtri(survival)
    ranks = pd.DataFrame(-residuals + 1e-6 * rng.random(residuals.shape)).rank().to_numpy()  # ties are spread
    scores = np.nan_to_num(-special.ndtri(survival * ranks / ((~is_on_mass).sum(axis=0) + 1)))
    precision = np.eye(scores.shape[1])
    for _ in range(IMPUTATION_ROUND_COUNT if scores.shape[1] > 1 else 1):
        for output in outputs:
            rows, stddev = is_on_mass[:, output], precision[output, output] ** -0.5
            means = scores[rows, output] - scores[rows] @ precision[output] * stddev**2
            log_levels = special.log_ndtr((bounds[rows, output] - means) / stddev) + np.log1p(-rng.random(rows.sum()))
            scores[rows, output] = means + stddev * special.ndtri_exp(log_levels)
        precision = np.linalg.inv(np.corrcoef(scores.T) * 0.999 + 0.001 * np.eye(len(precision)))
    return np.where(np.isin(np.arange(len(precision)), outputs), scores, residuals).astype(np.float32)
