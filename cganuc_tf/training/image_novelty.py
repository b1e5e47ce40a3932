"""Fits the out-of-distribution detector of an image model on its backbone's features.

Images that a fit has seen lie closer to it than new ones, by far when there are fewer images than features. So each
threshold comes from images that neither the backbone nor the detector was fitted on.
"""

from typing import NamedTuple

import keras
import numpy as np
from keras import layers, ops
from scipy import stats
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from cganuc_tf.networks.layers import Tensor

FALSE_POSITIVE_RATE = 0.01
FOLD_COUNT = 5
MAX_ROW_COUNT = 2000  # of the backbone's training images, and of its held-out images
MAX_COMPONENT_COUNT = 48
VARIANCE_FLOOR = 0.5  # as a multiple of the mean variance
MIN_DISTANCE = 1e-3


class Gaussian(NamedTuple):
    """A regularized normal distribution, isotropic outside its `[components, features]` `components`.

    Whitening removes the fraction `shrinkage` of each component, then multiplies by `scale`.
    """

    mean: np.ndarray
    components: np.ndarray
    shrinkage: np.ndarray
    scale: float

    def compute_distances(self, features: np.ndarray) -> np.ndarray:
        """Returns the `[rows]` Mahalanobis distances."""
        centered = features - self.mean
        residuals = centered - (centered @ self.components.T * self.shrinkage) @ self.components
        return self.scale * np.linalg.norm(residuals, axis=1)

    def add_distance_layers(self, features: Tensor, name: str) -> Tensor:
        """`compute_distances` as Keras layers, with the shape `[rows, 1]`."""
        centered = layers.Rescaling(self.scale, (-self.scale * self.mean).tolist(), name=f"{name}_centering")(features)
        projection = layers.Dense(len(self.components), use_bias=False, name=f"{name}_projection")
        reconstruction = layers.Dense(len(self.mean), use_bias=False, name=f"{name}_reconstruction")
        residuals = centered - reconstruction(projection(centered))
        projection.set_weights([self.components.T * self.shrinkage])
        reconstruction.set_weights([self.components])
        return ops.sqrt(ops.sum(ops.square(residuals), axis=1, keepdims=True))


def fit_novelty_detector(
    features: np.ndarray, groups: np.ndarray, is_held_out: np.ndarray, rng: np.random.Generator
) -> keras.Model:
    """Returns a model from `[rows, features]` to `[rows, 1]` scores: 0 in distribution, and rising to 1 outside it.

    Args:
        features: `[rows, features]` of distinct, uncorrupted training images.
        groups: `[rows]`. The rows of a group are held out together.
        is_held_out: `[rows]`: whether the backbone was trained without the image.
        rng: Samples the rows and the folds.
    """
    if len(np.unique(groups)) < 2:
        groups = np.arange(len(groups))
    if len(np.unique(groups[is_held_out])) < 2:
        is_held_out = np.ones(len(features), bool)
    rows = np.concatenate(
        [rng.permutation(np.flatnonzero(mask))[:MAX_ROW_COUNT] for mask in (is_held_out, ~is_held_out)]
    )
    features = features[rows]
    is_held_out = is_held_out[rows]
    group_ids, group_indices = np.unique(groups[rows][is_held_out], return_inverse=True)
    folds = np.full(len(rows), -1)
    folds[is_held_out] = rng.permutation(len(group_ids))[group_indices] % FOLD_COUNT

    # Out-of-distribution images raise some backbones' feature norm. Under others, only the direction reveals them.
    inputs = keras.Input(features.shape[1:], name="features")
    views = {"raw": (features, inputs), "unit": (normalize(features), layers.UnitNormalization(name="unit")(inputs))}
    ratios = []
    for name, (values, tensor) in views.items():
        distances = [
            _fit_gaussian(values[folds != fold]).compute_distances(values[folds == fold])
            for fold in range(folds.max() + 1)
        ]
        threshold = _estimate_threshold(np.concatenate(distances), len(group_ids), FALSE_POSITIVE_RATE / len(views))
        ratios.append(_fit_gaussian(values).add_distance_layers(tensor, name) / threshold)
    return keras.Model(inputs, ops.tanh(ops.relu(ops.maximum(*ratios) - 1)), name="novelty_detector")


def _fit_gaussian(features: np.ndarray) -> Gaussian:
    mean = features.mean(axis=0)
    centered = features - mean
    _, singular_values, components = randomized_svd(
        centered, min(MAX_COMPONENT_COUNT, *features.shape), n_iter=2, random_state=0
    )
    variances = singular_values**2 / len(features)
    # The second term keeps float32 rounding of constant features from counting as novelty.
    floor = VARIANCE_FLOOR * float(np.mean(centered**2)) + 1e-8 * float(np.mean(mean**2)) + 1e-20
    return Gaussian(mean, components, 1 - np.sqrt(floor / (variances + floor)), floor**-0.5)


def _estimate_threshold(distances: np.ndarray, group_count: int, rate: float) -> float:
    """Returns the distance that a new image exceeds with probability `rate`.

    A small sample cannot show so high a quantile, and a log-normal prediction bound extrapolates to it.
    """
    distances = np.maximum(distances, MIN_DISTANCE)
    threshold = np.quantile(distances, 1 - rate, method="weibull")
    if group_count * rate < 1:
        logs = np.log(distances)
        multiplier = stats.t.ppf(1 - rate, group_count - 1) * np.sqrt(1 + 1 / group_count)
        threshold = max(threshold, np.exp(logs.mean() + multiplier * logs.std(ddof=1)))
    return float(threshold)
