"""The product's side of each measurement."""

import gc
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from uci import splits

from cganuc_tf import CGANRegressor, load, read_prices, read_table
from cganuc_tf.coding.backbone import Backbone
from cganuc_tf.data.image_dataset import LabelledImages
from cganuc_tf.data.image_options import BackboneOptions
from cganuc_tf.data.image_store import Images
from cganuc_tf.networks.calibrated_gan import untrained_shape
from cganuc_tf.networks.paper_stock import build_discriminator, build_feature_network, build_generator
from cganuc_tf.recipes import PAPER, FeatureSettings
from cganuc_tf.training.batches import Batches
from cganuc_tf.training.gan import ConditionalGAN
from cganuc_tf.training.loop import Loop
from cganuc_tf.training.scratch import train_from_scratch
from timing import inputs
from timing.plain_keras import network_and_pixels
from timing.processes import Result, peak_megabytes, serve, timed


def gan_step(threads: int) -> Result:
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    (x, y), network = inputs.gan_rows(), build_feature_network(30)
    features = keras.Model(network.input, network.get_layer("features").output)
    loop = Loop(ConditionalGAN(build_generator(128), build_discriminator(128), PAPER.gan))
    dealer = Batches(np.arange(len(x)), inputs.GAN_BATCH, np.random.default_rng(0))

    def train() -> None:
        loop.run([features(x), tf.constant(y)], dealer.take(inputs.GAN_STEPS), np.ones(inputs.GAN_STEPS))

    generator, discriminator = (
        2 * inputs.GAN_BATCH * sum(int(np.prod(each.shape)) for each in network.weights if each.ndim == 2)
        for network in loop.model.networks
    )
    square = tf.ones((2048, 2048))
    return {
        "seconds": [each / inputs.GAN_STEPS for each in timed(train, inputs.ROUNDS, warm_up=True)],
        # Learning costs three forward passes. The discriminator learns from two batches, and judges a third.
        "flops": 3 * generator + (2 * 3 + 2) * discriminator,
        "peak_flops": 2 * 2048**3 / min(timed(lambda: square @ square, 10)),
    }


def uci(folder: str, names: list[str]) -> Result:
    def fit_and_draw(name: str) -> float:
        split, model = next(splits(Path(folder), name)), CGANRegressor()
        return timed(lambda: model.fit(split.x_train, split.y_train).predict_distribution(split.x_test))[0]

    return {name: fit_and_draw(name) for name in names}


def large_fit(rows: int, epochs: int | None, draws_file: str) -> Result:
    (x, y), model = inputs.table(rows), CGANRegressor(feature_epochs=epochs)
    seconds = timed(lambda: model.fit(x, y))
    np.save(draws_file, model.predict_distribution(inputs.table(inputs.TEST_ROWS, 1)[0], inputs.TEST_DRAWS).draws)
    return {"seconds": seconds}


def small_model(folder: str, is_trained: bool = True) -> Result:
    """A generator that starts as a normal must learn the noise's skew. One that is left as it starts is faster."""
    model = CGANRegressor(settings={"gan_residual_shape": 0} if is_trained else {"gan_epochs": 0})
    model.fit(*inputs.table(5000))
    assert is_trained == (untrained_shape(model.predictor_.generator) is None)
    model.save(Path(folder, "model"))
    model.export(Path(folder, "saved_model"))
    return {}


def draws(folder: str) -> Result:
    model, x = load(Path(folder, "model")), inputs.table(10_000, 1)[0]
    return {"seconds": timed(lambda: model.predict_distribution(x, inputs.DRAWS), inputs.ROUNDS)}


def served_draws(folder: str) -> Result:
    sample = tf.saved_model.load(f"{folder}/saved_model").signatures["sample"]
    columns, scalars = _columns(inputs.table(10_000, 1)[0]), {"num_draws": inputs.DRAWS, "seed": 0}
    return {"seconds": timed(lambda: sample(**columns, **scalars)["draws"].numpy(), inputs.ROUNDS)}


def one_row(folder: str) -> Result:
    answer, rows = tf.saved_model.load(f"{folder}/saved_model").signatures["serving_default"], inputs.table(501, 1)[0]
    waiting = iter(rows[:, None])
    return {"seconds": timed(lambda: answer(**_columns(next(waiting)))["mean"].numpy(), 500, warm_up=True)}


def _columns(x: np.ndarray) -> dict[str, tf.Tensor]:
    return {f"x{index}": tf.constant(column) for index, column in enumerate(x.T)}


def image_training(folder: str) -> Result:
    """From the file of pixels to the trained network, tracing included."""
    (pixels, labels), path = inputs.images(inputs.IMAGE_ROWS, 32), Path(folder, "pixels.bin")
    pixels.tofile(path)
    rows = np.arange(len(labels))
    data = LabelledImages.of(Images(path, 32, rows), labels, rows, np.ones(len(rows)))
    options = BackboneOptions("compact", backbone_epochs=inputs.IMAGE_EPOCHS)
    return {
        "seconds": timed(lambda: train_from_scratch("compact", data, rows < 0, options, FeatureSettings(), 0, False))
    }


def image_features(is_pretrained: bool) -> Result:
    network, pixels = network_and_pixels(is_pretrained)
    backbone = Backbone(network)
    return {"seconds": timed(lambda: backbone.features([pixels], len(pixels)), 3, warm_up=True)}


def reading(files: list[str], are_prices: bool) -> Result:
    read = read_prices if are_prices else read_table
    return {"seconds": [min(timed(lambda file=file: read(file), 2)) for file in files]}


def storing(folder: str, widths: list[int]) -> Result:
    x, y = inputs.table(100)
    models = [CGANRegressor(feature_width=each, feature_epochs=1, gan_epochs=0).fit(x, y) for each in widths]
    seconds: dict[str, list[float]] = {"save": [], "load": [], "export": []}
    for model in models:
        seconds["save"] += timed(lambda model=model: model.save(Path(folder, "stored")))
        seconds["load"] += timed(lambda: load(Path(folder, "stored")))
        seconds["export"] += timed(lambda model=model: model.export(Path(folder, "exported")))
    return seconds | {"weights": [model.predictor_.features.network.count_params() for model in models]}


def many_fits(count: int) -> Result:
    """Short fits, each on other rows and followed by a prediction."""
    seconds, megabytes = [], []
    for seed in range(count):
        (x, y), model = inputs.table(200 + seed, seed), CGANRegressor(feature_epochs=5, gan_epochs=5, random_state=seed)
        seconds += timed(lambda model=model, x=x, y=y: model.fit(x, y).predict(x[:20]))
        gc.collect()
        megabytes.append(peak_megabytes())
    return {"seconds": seconds, "peaks": megabytes}


if __name__ == "__main__":
    serve(globals())
