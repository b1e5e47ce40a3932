"""The step that trains a network on a plain loss: feature networks and the ANN baseline."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from cganuc_tf.errors import UserError
from cganuc_tf.examples import Examples
from cganuc_tf.recipes import FeatureSettings
from cganuc_tf.training.batches import Feed
from cganuc_tf.training.course import Course
from cganuc_tf.training.history import History
from cganuc_tf.training.loop import loop_on_copies
from cganuc_tf.training.losses import cross_entropy, squared_error
from cganuc_tf.training.optimizers import FusedAdam

CURVE_POINTS = 100
MOST_STEPS_FOR_EACH_CALL = 5000  # Ctrl-C and checkpoints wait for a call to end


class Supervised(keras.Model):
    """Trains `network` on `row_loss(targets, outputs)`, weighted by row."""

    def __init__(
        self,
        network: keras.Model,
        row_loss: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
        optimizer: FusedAdam,
    ) -> None:
        super().__init__(name="supervised")
        self.network, self.row_loss = network, row_loss
        self.built = True
        self.compile(optimizer, jit_compile=False)
        optimizer.build(network.trainable_variables)

    @property
    def networks(self) -> list[keras.Model]:
        return [self.network]

    @property
    def optimizers(self) -> list[FusedAdam]:
        return [self.optimizer]

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        inputs, targets, weights = data
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(self.row_loss(targets, self.network(inputs, training=True)) * weights)
            # Penalties are relative to the loss, so they fade where the data are clean.
            total = loss + tf.stop_gradient(loss) * sum(self.network.losses)
        self.optimizer.apply(tape.gradient(total, self.network.trainable_variables))
        return {"loss": loss}


def train_plainly(
    network: keras.Model, examples: Examples, settings: FeatureSettings, seed: int, name: str, progress: bool
) -> History:
    """Trains as the paper does: Adam at one rate, for all the epochs, on all the rows."""
    assert settings.epochs and settings.batch_size
    loss = cross_entropy if examples.are_classes else squared_error
    feed = Feed(examples, np.arange(len(examples.inputs)), settings.batch_size, np.random.default_rng([seed, 1]))
    steps = settings.epochs * math.ceil(examples.total_rows / settings.batch_size)
    with loop_on_copies([network], lambda copy: Supervised(copy, loss, FusedAdam(settings.learning_rate))) as loop:
        course = Course(name, loop, steps, progress)
        for losses in course.run(feed.stretches(np.ones(steps), max(CURVE_POINTS, steps // MOST_STEPS_FOR_EACH_CALL))):
            if not math.isfinite(losses["loss"]):
                raise UserError(f"The {name} diverged. Lower feature_learning_rate.")
            course.history.record("train", course.step, losses)
        network.set_weights(loop.model.network.get_weights())
    return course.history
