"""Fits what is read from a backbone's features: main directions, the chance of damage, and neighbours' votes."""

import keras
import numpy as np
from keras import layers
from sklearn.linear_model import LogisticRegression

from cganuc_tf.examples import Examples
from cganuc_tf.networks.neighbours import fit_voter

MOST_DIRECTIONS = 256
TYPICAL_LENGTH = 8.0
FOLDS = 5
ROWS_AT_ONCE = 4096


def fit_reducer(
    examples: Examples, is_damaged: np.ndarray, rng: np.random.Generator, is_distinct: np.ndarray
) -> tuple[keras.Model, np.ndarray, np.ndarray]:
    """The reducer, and its answers for these rows: the directions with the damage, then the votes.

    A row's damage and votes are judged out of fold, as a new image's would be. Stored means use only the rows of
    the mask `is_distinct`, since a mean of duplicates equals one image's features.
    """
    sound = examples.inputs[~is_damaged & is_distinct].astype(np.float64)
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(sound.T)))
    kernel = directions[:, ::-1][:, :MOST_DIRECTIONS] * TYPICAL_LENGTH / np.sqrt(variances.sum() + 1e-12)
    bias = -sound.mean(axis=0) @ kernel
    reduced = (examples.inputs @ kernel + bias).astype(np.float32)

    def judge(rows: np.ndarray) -> keras.Model:
        inputs = keras.Input(reduced.shape[1:], name="directions")
        voters = rows & is_distinct
        voter = fit_voter(reduced[voters], examples.targets[voters], is_damaged[voters], rng)
        outputs = layers.Concatenate()([_fit_detector(reduced[rows], is_damaged[rows])(inputs), voter(inputs)])
        return keras.Model(inputs, outputs, name="judge")

    folds = np.unique(examples.groups, return_inverse=True)[1] % FOLDS
    judged = np.empty((len(reduced), 1 + examples.targets.shape[1]), np.float32)
    for fold in np.unique(folds):
        others, rows = judge(folds != fold), np.flatnonzero(folds == fold)
        for piece in np.array_split(rows, 1 + len(rows) // ROWS_AT_ONCE):
            judged[piece] = others(reduced[piece])

    features, projection = keras.Input(sound.shape[1:], name="features"), layers.Dense(len(bias), name="directions")
    main = projection(features)
    projection.set_weights([kernel, bias])
    reducer = keras.Model(
        features, layers.Concatenate(name="inputs")([main, judge(np.ones(len(reduced), bool))(main)]), name="reducer"
    )
    return reducer, np.hstack([reduced, judged[:, :1]]), judged[:, 1:]


def _fit_detector(reduced: np.ndarray, is_damaged: np.ndarray) -> layers.Dense:
    fitted = LogisticRegression(alpha=1 / 0.15, class_weight="balanced", max_iter=1000).fit(reduced, is_damaged)
    detector = layers.Dense(1, "sigmoid", name="damage")
    detector.build(reduced.shape)
    detector.set_weights([fitted.coef_.T, fitted.intercept_])
    return detector
