"""A network that turns pixels into features, and runs over any number of images."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from cganuc_tf.data.feature_cache import FeatureCache
from cganuc_tf.networks.toom_cook import with_toom_cook
from cganuc_tf.training.history import progress_bar

PIXELS_FOR_EACH_CALL = 2**18


@dataclass(frozen=True, eq=False)
class Backbone:
    """A trained image network.

    Attributes:
        network: Maps float `[rows, height, width, 3]` pixels from 0 to 255 to `[rows, features]`.
        cache_key: Identifies a frozen network in the feature cache. None computes every image anew.
    """

    network: keras.Model
    cache_key: str | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return tuple(self.network.inputs[0].shape[1:3])

    def embed(self, images: tf.Tensor) -> tf.Tensor:
        """The features of uint8 `[rows, height, width, 3]` images, which are resized if need be."""
        return _embed(self.network, images)

    def features(self, batches: Iterable[np.ndarray], total: int, title: str | None = None) -> np.ndarray:
        """`[total, features]` from batches of images. A title shows a progress bar."""
        compute = self._compute if self.cache_key is None else FeatureCache(self.cache_key, self._compute)
        parts = []
        with progress_bar(title or "", total, title is not None, "image") as bar:
            for images in batches:
                parts.append(compute(images))
                bar.update(len(images))
        return np.concatenate(parts)

    def _compute(self, images: np.ndarray) -> np.ndarray:
        # One batch shape, so that XLA compiles once and an image's features do not depend on its company.
        rows = int(np.clip(PIXELS_FOR_EACH_CALL // np.prod(self.shape) // 8 * 8, 8, 64))
        padded = np.resize(images, (-(-len(images) // rows) * rows, *images.shape[1:]))
        return np.concatenate([self._graph(part) for part in np.split(padded, len(padded) // rows)])[: len(images)]

    @cached_property
    def _graph(self) -> Callable[[np.ndarray], tf.Tensor]:
        network = self.network
        # On a CPU, XLA speeds up transformers and slows down convolutions.
        is_transformer = any("attention" in weight.path for weight in network.weights)
        uses_xla = is_transformer or bool(tf.config.list_logical_devices("GPU"))
        if not uses_xla:
            network = with_toom_cook(network)
        compiled = tf.function(lambda pixels: network(pixels), jit_compile=uses_xla, autograph=False)
        return tf.function(lambda images: _embed(network, images, compiled), autograph=False)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_graph"}


def _embed(network: keras.Model, images: tf.Tensor, call: Callable | None = None) -> tf.Tensor:
    pixels, shape = tf.cast(images, tf.float32), network.inputs[0].shape[1:3]
    if pixels.shape[1:3] != shape:
        shrinks = min(shape) < pixels.shape[1]
        pixels = tf.clip_by_value(tf.image.resize(pixels, shape, "bicubic", antialias=shrinks), 0, 255)
    return tf.cast((call or network)(pixels), tf.float32)
