"""Stage one: trains the feature network, and prepares the rows that the GAN learns from."""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain

import keras
import numpy as np
import tensorflow as tf

from cganuc_tf.conditioning import FeatureModel, ensemble_heads
from cganuc_tf.errors import UserError
from cganuc_tf.examples import Examples, Layout
from cganuc_tf.networks.ensemble import build_ensemble
from cganuc_tf.networks.paper_stock import build_feature_network
from cganuc_tf.point_mass import compute_normal_scores
from cganuc_tf.pooling import ClassPooling, NumberPooling
from cganuc_tf.recipes import FeatureSettings, sized_features
from cganuc_tf.training import calibration, losses
from cganuc_tf.training.batches import Feed, rise_and_fall
from cganuc_tf.training.course import Course
from cganuc_tf.training.folds import hold_out, mean_and_error
from cganuc_tf.training.history import History
from cganuc_tf.training.linear_start import fit_linear_start, has_rare_class
from cganuc_tf.training.loop import loop_on_copies
from cganuc_tf.training.optimizers import FusedAdam
from cganuc_tf.training.supervised import Supervised, train_plainly

STEPS_FOR_EACH_CALL = 200
ROWS_FOR_EACH_CALL = 8192
SHORTEST_CYCLE = 12
MOST_SHAPE_COLUMNS = 16


@dataclass(frozen=True)
class TrainedFeatures:
    """The result of stage one.

    Attributes:
        model: The frozen feature network.
        gan_examples: Features, and the standardised residuals or classes that the GAN must generate.
        history: Curves and notes.
        held_out: The result of `hold_out`, for an ensemble.
        held: Those rows, and the heads of the members that never saw them.
    """

    model: FeatureModel
    gan_examples: Examples
    history: History
    held_out: tuple[np.ndarray, np.ndarray] | None = None
    held: calibration.HeldOut | None = None


def train_features(examples: Examples, settings: FeatureSettings, seed: int, progress: bool) -> TrainedFeatures:
    """Trains the feature network of either recipe."""
    settings = sized_features(settings, examples.total_rows)
    train = _train_paper_network if settings.recipe == "paper" else _train_ensemble
    return train(examples, settings, seed, progress)


def _train_paper_network(examples: Examples, settings: FeatureSettings, seed: int, progress: bool) -> TrainedFeatures:
    assert settings.width
    network = build_feature_network(
        examples.layout.width,
        examples.targets.shape[1],
        depth=settings.depth,
        width=settings.width,
        seed=seed,
    )
    history = train_plainly(network, examples, settings, seed, "feature network", progress)
    model = FeatureModel(network, None, [])
    features = [model.condition(rows, tf.zeros(1)).features for rows in _chunks(examples.inputs)]
    return TrainedFeatures(model, _with_features(examples, np.concatenate(features)), history)


def _train_ensemble(examples: Examples, settings: FeatureSettings, seed: int, progress: bool) -> TrainedFeatures:
    """Trains in cycles, each four times as long as the last, and keeps the best on held-out rows.

    Every cycle anneals, so noisy data get a finished short run and clean data a finished long one.
    """
    assert settings.members
    rng = np.random.default_rng([seed, 1])
    held_rows, holders = hold_out(examples.groups, settings.members, rng, examples.share_shocks)
    if np.isnan(examples.targets[held_rows]).all(axis=0).any():
        raise UserError("A target has too few rows that differ from its commonest value. Add rows that do.")
    rows = np.arange(len(examples.inputs))
    own_rows = [np.delete(rows, held_rows[(holders == member).any(axis=1)]) for member in range(settings.members)]
    linear_start = None
    if has_rare_class(examples):
        settings = replace(settings, label_smoothing=0.0)  # it would flatten the many rows of low risk
        linear_start = fit_linear_start(examples, own_rows, rng)
    network = _ensemble(examples, settings, seed, linear_start)
    assert settings.epochs and settings.batch_size
    feed = Feed(examples, own_rows, settings.batch_size, rng)
    cycles = _cycles(settings.epochs * math.ceil(examples.total_rows / settings.batch_size))
    stretches = (feed.stretches(rise_and_fall(cycle), math.ceil(cycle / STEPS_FOR_EACH_CALL)) for cycle in cycles)
    sizes = examples.layout, examples.targets.shape[1], examples.are_classes, examples.point_mass_outputs
    design = replace(settings, epochs=None), *sizes, _sparsity(examples, settings), linear_start is None
    with loop_on_copies(
        [network], partial(_trainer, examples.are_classes, examples.point_mass_outputs, settings), design
    ) as loop:
        course, best = Course("feature network", loop, sum(cycles), progress), None
        if course.best_weights:
            best = _assess(network, course.best_weights, examples, held_rows, holders)
        for step_losses in course.run(chain.from_iterable(stretches)):
            course.history.record("train", course.step, step_losses)
            if course.step not in accumulate(cycles):
                continue
            weights = loop.model.network.get_weights()
            candidate = _assess(network, weights, examples, held_rows, holders)
            if course.agreed(candidate is None) or candidate is None:
                course.history.notes.append("The feature network diverged; its best earlier weights are used.")
                break
            held = candidate.held
            course.history.record("validation", course.step, {"loss": np.average(candidate.losses, None, held.weights)})
            excess, error = mean_and_error(candidate.losses - (best or candidate).losses, held.weights, held.groups)
            if excess <= 0:
                best, course.best_weights = candidate, weights
            if course.agreed(excess > error):
                break
    if best is None:
        raise UserError("The feature network diverged at once. Lower feature_learning_rate.")
    network.set_weights(course.best_weights)
    model, gan_examples = _residual_examples(network, best, examples, held_rows, rng)
    return TrainedFeatures(model, gan_examples, course.history, (held_rows, holders), best.held)


def _ensemble(
    examples: Examples, settings: FeatureSettings, seed: int, linear_start: list[np.ndarray] | None
) -> keras.Model:
    assert settings.members and settings.width
    biases = _compute_initial_biases(examples)
    network = build_ensemble(
        examples.layout,
        len(biases),
        members=settings.members,
        width=settings.width,
        depth=settings.depth,
        waves=settings.waves,
        frequency=settings.frequency,
        sparsity=_sparsity(examples, settings),
        seed=seed,
        has_linear_start=linear_start is not None,
    )
    if linear_start is None:
        bias = network.get_layer("heads").bias
        bias.assign(np.broadcast_to(biases, bias.shape))
    else:
        network.get_layer("linear_start").set_weights(linear_start)
    return network


def _compute_initial_biases(examples: Examples) -> np.ndarray:
    """Starts each head at climatology. From equal logits, a short cycle would only learn that a class is rare."""
    if examples.are_classes:
        log_prior = np.log(calibration.compute_class_prior(examples.targets, examples.weights))
        return log_prior - log_prior.mean()
    on_mass = np.isnan(examples.targets[:, list(examples.point_mass_outputs)]).sum(axis=0) + 0.5
    return np.r_[np.zeros(2 * examples.targets.shape[1]), np.log(on_mass / (len(examples.targets) + 1 - on_mass))]


def _sparsity(examples: Examples, settings: FeatureSettings) -> float:
    """Stronger with many columns and few rows, where more of them fit by chance."""
    strength = np.clip(0.03 * examples.layout.numbers, 0.1, 2.0) / math.sqrt(examples.total_rows)
    # In steps, so that tables of about one size share a traced loop.
    return settings.sparsity * 2.0 ** (round(2 * math.log2(strength)) / 2)


def _trainer(
    are_classes: bool, point_mass_outputs: tuple[int, ...], settings: FeatureSettings, network: keras.Model
) -> Supervised:
    if are_classes:
        loss = partial(losses.cross_entropy, smoothing=settings.label_smoothing)
    else:
        loss = partial(losses.compute_hurdle_loss, point_mass_outputs=point_mass_outputs)
    optimizer = FusedAdam(settings.learning_rate, 0.9, 0.99, settings.muon_ratio, settings.weight_decay)
    return Supervised(network, loss, optimizer)


def _cycles(steps: int) -> list[int]:
    """Cycle lengths that sum to at most `steps`."""
    cycles = [max(1, steps * 3 // 4)]
    while cycles[0] // 4 >= SHORTEST_CYCLE:
        cycles.insert(0, cycles[0] // 4)
    return cycles


@dataclass(frozen=True)
class _Assessment:
    held: calibration.HeldOut
    pooling: NumberPooling | ClassPooling
    losses: np.ndarray


def _assess(
    network: keras.Model, weights: list[np.ndarray], examples: Examples, rows: np.ndarray, holders: np.ndarray
) -> _Assessment | None:
    """Calibrates and scores the ensemble with these weights on the held-out rows. None if it is not finite there."""
    network.set_weights(weights)
    every_head = all_heads(network, examples.inputs[rows])
    if not np.isfinite(every_head).all():
        return None
    heads = every_head[holders.T, np.arange(len(rows))]
    held = calibration.HeldOut(heads, examples.targets[rows], examples.weights[rows], examples.groups[rows])
    pooling: NumberPooling | ClassPooling
    if examples.are_classes:
        pooling = calibration.fit_class_pooling(held)
    else:
        pooling = calibration.fit_number_pooling(held, len(every_head), examples.point_mass_outputs)
    return _Assessment(held, pooling, calibration.held_out_losses(held, pooling, len(every_head)))


def all_heads(ensemble: keras.Model, inputs: np.ndarray) -> np.ndarray:
    """`[members, rows, heads]` for any number of rows."""
    # oneDNN keeps a kernel for each batch size that it meets, so it is shown powers of two alone.
    size = min(2 ** math.ceil(math.log2(len(inputs))), ROWS_FOR_EACH_CALL // 4)
    padded = np.resize(inputs, (math.ceil(len(inputs) / size), size, inputs.shape[1]))
    return np.concatenate([ensemble_heads(ensemble, piece) for piece in padded], axis=1)[:, : len(inputs)]


def _residual_examples(
    network: keras.Model, best: _Assessment, examples: Examples, rows: np.ndarray, rng: np.random.Generator
) -> tuple[FeatureModel, Examples]:
    held, inputs = best.held, examples.inputs[rows]
    targets, columns = held.targets, []
    if isinstance(best.pooling, NumberPooling):
        residuals = calibration.compute_residuals(held, best.pooling)
        if outputs := list(examples.point_mass_outputs):
            residuals = compute_normal_scores(
                residuals, best.pooling.pool_point_masses(held.heads).numpy(), outputs, rng
            )
        targets = calibration.tamed(residuals)
        columns = _shape_columns(inputs[:, : examples.layout.numbers + examples.layout.flags], targets)
    model = FeatureModel(network, best.pooling, columns)
    features = model.pooled(held.heads, inputs).features.numpy()
    return model, _with_features(replace(examples, targets=targets, weights=held.weights, groups=held.groups), features)


def _shape_columns(inputs: np.ndarray, residuals: np.ndarray) -> list[int]:
    """The inputs that say most about the residuals' sign, size and dependence."""
    bounded = np.tanh(residuals)
    traits = np.hstack([bounded, np.abs(bounded), bounded**3, bounded * np.roll(bounded, 1, axis=1)])
    inputs, traits = ((each - each.mean(axis=0)) / (each.std(axis=0) + 1e-6) for each in (inputs, traits))
    return sorted(np.argsort(-np.abs(inputs.T @ traits).max(axis=1))[:MOST_SHAPE_COLUMNS].tolist())


def _with_features(examples: Examples, features: np.ndarray) -> Examples:
    return replace(examples, inputs=features, layout=Layout(features.shape[1]), more=None)


def _chunks(inputs: np.ndarray) -> list[np.ndarray]:
    return np.array_split(inputs, math.ceil(len(inputs) / ROWS_FOR_EACH_CALL))
