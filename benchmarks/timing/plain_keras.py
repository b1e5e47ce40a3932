"""The same networks under plain Keras `fit` and `predict`."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from cganuc_tf.networks.compact import build_compact
from cganuc_tf.networks.frozen import build_pretrained
from cganuc_tf.networks.paper_stock import build_feature_network
from timing import inputs
from timing.processes import Result, serve, timed


class PlainGAN(keras.Model):
    """The same networks as one would first write them: stock layers, stock Adam, features computed in the step."""

    def __init__(self, feature_network: keras.Model) -> None:
        super().__init__()
        self.feature_network = feature_network
        noise, outcome, features = keras.Input((4,)), keras.Input((5,)), keras.Input((128,))

        def hidden(x: keras.KerasTensor) -> keras.KerasTensor:
            return layers.Dense(128, "relu")(layers.Dense(128, "relu")(x))

        def project(x: keras.KerasTensor) -> keras.KerasTensor:
            return layers.Multiply()([layers.Dense(4)(x), layers.Dense(4)(features)])

        self.generator = keras.Model([noise, features], layers.Dense(5)(hidden(project(noise))))
        self.discriminator = keras.Model([outcome, features], layers.Dense(1)(project(hidden(outcome))))
        self.generator_adam = keras.optimizers.Adam(2e-4, 0.0, 0.9)
        self.discriminator_adam = keras.optimizers.Adam(8e-4, 0.0, 0.9)
        self.means = [keras.metrics.Mean(name=name) for name in ("discriminator_loss", "generator_loss")]
        self.seeds = keras.random.SeedGenerator(0)
        self.built = True
        self.compile()

    def train_step(self, data: tuple[tf.Tensor, tf.Tensor]) -> dict[str, tf.Tensor]:
        rows, targets = data
        features = self.feature_network(rows)

        def draws() -> tf.Tensor:
            return self.generator([keras.random.normal((tf.shape(rows)[0], 4), seed=self.seeds), features])

        fakes = draws()
        with tf.GradientTape() as tape:
            real, fake = self.discriminator([targets, features]), self.discriminator([fakes, features])
            hinge = tf.reduce_mean(tf.nn.relu(1 - real) + tf.nn.relu(1 + fake))
        weights = self.discriminator.trainable_weights
        self.discriminator_adam.apply(tape.gradient(hinge, weights), weights)
        with tf.GradientTape() as tape:
            fooling = -tf.reduce_mean(self.discriminator([draws(), features]))
        weights = self.generator.trainable_weights
        self.generator_adam.apply(tape.gradient(fooling, weights), weights)
        return {mean.name: mean(loss) for mean, loss in zip(self.means, (hinge, fooling), strict=True)}


def gan_step(threads: int) -> Result:
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    (x, y), network = inputs.gan_rows(), build_feature_network(30)
    gan = PlainGAN(keras.Model(network.input, network.get_layer("features").output))
    seconds = timed(lambda: gan.fit(x, y, inputs.GAN_BATCH, inputs.GAN_EPOCHS, verbose=0), inputs.ROUNDS, warm_up=True)
    return {"seconds": [each / inputs.GAN_STEPS for each in seconds]}


def image_training() -> Result:
    """With Keras's own Muon, shifts and smoothing, as the product has them."""
    (pixels, labels), network = inputs.images(inputs.IMAGE_ROWS, 32), build_compact(32, 10)
    model = keras.Sequential([network.input, layers.RandomTranslation(1 / 16, 1 / 16), network])
    loss = keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.05)
    model.compile(keras.optimizers.Muon(ns_steps=4, exclude_layers=["logits"]), loss)
    targets = keras.utils.to_categorical(labels)
    return {"seconds": timed(lambda: model.fit(pixels, targets, inputs.IMAGE_BATCH, inputs.IMAGE_EPOCHS, verbose=0))}


def network_and_pixels(is_pretrained: bool) -> tuple[keras.Model, np.ndarray]:
    if not is_pretrained:
        return build_compact(32, 10), inputs.images(inputs.IMAGE_ROWS, 32)[0]
    network = build_pretrained(f"hf://{inputs.BACKBONE}", inputs.BACKBONE_SIZE)
    return network, inputs.images(inputs.PHOTOS, inputs.BACKBONE_SIZE)[0]


def image_features(is_pretrained: bool) -> Result:
    network, pixels = network_and_pixels(is_pretrained)
    return {"seconds": timed(lambda: network.predict(pixels, verbose=0), 3, warm_up=True)}


if __name__ == "__main__":
    serve(globals())
