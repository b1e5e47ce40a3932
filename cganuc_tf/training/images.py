"""Every stage of training on images in one call, for the estimator. The pipeline runs the same stages as steps."""

import keras
import numpy as np

from cganuc_tf.data.image_dataset import LabelledImages
from cganuc_tf.data.image_options import USUAL_SIZE, BackboneOptions
from cganuc_tf.data.image_sources import ImageSource
from cganuc_tf.data.image_store import temporary_images, working_size
from cganuc_tf.predictor import Predictor
from cganuc_tf.recipes import Recipe
from cganuc_tf.training.adversarial import train_generator
from cganuc_tf.training.embedding import embed_training_images
from cganuc_tf.training.history import History
from cganuc_tf.training.image_heads import train_image_heads


def train_on_images(
    source: ImageSource,
    labels: np.ndarray,
    *,
    weights: np.ndarray,
    groups: np.ndarray | None,
    options: BackboneOptions,
    own: keras.Model | None,
    recipe: Recipe,
    seed: int,
    progress: bool,
) -> tuple[Predictor, dict[str, History]]:
    """Trains on a strict source, whose images pair with the rows of `labels`, `weights` and `groups`."""
    index = source.scan()
    limit = options.size(recipe.name) if own is None else options.image_size or USUAL_SIZE
    with temporary_images(source, index, working_size(index, limit), source.find_bit_depth(index)) as (images, index):
        data = LabelledImages.of(images, labels, index["digest"] if groups is None else groups, weights)
        embedding = embed_training_images(data, options, recipe.feature, seed, progress, own)
    coding, trained = train_image_heads(data, embedding, recipe.feature, seed, progress)
    generator, history = train_generator(trained.gan_examples, recipe.gan, seed, progress)
    histories = {"backbone": embedding.history, "features": trained.history, "gan": history}
    return Predictor(coding, trained.model, generator, recipe, seed), histories
