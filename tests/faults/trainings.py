"""Short trainings of every kind of stage, each of which returns all that it learned."""

from dataclasses import replace

import numpy as np

from cganuc_tf.data.image_dataset import LabelledImages
from cganuc_tf.data.image_options import BackboneOptions
from cganuc_tf.data.image_sources import ImageSource, image_records
from cganuc_tf.data.image_store import temporary_images
from cganuc_tf.examples import Examples, Layout
from cganuc_tf.recipes import PAPER, FeatureSettings, GanSettings
from cganuc_tf.training.adversarial import train_generator
from cganuc_tf.training.features import train_features
from cganuc_tf.training.scratch import train_from_scratch


def curve(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 2)).astype("f")
    y = np.sin(2 * x[:, :1]) + 0.3 * np.sign(x[:, 1:]) * rng.exponential(size=(rows, 1)).astype("f")
    return Examples(x, y, np.ones(rows, "f"), np.arange(rows), Layout(2))


def ensemble():
    trained = train_features(curve(), FeatureSettings(members=3, width=8, depth=1, epochs=150), 0, False)
    return [*trained.model.network.get_weights(), trained.gan_examples.targets], trained.history


def with_dropout_and_batch_norm():
    trained = train_features(curve(), replace(PAPER.feature, width=8, depth=1, epochs=4), 0, False)
    return trained.model.network.get_weights(), trained.history


def gan():
    generator, history = train_generator(curve(800), GanSettings(width=8, depth=2, epochs=30), 0, False)
    return generator.get_weights(), history


def backbone():
    pixels = np.random.default_rng(0).integers(256, size=(80, 8, 8, 3), dtype=np.uint8)
    source = ImageSource("X", image_records(pixels), is_strict=True)
    with temporary_images(source, source.scan(), 8) as (images, _):
        data = LabelledImages.of(images, np.arange(80) % 2, np.arange(80), np.ones(80))
        options = BackboneOptions("compact", backbone_epochs=10)
        trained, last, history = train_from_scratch(
            "compact", data, np.arange(80) < 20, options, FeatureSettings(), 0, False
        )
    return [*trained.network.get_weights(), *last], history
