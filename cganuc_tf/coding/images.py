"""Images as inputs, and their classes as targets."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from cganuc_tf.coding.backbone import Backbone
from cganuc_tf.coding.base import Encoded, Raw
from cganuc_tf.coding.familiarity import Familiarity
from cganuc_tf.data.image_sources import ImageSource
from cganuc_tf.data.image_store import fit_to_square, temporary_images


@dataclass(frozen=True)
class ImageCoding:
    """Everything about images that was settled in training.

    The predictor's raw inputs are the backbone's features, so that they can be cached. `embed` makes them.

    Attributes:
        size: The side of the square that images are brought to.
        classes: The labels.
        backbone_name: As `--backbone` would name it.
        backbone: From pixels to features.
        reducer: Maps features to the feature network's inputs and the novelty score. The calibrated recipe's inputs
            are the principal components, the probability of corruption and, from format 3, the neighbors' votes.
            Up to format 4 it has no novelty output, and is None in the paper's recipe.
        familiarity: The novelty detector of formats 1 to 4, on the principal components.
        bit_depth: The significant bits of training images whose format does not declare them, such as 12 in a 16-bit
            file. None if there were no such images. Formats 1 to 4 assumed 16.
    """

    kind: ClassVar[str] = "image"
    size: int
    classes: list[Any]
    backbone_name: str
    backbone: Backbone
    reducer: keras.Model | None = None
    familiarity: Familiarity | None = None
    bit_depth: int | None = 16

    @property
    def resolution(self) -> list[float]:
        return []

    @property
    def networks(self) -> dict[str, keras.Model]:
        """What is stored beside the JSON."""
        return {"backbone": self.backbone.network} | ({"reducer": self.reducer} if self.reducer else {})

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("backbone", "reducer")}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        """Takes the values of `to_json` together with the `networks`."""
        familiarity = values["familiarity"] and Familiarity(**values["familiarity"])
        parts: dict[str, Any] = {"backbone": Backbone(values["backbone"]), "familiarity": familiarity}
        return cls(**values | parts)

    def signature(self) -> dict[str, tf.TensorSpec]:
        return {
            "features": tf.TensorSpec((None, self.backbone.network.outputs[0].shape[-1]), tf.float32, "features"),
            "identity": tf.TensorSpec((None, 8), tf.uint8, "identity"),
        }

    def schema(self) -> dict[str, Any]:
        images = {"name": "images", "dtype": "uint8", "shape": ["batch", "height", "width", 3]}
        files = {"name": "files", "dtype": "string", "shape": ["batch"], "signature": "serve_files"}
        return {"inputs": [images, files], "image_size": self.size}

    def raw_inputs(self, source: ImageSource, title: str | None = None) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The names and the raw inputs of the source's sound images. A title shows a progress bar."""
        with temporary_images(source, source.scan(), self.size, self.bit_depth) as (images, index):
            return index["name"].to_numpy(), embed_batches(self.backbone, images.batches(), len(images), title)

    def embed(self, images: tf.Tensor) -> Raw:
        """The raw inputs of uint8 `[rows, height, width, 3]` images, inside a graph."""
        images = fit_to_square(images, self.size)
        return {"features": self.backbone.embed(images), "identity": tf.fingerprint(images)}

    def encode(self, raw: Raw) -> Encoded:
        if not self.reducer:
            return Encoded(raw["features"], raw["features"][:, :1] * 0, raw["identity"])
        if not self.familiarity:
            inputs, strangeness = self.reducer(raw["features"])
            return Encoded(inputs, strangeness, raw["identity"])
        directions, damage, votes = tf.split(self.reducer(raw["features"]), [len(self.familiarity.low), 1, -1], axis=1)
        strangeness = self.familiarity.strangeness(directions)
        # Even the strangest image has nearest neighbours, and they know nothing of it.
        return Encoded(tf.concat([directions, damage, votes * (1 - strangeness)], axis=1), strangeness, raw["identity"])

    def decode(self, generated: tf.Tensor, raw: Raw) -> tf.Tensor:
        return generated


def embed_batches(
    backbone: Backbone, batches: Iterable[np.ndarray], total: int, title: str | None = None
) -> dict[str, np.ndarray]:
    """`ImageCoding.embed` for any number of images that have the coding's size already."""
    identities = []

    def noting_identities() -> Iterator[np.ndarray]:
        for images in batches:
            identities.append(tf.fingerprint(images).numpy())
            yield images

    return {"features": backbone.features(noting_identities(), total, title), "identity": np.concatenate(identities)}
