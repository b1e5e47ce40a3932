"""Fits how members are pooled, on rows that those members never trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf
from scipy import optimize, special, stats

from cganuc_tf.networks.layers import ResidualShape
from cganuc_tf.point_mass import PointMass
from cganuc_tf.pooling import ClassPooling, NumberPooling, member_statistics
from cganuc_tf.training.folds import mean_and_error
from cganuc_tf.training.losses import compute_hurdle_loss, cross_entropy, split_heads

# A t likelihood fits the spread of most rows, and is not dragged by a few wild ones.
DEGREES_OF_FREEDOM = 6.0
# Amounts beside a point mass are mostly learned on a log scale, where a heavy tail would inflate the mean.
AMOUNT_DEGREES_OF_FREEDOM = 50.0
SMALLEST_VARIANCE = 1e-12
OFFSET_PRECISION = 2.0  # of the normal prior on each class's offset, worth about this many rows of the class


@dataclass(frozen=True)
class HeldOut:
    """Rows, and what the members that never saw each said of it: `heads` is `[holders, rows, heads]`."""

    heads: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    groups: np.ndarray


def fit_number_pooling(held: HeldOut, members: int, point_mass_outputs: Sequence[int] = ()) -> NumberPooling:
    """Fits the location and the variance of each output, and the probability of each point mass."""
    output_count = held.targets.shape[1]
    columns = [_fit_output(held, output, members) for output in range(output_count)]
    fitted: list[Any] = [list(map(float, values)) for values in zip(*columns, strict=True)]
    pooling = NumberPooling(*fitted)
    residuals = compute_residuals(held, pooling) if point_mass_outputs else np.empty(0)
    point_masses = [
        _fit_point_mass(held, output, held.heads[..., 2 * output_count + index], residuals[:, output])
        for index, output in enumerate(point_mass_outputs)
    ]
    return replace(pooling, point_masses=point_masses)


def compute_residuals(held: HeldOut, pooling: NumberPooling) -> np.ndarray:
    """Returns the `[rows, outputs]` standardized residuals, which are NaN on a point mass."""
    location, scale, _ = pooling.pool(held.heads)
    return ((held.targets - location) / scale).numpy()


def _fit_output(held: HeldOut, output: int, members: int) -> tuple[float, ...]:
    """Returns one output's coefficients in the order of `NumberPooling`, from the rows off its point mass."""
    rows = np.flatnonzero(~np.isnan(held.targets[:, output]))
    heads = held.heads[..., [output, held.targets.shape[1] + output]][:, rows]
    held = HeldOut(heads, held.targets[rows, output].astype(np.float64), held.weights[rows], held.groups[rows])
    locations = split_heads(heads)[0].numpy()[..., 0].astype(np.float64)
    mean, log_noise, disagreement = (each.numpy()[:, 0].astype(np.float64) for each in member_statistics(heads))
    offset, trust = _fit_location(mean, held.targets, held)
    errors = held.targets - offset - trust * locations  # [holders, rows]
    typical, spread = log_noise.mean(), trust**2 * disagreement
    terms, noise_variance = _fit_variance(errors.mean(axis=0), log_noise - typical, spread, held.weights)
    narrowing = _narrowing(errors / np.sqrt(noise_variance), members)
    # A few members' disagreement is a noisy estimate, which makes their typical scale the smaller.
    share = np.mean(terms[2] * spread / (noise_variance + terms[2] * spread))
    narrowing *= np.exp(-(share**2) * (1 / (len(errors) - 1) - 1 / (members - 1)) / 2)
    return offset, trust, typical, *terms, narrowing


def _fit_point_mass(held: HeldOut, output: int, logits: np.ndarray, residuals: np.ndarray) -> PointMass:
    """Calibrates the `[holders, rows]` logits as two classes, and tabulates the `[rows]` residuals."""
    is_off = ~np.isnan(residuals)
    two_classes = replace(held, heads=np.stack([-logits, logits], axis=-1) / 2, targets=np.stack([is_off, ~is_off], 1))
    pooling = fit_class_pooling(two_classes)
    _, quantiles = residual_shape(
        tamed(residuals[is_off, None]), held.weights[is_off], held.groups[is_off], AMOUNT_DEGREES_OF_FREEDOM
    )
    return PointMass(output, pooling.sharpness, pooling.offsets[1] - pooling.offsets[0], quantiles[0].tolist())


def _fit_location(predicted: np.ndarray, targets: np.ndarray, held: HeldOut) -> tuple[float, float]:
    """Shrinks predictions to their mean as far as their held-out skill is in doubt: `offset + trust * x`."""
    reach = 3 * np.quantile(np.abs(targets - predicted), 0.95)
    targets = np.clip(targets, predicted - reach, predicted + reach)  # one wild row must not decide
    centre = float(np.average(targets, weights=held.weights))
    signal = predicted - np.average(predicted, weights=held.weights)
    power = np.average(signal**2, weights=held.weights) + SMALLEST_VARIANCE
    slope = np.average(signal * (targets - centre), weights=held.weights) / power
    _, error = mean_and_error(signal * (targets - centre - slope * signal) / power, held.weights, held.groups)
    if slope > max(0.8, 3 * error):  # the whole ensemble is less noisy than the few members behind this slope
        return 0.0, 1.0
    trust = float(min(slope - 4 * error**2 / slope, 1)) if slope > 2 * error else 0.0
    return (1 - trust) * centre, trust


def _fit_variance(
    errors: np.ndarray, log_noise: np.ndarray, disagreement: np.ndarray, weights: np.ndarray
) -> tuple[tuple[float, ...], np.ndarray]:
    """Fits `a * noise ** (2 * power) + b * disagreement + c`. Returns `(a, power, b, c)`, and the
    values without the disagreement, which would hide the very rows that an ensemble helps most.
    """
    squares = errors**2 + SMALLEST_VARIANCE
    size = np.log(np.quantile(squares, 0.7))
    prior = np.array([size - 0.5, 0.7, -0.5, size - 3.0])
    firmness = np.array([0.1, 4.0, 1.0, 0.1])

    def loss(terms: np.ndarray) -> tuple[float, np.ndarray]:
        noise, spread, floor = parts(terms)
        variance = noise + spread + floor
        ratio = squares / (variance * DEGREES_OF_FREEDOM)
        rows = np.log(variance) + (DEGREES_OF_FREEDOM + 1) * np.log1p(ratio)
        slope = weights * (1 - (DEGREES_OF_FREEDOM + 1) * ratio / (1 + ratio)) / variance
        gradient = np.array([slope @ noise, slope @ (2 * log_noise * noise), slope @ spread, slope.sum() * floor])
        return weights @ rows + firmness @ (terms - prior) ** 2, gradient + 2 * firmness * (terms - prior)

    def parts(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        return np.exp(terms[0] + 2 * terms[1] * log_noise), np.exp(terms[2]) * disagreement, np.exp(terms[3])

    bounds = [(-30, 10), (0, 1.5), (-8, 3), (np.log(SMALLEST_VARIANCE), 10)]
    terms = optimize.minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x
    noise, _, floor = parts(terms)
    return (np.exp(terms[0]), terms[1], np.exp(terms[2]), floor), noise + floor


def _narrowing(errors: np.ndarray, members: int) -> float:
    """The whole ensemble's error over the holders', from `[holders, rows]` standardised errors."""
    holders, pooled = len(errors), np.abs(errors.mean(axis=0))
    is_ordinary = pooled <= np.quantile(pooled, 0.98)
    alone, together = np.abs(errors[:, is_ordinary]).mean() ** 2, pooled[is_ordinary].mean() ** 2 + SMALLEST_VARIANCE
    return float(np.sqrt(np.clip(_whole_ensemble(alone, together, holders, members) / together, holders / members, 1)))


def _whole_ensemble[Loss: (float, np.ndarray)](alone: Loss, together: Loss, holders: int, members: int) -> Loss:
    """The loss of a mean of `k` members is about linear in `1 / k`; one member and the holders fix that line."""
    return together - (alone - together) * (1 / holders - 1 / members) / (1 - 1 / holders)


def compute_class_prior(targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Returns the `[classes]` weighted frequencies of one-hot `targets`, with half a row added to each."""
    counts = weights.astype(np.float64) @ targets / weights.mean() + 0.5
    return counts / counts.sum()


def fit_class_pooling(held: HeldOut) -> ClassPooling:
    """Fits a temperature and an offset for each class. The temperature scales the logits' departure from the prior."""
    prior = compute_class_prior(held.targets, held.weights)
    log_prior = np.log(prior) - np.log(prior).mean()
    departures = held.heads.mean(axis=0).astype(np.float64) - log_prior
    # Platt's soft labels: rows that all happen to be right do not prove certainty.
    doubt = 1 / (len(departures) + 2)
    labels = held.weights[:, None] * (held.targets * (1 - doubt) + doubt * prior)

    def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        sharpness, offsets = parameters[0], parameters[1:]
        log_probabilities = special.log_softmax(sharpness * departures + log_prior + offsets, axis=1)
        errors = held.weights[:, None] * np.exp(log_probabilities) - labels
        gradient = np.r_[np.vdot(errors, departures), errors.sum(axis=0) + OFFSET_PRECISION * offsets]
        return OFFSET_PRECISION / 2 * offsets @ offsets - np.vdot(labels, log_probabilities), gradient

    bounds = [(np.exp(-6), np.exp(2)), *[(None, None)] * len(prior)]
    fitted = optimize.minimize(compute_loss, np.r_[1, np.zeros(len(prior))], jac=True, bounds=bounds, tol=1e-7).x
    return ClassPooling(float(fitted[0]), ((1 - fitted[0]) * log_prior + fitted[1:] - fitted[1:].mean()).tolist())


def held_out_losses(held: HeldOut, pooling: NumberPooling | ClassPooling, members: int) -> np.ndarray:
    """`[rows]` log loss or CRPS of the pooled holders, carried over to the whole ensemble."""
    location, scale, _ = pooling.pool(held.heads)
    if isinstance(pooling, ClassPooling):
        together = cross_entropy(held.targets, location).numpy()
        alone = cross_entropy(held.targets, pooling.calibrate(held.heads)).numpy().mean(axis=0)
        return _whole_ensemble(alone, together, len(held.heads), members)
    heads = tf.concat([location, tf.math.log(scale), pooling.pool_point_masses(held.heads)], axis=1)
    losses = compute_hurdle_loss(held.targets, heads, [mass.output for mass in pooling.point_masses])
    return losses.numpy() * np.mean(pooling.narrowing)


def tamed(residuals: np.ndarray) -> np.ndarray:
    """Pulls in the few `[rows, outputs]` residuals that dwarf the rest, or one typing slip would move every mean."""
    reach = 3 * np.quantile(np.abs(residuals), 1 - np.clip(2 / len(residuals), 0.003, 1), axis=0, method="lower")
    return residuals.clip(-reach, reach)


def residual_shape(
    residuals: np.ndarray, weights: np.ndarray, groups: np.ndarray, degrees_of_freedom: float = DEGREES_OF_FREEDOM
) -> list[np.ndarray]:
    """The weights of a `ResidualShape` that reproduces `[rows, outputs]` residuals.

    Few independent rows give a rough shape, so it is drawn towards a t of the same spread.
    """
    scores = ResidualShape.make_scores()
    smooth = stats.t.ppf(special.ndtr(scores), degrees_of_freedom)
    rows = len(residuals)
    evidence = np.sqrt(rows * len(np.unique(groups)))
    quantiles, normal_scores = [], []
    for column in residuals.T:
        order = np.argsort(column)
        steps = weights[order] / np.mean(weights, dtype=np.float64)
        ranks = special.ndtri((np.cumsum(steps) - steps / 2 + 0.5) / (rows + 1))  # i / (n + 1), unweighted
        fitted = smooth * np.quantile(np.abs(column), 0.7) / stats.t.ppf(0.85, degrees_of_freedom)
        # Past the rows at hand, the tails go on as the t's do.
        beyond = fitted - np.interp(np.clip(scores, ranks[0], ranks[-1]), scores, fitted)
        seen = np.interp(scores, ranks, column[order]) + beyond
        quantiles.append(seen + (fitted - seen) * 50 / (evidence + 50))
        normal_scores.append(ranks[np.argsort(order)])
    return [correlation_root(np.array(normal_scores).T), np.array(quantiles)]


def normal_shape(residuals: np.ndarray) -> list[np.ndarray]:
    """The weights of a `ResidualShape` that is a normal with these residuals' covariance."""
    scores = ResidualShape.make_scores()
    return [correlation_root(residuals), np.sqrt(np.mean(residuals**2, axis=0))[:, None] * scores]


def correlation_root(values: np.ndarray) -> np.ndarray:
    """`mixing`, such that `noise @ mixing` is correlated as the `[rows, outputs]` values are."""
    covariance = values.T.astype(np.float64) @ values / len(values) + 1e-6 * np.eye(values.shape[1])
    spread = np.sqrt(np.diag(covariance))
    return np.linalg.cholesky(covariance / np.outer(spread, spread)).T
