"""The adversarial step of cGAN-UC, for both recipes."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from cganuc_tf.recipes import GanSettings
from cganuc_tf.training.losses import energy_score, hinge
from cganuc_tf.training.optimizers import FusedAdam


class ConditionalGAN(keras.Model):
    """A generator and a discriminator, both conditioned on frozen features.

    It comes compiled: `gan.fit(features, targets)` trains it, and so does `training.loop.Loop`.

    Args:
        generator: Maps `[noise, features]` to draws.
        discriminator: Maps `[outcomes, features]` to scores.
        settings: Learning rates, and the weights of the generator's two losses.
        score: The proper score of draws against targets that `settings.score_weight` weighs.
        seed: Of the noise.
    """

    def __init__(
        self,
        generator: keras.Model,
        discriminator: keras.Model,
        settings: GanSettings,
        score: Callable[[tf.Tensor, tf.Tensor], tf.Tensor] = energy_score,
        seed: int = 0,
    ) -> None:
        super().__init__(name="cgan_uc")
        self.generator, self.discriminator = generator, discriminator
        self.settings, self.score = settings, score
        self.seed = self.add_weight((), keras.initializers.Constant(seed), "int64", trainable=False, name="seed")
        self.built = True
        betas = settings.beta_1, settings.beta_2
        optimizer = FusedAdam(settings.generator_learning_rate, *betas, kernel_decay=settings.weight_decay)
        self.compile(optimizer, jit_compile=False)
        self.discriminator_optimizer = FusedAdam(settings.discriminator_learning_rate, *betas)
        self.optimizer.build(generator.trainable_variables)
        self.discriminator_optimizer.build(discriminator.trainable_variables)

    @property
    def networks(self) -> list[keras.Model]:
        return [self.generator, self.discriminator]

    @property
    def optimizers(self) -> list[FusedAdam]:
        return [self.optimizer, self.discriminator_optimizer]

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        """Updates the discriminator, then the generator against the updated discriminator.

        The generator has not changed in between, so one set of draws serves both.
        """
        features, targets, weights = keras.utils.unpack_x_y_sample_weight(data)
        settings, rows, outputs = self.settings, tf.shape(targets)[0], targets.shape[-1]
        count = settings.draws if settings.score_weight else 1
        losses = {}

        def average(row_losses: tf.Tensor) -> tf.Tensor:
            return tf.reduce_mean(row_losses if weights is None else row_losses * weights)

        with tf.GradientTape() as tape:
            draws = self.generator([self._noise(count * rows), features], training=True)  # [count * rows, outputs]
            total = 0.0
            if settings.hinge_weight:
                judged = draws[:rows] if count > 1 else draws
                with tape.stop_recording():
                    losses["discriminator_loss"] = self._update_discriminator(features, targets, judged, average)
                losses["generator_loss"] = -average(self.discriminator([judged, features])[:, 0])
                total += settings.hinge_weight * losses["generator_loss"]
            if settings.score_weight:
                losses["score"] = average(self.score(targets, tf.reshape(draws, (count, -1, outputs))))
                total += settings.score_weight * losses["score"]
        self.optimizer.apply(tape.gradient(total, self.generator.trainable_variables))
        return losses

    def _update_discriminator(
        self, features: tf.Tensor, targets: tf.Tensor, draws: tf.Tensor, average: Callable
    ) -> tf.Tensor:
        with tf.GradientTape() as tape:
            # Two passes run side by side, which is faster than one pass over both.
            real, fake = (self.discriminator([each, features], training=True)[:, 0] for each in (targets, draws))
            loss = average(hinge(real, fake))
        self.discriminator_optimizer.apply(tape.gradient(loss, self.discriminator.trainable_variables))
        return loss

    def _noise(self, rows: tf.Tensor) -> tf.Tensor:
        """Stateless, since `SeedGenerator` would give every replica the same noise."""
        context = tf.distribute.get_replica_context()
        replica = tf.cast(context.replica_id_in_sync_group, tf.int64)
        step = tf.cast(self.optimizer.iterations.value, tf.int64) * context.num_replicas_in_sync + replica
        size = self.generator.inputs[0].shape[-1]
        return tf.random.stateless_normal((rows, size), tf.stack([self.seed.value, step]))
