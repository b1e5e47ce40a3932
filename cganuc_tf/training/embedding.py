"""Stage zero for images: loads or trains the backbone, and computes the training images' features."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import keras
import numpy as np

from cganuc_tf.coding.backbone import Backbone
from cganuc_tf.data.image_damage import damaged
from cganuc_tf.data.image_dataset import LabelledImages
from cganuc_tf.data.image_labels import sample_rows
from cganuc_tf.data.image_options import FROM_SCRATCH, BackboneOptions
from cganuc_tf.errors import UserError
from cganuc_tf.folders import read_json, write_json
from cganuc_tf.networks.files import read_network
from cganuc_tf.networks.frozen import build_pretrained, wrap_own
from cganuc_tf.recipes import FeatureSettings
from cganuc_tf.training.folds import some_groups
from cganuc_tf.training.history import History
from cganuc_tf.training.scratch import train_from_scratch

MOST_UNSEEN, FEWEST_UNSEEN = 5000, 100
MOST_MEMORISED = 15_000  # the heads have little to add to what the backbone learned from these
MOST_DAMAGED_IF_FROZEN = 1000  # a pretrained backbone is slow

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Embedding:
    """A backbone, and what it makes of the training images.

    Attributes:
        name: The backbone's.
        backbone: The network.
        history: Its curves, if it was trained.
        features: `[rows, features]` of images as they are, then of damaged copies.
        sources: `[rows]`: the training image that each came from.
        is_damaged: `[rows]`.
        is_unseen: `[rows]`: whether the backbone never trained on that image.
        last_layer: The kernel of a trained backbone's own classifier with its bias as the last row; else empty.
    """

    name: str
    backbone: Backbone
    history: History
    features: np.ndarray
    sources: np.ndarray
    is_damaged: np.ndarray
    is_unseen: np.ndarray
    last_layer: np.ndarray

    def find_distinct_rows(self) -> np.ndarray:
        """Returns a `[rows]` mask that keeps one uncorrupted and at most one corrupted row of identical images."""
        clean_rows = np.flatnonzero(~self.is_damaged)
        image_ids = np.arange(self.sources.max() + 1)
        first_sources: dict[bytes, int] = {}
        for row in clean_rows:
            image_ids[self.sources[row]] = first_sources.setdefault(self.features[row].tobytes(), self.sources[row])
        first_rows = np.unique(2 * image_ids[self.sources] + self.is_damaged, return_index=True)[1]
        return np.isin(np.arange(len(self.sources)), first_rows)

    def write(self, folder: Path) -> None:
        self.backbone.network.save(folder / "backbone.keras")
        self.history.write(folder)
        write_json(folder / "backbone.json", {"name": self.name, "cache_key": self.backbone.cache_key})
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        np.savez(folder / "embedding.npz", allow_pickle=False, **arrays)

    @classmethod
    def read(cls, folder: Path) -> Self:
        about = read_json(folder / "backbone.json")
        backbone = Backbone(read_network(folder / "backbone.keras"), about["cache_key"])
        with np.load(folder / "embedding.npz") as arrays:
            return cls(about["name"], backbone, History.read(folder), **arrays)


def embed_training_images(
    data: LabelledImages,
    options: BackboneOptions,
    settings: FeatureSettings,
    seed: int,
    progress: bool,
    own: keras.Model | None = None,
) -> Embedding:
    """Gets the backbone that the options name, or takes the user's `own`, and runs it."""
    name, count = options.name(settings.recipe, data.images.size), len(data.images)
    if own is None and name in FROM_SCRATCH:
        is_unseen = _unseen(data, options.unseen_share, seed)
        backbone, (kernel, bias), history = train_from_scratch(name, data, is_unseen, options, settings, seed, progress)
        last_layer = np.vstack([kernel, bias])
        seen, unseen = np.flatnonzero(~is_unseen), np.flatnonzero(is_unseen)
        if settings.recipe == "paper":
            plain = to_damage = unseen if len(unseen) else seen
        else:
            plain, to_damage = (
                np.union1d(unseen, seen[sample_rows(data.indices[seen], most, seed)])
                for most in (MOST_MEMORISED, MOST_MEMORISED // 4)
            )
        if not len(unseen):
            history.notes.append("The backbone trained on every image, so the GAN has seen few of its errors.")
    else:
        if own is None:
            backbone = _frozen(name, options.size(settings.recipe))
        else:
            name, backbone = own.name, Backbone(wrap_own(own, data.images.size))
        is_unseen, last_layer, history = np.ones(count, bool), np.empty(0), History()
        plain, to_damage = np.arange(count), sample_rows(data.indices, MOST_DAMAGED_IF_FROZEN, seed)
    features = backbone.features(data.images[plain].batches(), len(plain), "features" if progress else None)
    sources = plain
    if settings.recipe != "paper":
        rng = np.random.default_rng([seed, 8])
        copies = (damaged(images, rng) for images in data.images[to_damage].batches())
        features = np.vstack([features, backbone.features(copies, len(to_damage), "damaged" if progress else None)])
        sources = np.concatenate([plain, to_damage])
    if not np.isfinite(features).all():
        raise UserError(f"The backbone {name} gives features that are not finite. It must take pixels from 0 to 255.")
    if own is None and options.path:
        name = options.path.resolve().name  # the saved model holds this name, and a path can identify its owner
    if not np.ptp(features[: len(plain)], axis=0).any():
        raise UserError(
            f"The backbone {name} gives the same features for every image. Check that the images differ, and that "
            "it takes pixels from 0 to 255."
        )
    is_damaged = np.arange(len(sources)) >= len(plain)
    return Embedding(name, backbone, history, features, sources, is_damaged, is_unseen[sources], last_layer)


def _unseen(data: LabelledImages, share: float, seed: int) -> np.ndarray:
    """`[rows]`: the images kept from the backbone. A small set gives up a larger share, or it would show no errors."""
    rows = len(data.images)
    if not share:
        return np.zeros(rows, bool)
    share = min(max(share, min(FEWEST_UNSEEN / rows, 0.3)), MOST_UNSEEN / rows)
    return some_groups(data.groups, share, np.random.default_rng([seed, 7]))


def _frozen(source: str, size: int) -> Backbone:
    if Path(source).is_file():
        try:
            network = wrap_own(read_network(Path(source)), size)
        except UserError:
            raise
        except Exception as error:  # Keras reports a damaged or unsafe file in many ways
            raise UserError(
                f"Cannot open the backbone {source} ({str(error).splitlines()[0][:200]}). Save it with Keras 3's "
                "model.save(), using built-in or keras-hub layers and no Lambda."
            ) from error
        digest = hashlib.sha256(Path(source).read_bytes())
    else:
        logger.info("  Backbone %s at %s pixels; its weights are downloaded on first use.", source, size)
        network, digest = build_pretrained(source, size), hashlib.sha256(source.encode())
        for weights in network.get_weights():
            digest.update(weights.tobytes())
        scaling = network.get_layer("scaling")
        digest.update(f"{scaling.scale} {scaling.offset} {network.input.shape}".encode())
    digest.update(f"{size} {keras.__version__}".encode())
    return Backbone(network, digest.hexdigest()[:24])
