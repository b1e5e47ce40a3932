"""A second opinion on an image's class, from the training images that it resembles."""

import keras
import numpy as np
from keras import layers, ops

GROUP_SIZE = 4  # images behind one prototype, on average
MOST_PROTOTYPES = 4096
MOST_IMAGES = 50_000
CLUSTERING_ROUNDS = 4
TEMPERATURE = 0.05  # of cosine similarities
MAX_IMAGE_SIMILARITY = 0.999  # the cosine of a prototype and any training image
MIN_IDENTIFYING_WIDTH = 8  # with fewer features, unrelated images exceed that cosine
LEAST_VOTE = 0.001
WHITENING_FLOOR = 0.05  # of the mean variance


def fit_voter(
    features: np.ndarray, targets: np.ndarray, is_damaged: np.ndarray, rng: np.random.Generator
) -> keras.Model:
    """Maps `[rows, features]` to the centred log of each class's share of the votes.

    The voters are prototypes: means of two or more similar images of one class. So the model stores no
    single image's features, and its size has a bound.

    Args:
        features: `[rows, features]` of distinct training images.
        targets: Their one-hot classes.
        is_damaged: `[rows]`. Damaged images have prototypes of their own.
        rng: Samples the images, and starts the clustering.
    """
    chosen = np.sort(rng.permutation(len(features))[:MOST_IMAGES])
    features, targets, is_damaged = features[chosen], targets[chosen], is_damaged[chosen]
    labels, classes = targets.argmax(axis=1), targets.shape[1]
    whitening = _whitening(features[~is_damaged], targets[~is_damaged])
    points, size = _unit(features @ whitening), max(GROUP_SIZE, len(features) / MOST_PROTOTYPES)
    # Two blanks that vote for no class give the softmax its terms where there are too few images for any prototype.
    prototypes, counts, voted = [np.zeros((2, len(whitening)))], [np.full(2, 1e-9)], [np.zeros((2, classes))]
    for cell in np.unique(cells := 2 * labels + is_damaged):
        centres, members = _clusters(points[cells == cell], size, rng)
        if points.shape[1] >= MIN_IDENTIFYING_WIDTH:  # drops the means of near-duplicates
            is_anonymous = (centres @ points[cells == cell].T).max(axis=1) < MAX_IMAGE_SIMILARITY
            centres = centres[is_anonymous]
            members = members[is_anonymous]
        prototypes.append(centres)
        counts.append(members)
        voted.append(np.tile(np.arange(classes) == cell // 2, (len(centres), 1)))

    inputs = keras.Input(features.shape[1:], name="directions")
    x = layers.UnitNormalization(name="unit")(layers.Dense(len(whitening), use_bias=False, name="whitening")(inputs))
    x = layers.Dense(sum(map(len, counts)), "softmax", name="closeness")(x)
    votes = ops.log(layers.Dense(classes, name="votes")(x))
    voter = keras.Model(inputs, votes - ops.mean(votes, axis=-1, keepdims=True), name="voter")
    closeness = [np.vstack(prototypes).T / TEMPERATURE, np.log(np.concatenate(counts))]
    voter.set_weights([whitening, *closeness, np.vstack(voted), np.full(classes, LEAST_VOTE)])
    return voter


def _whitening(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Shrinks the directions in which images of one class differ."""
    means = targets.T @ features / np.maximum(targets.sum(axis=0), 1)[:, None]
    within = (features - targets @ means).astype(np.float64)
    variances, directions = np.linalg.eigh(within.T @ within / max(len(within), 1))
    return (directions / np.sqrt(variances + WHITENING_FLOOR * variances.mean() + 1e-6)).astype(np.float32)


def _clusters(points: np.ndarray, size: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The unit centres and the sizes of spherical k-means clusters, less those of one point."""
    centres = points[rng.permutation(len(points))[: max(1, int(len(points) / size))]]
    for _ in range(CLUSTERING_ROUNDS):
        nearest = (points @ centres.T).argmax(axis=1)
        sums, members = np.zeros_like(centres), np.bincount(nearest, minlength=len(centres))
        np.add.at(sums, nearest, points)
        centres, members = _unit(sums[members > 1]), members[members > 1]
        if not len(centres):
            break
    return centres, members


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)
