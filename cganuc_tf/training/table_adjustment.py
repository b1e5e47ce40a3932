"""Measures what a trained feature network depends on, and the effects of the groups that it was not shown."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import special

from cganuc_tf.coding.table_adjustment import GroupEffects, TableAdjustment, hash_groups
from cganuc_tf.coding.tables import TableCoding
from cganuc_tf.conditioning import FeatureModel
from cganuc_tf.examples import Examples
from cganuc_tf.pooling import ClassPooling, NumberPooling
from cganuc_tf.training.calibration import HeldOut, compute_class_prior
from cganuc_tf.training.features import all_heads

SENSITIVITY_ROW_COUNT = 256
MAX_MASKED_BLOCK_COUNT = 48  # the columns of a wider table are masked several at a time
CHUNK_ROW_COUNT = 2**16
MIN_FLAGGED_GROUP_SIZE = 20
NEWTON_STEP_COUNT = 8


def fit_adjustment(coding: TableCoding, model: FeatureModel, examples: Examples, seed: int) -> TableAdjustment:
    """Masks each column in turn, as an unknown value is masked, and measures how far the predictions move."""
    rows = np.random.default_rng([seed, 11]).permutation(len(examples.inputs))[:SENSITIVITY_ROW_COUNT]
    inputs, masks = examples.inputs[rows], list(_iterate_masks(coding)) or [(slice(None), 0)]
    locations, probabilities = _predict(model, inputs)
    if examples.are_classes:
        prior = compute_class_prior(examples.targets, examples.weights)
    else:
        prior = np.average(np.isnan(examples.targets), 0, examples.weights)[list(examples.point_mass_outputs)]

    def reduce_squares(differences: np.ndarray) -> np.ndarray:
        squares = np.square(differences).mean(axis=0)
        return squares.sum(keepdims=True) if examples.are_classes else squares

    sensitivities, fractions, variance = [], [], reduce_squares(probabilities - prior) + 1e-12
    for block in np.array_split(np.arange(len(masks)), min(len(masks), MAX_MASKED_BLOCK_COUNT)):
        masked = inputs.copy()
        for index in block:
            masked[:, masks[index][0]] = masks[index][1]
        masked_locations, masked_probabilities = _predict(model, masked)
        fraction = reduce_squares(masked_probabilities - probabilities) / variance
        sensitivity = np.square(masked_locations - locations).mean(axis=0)[: len(coding.supports)]
        sensitivities += [(sensitivity / len(block)).tolist()] * len(block)
        fractions += [np.minimum(fraction / len(block), 1).tolist()] * len(block)
    drift = [[0.0]] if examples.are_classes else [[1.0, 0.0]] * locations.shape[1]
    return TableAdjustment(sensitivities, fractions, prior.tolist(), drift)


def _iterate_masks(coding: TableCoding) -> Iterator[tuple[slice, int]]:
    """Yields each column's inputs, and the value that they take when it is unknown."""
    layout = coding.layout
    yield from ((slice(index, index + 1), 0) for index in range(layout.numbers))
    flag_index, code_index, code = layout.numbers + sum(coding.numbers.had_gaps), layout.numbers + layout.flags, -1
    for categories in coding.categories:
        if categories.is_one_hot:
            yield slice(flag_index, flag_index + len(categories.keys)), 0
            flag_index += len(categories.keys)
        else:
            code += len(categories.keys) + 1
            yield slice(code_index, code_index + 1), code
            code_index += 1


def _predict(model: FeatureModel, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the locations or logits, and the probabilities of the classes or of the point masses."""
    assert model.pooling is not None
    chunks = np.array_split(inputs, 1 + len(inputs) // CHUNK_ROW_COUNT)
    pooled = [_pool(model.pooling, all_heads(model.network, chunk)) for chunk in chunks]
    locations, probabilities = map(np.concatenate, zip(*pooled, strict=True))
    return locations, probabilities


def _pool(pooling: NumberPooling | ClassPooling, heads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    locations = pooling.pool(heads)[0].numpy().astype(np.float64)
    if isinstance(pooling, ClassPooling):
        return locations, special.softmax(locations, axis=1)
    return locations, special.expit(pooling.pool_point_masses(heads).numpy().astype(np.float64))


def fit_group_effects(
    name: str, labels: np.ndarray, model: FeatureModel, examples: Examples, held: HeldOut
) -> GroupEffects | None:
    """Fits random intercepts. Returns None if the groups do not differ.

    The held-out rows give the variance between groups. The offsets come from the whole ensemble's residuals, because
    it has learned a part of each group's effect from the columns that are constant within the group.

    Args:
        name: The group column's input name.
        labels: Its `[rows]` raw values.
        model: The trained ensemble.
        examples: Its training rows.
        held: Those that some members never saw.
    """
    assert model.pooling is not None
    is_labeled = pd.notna(labels) & (labels != "")
    codes, keys = pd.factorize(hash_groups(tf.constant(labels[is_labeled])).numpy())
    sizes, targets = np.bincount(codes), examples.targets[is_labeled]
    locations, held_locations = _predict(model, examples.inputs[is_labeled])[0], _pool(model.pooling, held.heads)[0]
    if examples.are_classes:
        offsets = _fit_logit_offsets(codes, targets, locations, _estimate_logit_variance(held, held_locations))
        factors = np.ones_like(offsets)
    else:
        correlations = _estimate_intraclass_correlations(held.groups, held.targets - held_locations)
        residuals = pd.DataFrame(targets - locations).groupby(codes)
        evidence = residuals.count().to_numpy() * correlations
        shrinkage = evidence / (evidence + 1 - correlations)
        offsets, factors = shrinkage * residuals.mean().fillna(0).to_numpy(), np.sqrt(1 - correlations * shrinkage)
    is_stored = sizes > 1  # one row's offset would reveal its target
    if not offsets[is_stored].any():
        return None
    is_large = bool(sizes.mean() >= MIN_FLAGGED_GROUP_SIZE)
    return GroupEffects(
        name, keys[is_stored].tolist(), offsets[is_stored].tolist(), factors[is_stored].tolist(), is_large
    )


def _estimate_intraclass_correlations(groups: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Returns the `[outputs]` fractions of the residuals' variance that rows of one group share."""
    frame = pd.DataFrame(residuals)
    by_group = frame.groupby(groups)
    within = ((frame - by_group.transform("mean")) ** 2).sum() / (by_group.count() - 1).clip(lower=0).sum()
    return (1 - within / (frame**2).mean()).fillna(0).clip(0, 0.9999).to_numpy()


def _estimate_logit_variance(held: HeldOut, logits: np.ndarray) -> float:
    """Returns the variance of the groups' logits by the method of moments, from pairs of rows in one group."""
    probabilities = special.softmax(logits, axis=1)

    def sum_over_pairs(values: np.ndarray) -> float:
        return float(np.square(_sum_by_group(values, held.groups)).sum() - np.square(values).sum())

    ratio = sum_over_pairs(held.targets - probabilities) / (sum_over_pairs(probabilities * (1 - probabilities)) + 1e-9)
    return max(ratio, 0.0)


def _fit_logit_offsets(codes: np.ndarray, targets: np.ndarray, logits: np.ndarray, variance: float) -> np.ndarray:
    """Returns the `[groups, classes]` posterior modes under a normal prior of this variance."""
    offsets = np.zeros((codes.max() + 1, targets.shape[1]))
    variance *= 1 - 1 / targets.shape[1]  # a class's offset also acts through those of the others
    for _ in range(NEWTON_STEP_COUNT if variance else 0):
        probabilities = special.softmax(logits + offsets[codes], axis=1)
        gradient = _sum_by_group(targets - probabilities, codes) - offsets / variance
        curvature = _sum_by_group(2 * probabilities * (1 - probabilities), codes) + 1 / variance
        offsets += np.clip(gradient / curvature, -1, 1)
    return offsets


def _sum_by_group(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return pd.DataFrame(values).groupby(groups).sum().to_numpy()
