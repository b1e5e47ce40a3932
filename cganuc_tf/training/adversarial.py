"""Stage two: trains the GAN on frozen features, and chooses the generator to keep."""

import math
from dataclasses import replace
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from cganuc_tf.errors import UserError
from cganuc_tf.examples import Examples
from cganuc_tf.networks import calibrated_gan, paper_classes, paper_stock
from cganuc_tf.networks.image_answers import build_image_generator
from cganuc_tf.networks.layers import ResidualShape
from cganuc_tf.recipes import GanSettings, sized_gan
from cganuc_tf.training import calibration
from cganuc_tf.training.batches import Feed, rise_and_fall
from cganuc_tf.training.course import Course
from cganuc_tf.training.folds import mean_and_error, some_groups
from cganuc_tf.training.gan import ConditionalGAN
from cganuc_tf.training.history import History
from cganuc_tf.training.loop import loop_on_copies
from cganuc_tf.training.losses import energy_score, log_score

VALIDATION_DRAWS = 39  # the second and the second last of these bound a 90% interval
MOST_VALIDATION_ROWS = 4000


def train_generator(
    examples: Examples, settings: GanSettings, seed: int, progress: bool
) -> tuple[keras.Model, History]:
    """Trains the GAN of either recipe.

    The paper's recipe keeps the last generator. The calibrated one keeps the best on validation rows, and
    leaves its starting point only for a gain beyond the sampling error of those rows.
    """
    settings = sized_gan(settings, len(examples.inputs))
    assert settings.epochs is not None and settings.batch_size
    rng, history = np.random.default_rng([seed, 2]), History()
    is_paper = settings.recipe == "paper"
    generator, discriminator = build_networks(examples, settings, seed)
    share = min(settings.validation_share, MOST_VALIDATION_ROWS / len(examples.inputs))
    is_checked = some_groups(examples.groups, share, rng)
    validation = _Validation(examples, np.flatnonzero(is_checked)[:MOST_VALIDATION_ROWS], generator, rng)
    start = validation.losses(generator, history, step=0)
    steps = settings.epochs * math.ceil(len(examples.inputs) / settings.batch_size)
    if not steps or is_checked.all():
        return generator, history

    feed = Feed(examples, np.flatnonzero(~is_checked), settings.batch_size, rng)
    stretches = feed.stretches(np.ones(steps) if is_paper else rise_and_fall(steps), max(6, min(steps // 250, 50)))
    design = replace(settings, epochs=None), examples.layout, examples.targets.shape[1], examples.are_classes
    trainer = partial(ConditionalGAN, settings=settings, score=validation.score)
    with loop_on_copies([generator, discriminator], trainer, design) as loop:
        loop.model.seed.assign(seed)
        course = Course("GAN", loop, steps, progress)
        if not course.step:
            course.history, course.best_weights = history, generator.get_weights()
        for losses in course.run(stretches):
            generator.set_weights(loop.model.generator.get_weights())
            now = validation.losses(generator, course.history, course.step)
            if course.agreed(not np.isfinite([now.sum(), *losses.values()]).all()):
                if is_paper and "gain" not in course.memory:
                    raise UserError("The GAN diverged at once. Lower its learning rates.")
                course.history.notes.append(f"The GAN diverged by step {course.step}; an earlier generator is used.")
                break
            course.history.record("train", course.step, losses)
            gain, error = mean_and_error(start - now, validation.weights, validation.groups)
            if is_paper or gain > max(course.memory.get("gain", 0.0), 1.5 * error):
                course.best_weights, course.memory["gain"] = generator.get_weights(), gain
    generator.set_weights(course.best_weights)
    return generator, course.history


def build_networks(examples: Examples, settings: GanSettings, seed: int) -> tuple[keras.Model, keras.Model]:
    """The generator and the discriminator that the recipe gives to these features and targets."""
    features, outputs = examples.layout.width, examples.targets.shape[1]
    size, noise_size = {"depth": settings.depth, "width": settings.width}, settings.noise_size
    if settings.recipe == "paper" and examples.are_classes:
        generator = paper_classes.build_generator(features, outputs, noise_size=noise_size, seed=seed + 1)
        return generator, paper_classes.build_discriminator(features, outputs, seed=seed + 2)
    if settings.recipe == "paper":
        generator = paper_stock.build_generator(features, outputs, **size, noise_size=noise_size, seed=seed + 1)
        return generator, paper_stock.build_discriminator(features, outputs, **size, seed=seed + 2)
    if examples.are_classes:
        build = build_image_generator if features > outputs + 1 else calibrated_gan.build_class_generator
        generator = build(outputs, **size, noise_size=noise_size, seed=seed + 1)
    else:
        generator = calibrated_gan.build_generator(features, outputs, **size, noise_size=noise_size, seed=seed + 1)
        mixing, quantiles = (
            calibration.residual_shape(examples.targets, examples.weights, examples.groups)
            if settings.residual_shape
            else calibration.normal_shape(examples.targets)
        )
        quantiles[list(examples.point_mass_outputs)] = ResidualShape.make_scores()
        generator.get_layer("residual_shape").set_weights([mixing, quantiles])
    return generator, calibrated_gan.build_discriminator(features, outputs, **size, seed=seed + 2)


class _Validation:
    """Scores generators on the same rows and the same noise, so that their differences are paired."""

    def __init__(self, examples: Examples, rows: np.ndarray, generator: keras.Model, rng: np.random.Generator) -> None:
        self.features, self.targets = tf.constant(examples.inputs[rows]), examples.targets[rows]
        self.weights, self.groups = examples.weights[rows], examples.groups[rows]
        self.are_classes = examples.are_classes
        self.score = log_score if examples.are_classes else energy_score
        shape = (VALIDATION_DRAWS * len(rows), generator.inputs[0].shape[-1])
        self.noise = tf.constant(rng.standard_normal(shape, np.float32))

    def losses(self, generator: keras.Model, history: History, step: int) -> np.ndarray:
        """The `[rows]` scores. Their means go in the history if they are finite."""
        draws = tf.reshape(generator([self.noise, self.features]), (VALIDATION_DRAWS, *self.targets.shape))
        losses = self.score(self.targets, draws).numpy()
        values = {"nll" if self.are_classes else "crps": np.average(losses, weights=self.weights)}
        if not self.are_classes:
            below = (draws.numpy() < self.targets).sum(axis=0)
            values["coverage_90"] = np.mean((below >= 2) & (below <= VALIDATION_DRAWS - 2))
        if np.isfinite(losses).all():
            history.record("validation", step, values)
        return losses
