"""Decoded images of one size in one file, so that memory never holds more than a few batches."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import tensorflow as tf

from cganuc_tf.data.feature_cache import pixel_digest
from cganuc_tf.data.image_decoding import BrokenImage, decode_image
from cganuc_tf.data.image_options import SMALLEST_SIZE
from cganuc_tf.data.image_sources import ImageSource


def fit_to_square(images: tf.Tensor, size: int) -> tf.Tensor:
    """uint8 `[..., height, width, 3]` at `size` by `size`. It stretches, since a crop could lose the subject."""
    return tf.saturate_cast(tf.round(tf.image.resize(images, (size, size), antialias=True)), tf.uint8)


def working_size(index: pd.DataFrame, limit: int) -> int:
    """The size that images are kept at: their usual one, since enlarging adds nothing, up to the limit."""
    return int(np.clip(index["side"].astype(int).median(), SMALLEST_SIZE, limit))


@dataclass(frozen=True)
class Images:
    """Some of the images in a file of uint8 `[size, size, 3]` records. Indexing gives fewer of them.

    `bit_depth` is the one that they were decoded with.
    """

    path: Path
    size: int
    places: np.ndarray
    bit_depth: int | None = None

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(self, places=self.places[rows])

    def read(self) -> np.ndarray:
        """All of them at once: `[rows, size, size, 3]`."""
        images = np.empty((len(self), self.size, self.size, 3), np.uint8)
        with self.path.open("rb", buffering=0) as file:
            for image, place in zip(images, self.places, strict=True):
                file.seek(int(place) * image.nbytes)
                file.readinto(image.data)
        return images

    def load(self, rows: tf.Tensor) -> tf.Tensor:
        """`read` of `[rows]` row numbers, as a step of a `tf.data` pipeline."""
        images = tf.numpy_function(lambda rows: self[rows].read(), [rows], tf.uint8)
        return tf.ensure_shape(images, (None, self.size, self.size, 3))

    def batches(self) -> Iterator[np.ndarray]:
        """All of them in order, a few at a time."""
        return tf.data.Dataset.range(len(self)).batch(64).map(self.load).prefetch(2).as_numpy_iterator()


def store_images(
    source: ImageSource, index: pd.DataFrame, size: int, bit_depth: int | None, path: Path
) -> tuple[Images, pd.DataFrame]:
    """Decodes the rows of `source.scan()` in `index`. Returns them less the broken, with a `digest` column."""
    digests = {}
    with path.open("wb") as file:
        for place, record in enumerate(source.records()):
            if place not in index.index:
                continue
            try:
                image = decode_image(record.name, record.content, bit_depth)
            except BrokenImage as error:
                source.skip(error)
                continue
            if image.shape[:2] != (size, size):
                image = fit_to_square(image, size).numpy()
            file.write(image.tobytes())
            digests[place] = pixel_digest(image).hex()
    source.check_found(len(digests))
    kept = index.loc[list(digests)].assign(digest=list(digests.values())).reset_index(drop=True)
    return Images(path, size, np.arange(len(kept)), bit_depth), kept


@contextmanager
def temporary_images(
    source: ImageSource, index: pd.DataFrame, size: int, bit_depth: int | None = None
) -> Iterator[tuple[Images, pd.DataFrame]]:
    """`store_images` in a file that lasts as long as the block."""
    with tempfile.TemporaryDirectory(prefix="cganuc-") as folder:
        yield store_images(source, index, size, bit_depth, Path(folder, "pixels.bin"))
