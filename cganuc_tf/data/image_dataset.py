"""Labelled images split for training and testing, as the ingest step stores them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from cganuc_tf.data.image_labels import describe_images, labelled_index, sample_rows
from cganuc_tf.data.image_options import SplitOptions
from cganuc_tf.data.image_sources import ImageSource
from cganuc_tf.data.image_store import Images, store_images, working_size
from cganuc_tf.data.splits import split_table
from cganuc_tf.errors import UserError
from cganuc_tf.folders import read_json, write_json

FEWEST_IMAGES = 10


@dataclass(frozen=True)
class LabelledImages:
    """Images to train on.

    Attributes:
        images: Their pixels.
        indices: `[rows]` places in `classes`.
        classes: The labels, sorted.
        groups: `[rows]` integers from 0. Images of one group, such as copies, are held out together.
        weights: float32 `[rows]` with mean 1.
    """

    images: Images
    indices: np.ndarray
    classes: list[Any]
    groups: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, images: Images, labels: np.ndarray, groups: Any, weights: np.ndarray | None = None) -> Self:
        classes, indices = np.unique(labels, return_inverse=True)
        codes = pd.factorize(groups, use_na_sentinel=False)[0]
        if len(classes) < 2 or codes.max() + 1 < FEWEST_IMAGES:
            raise UserError(
                f"There are {len(np.unique(codes))} distinct images or groups of {len(classes)} class(es) to train on; "
                f"{FEWEST_IMAGES} of two classes are needed. Add images."
            )
        weights = np.ones(len(images)) if weights is None else weights / weights.mean()
        return cls(images, indices, classes.tolist(), codes, weights.astype(np.float32))


@dataclass(frozen=True)
class ImageDataset:
    """`index` has the `name`, `label`, `part` and `digest` of each image used, by its place among the pixels."""

    folder: Path
    index: pd.DataFrame
    name: str
    size: int
    notes: list[str]
    bit_depth: int | None = None

    def rows(self, part: str) -> pd.DataFrame:
        return self.index[self.index["part"] == part]

    def images(self, part: str) -> Images:
        return Images(self.folder / "pixels.bin", self.size, self.rows(part).index.to_numpy(), self.bit_depth)

    def training(self) -> LabelledImages:
        rows = self.rows("training")
        return LabelledImages.of(self.images("training"), rows["label"].to_numpy(), rows["digest"])

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(folder, pd.read_parquet(folder / "index.parquet"), **read_json(folder / "schema.json"))


def prepare_images(source: ImageSource, limit: int, options: SplitOptions, seed: int, folder: Path) -> ImageDataset:
    """Decodes the images at `limit` pixels at most, splits them, and writes the data set into `folder`."""
    index, notes = labelled_index(source)
    bit_depth = source.find_bit_depth(index)
    images, index = store_images(source, index, working_size(index, limit), bit_depth, folder / "pixels.bin")

    def some(part: str, count: int | None) -> pd.DataFrame:
        rows = index[index["part"] == part]
        return rows.iloc[sample_rows(rows["label"].to_numpy(), count, seed)]

    try:
        if not (index["part"] == "test").any():
            distinct = index[["digest", "label"]]
            _, held = split_table(distinct, test_share=options.test_share, seed=seed, stratify_column="label")
            index.loc[held, "part"] = "test"
        training, test = some("training", options.training_images), some("test", options.test_images)
        if (is_copy := training["digest"].isin(test["digest"])).any():
            first = training["name"][is_copy].iloc[0]
            notes.append(f"Left out {is_copy.sum():,} training image(s) that are test images too, such as {first}.")
        index = pd.concat([training[~is_copy], test])
        dataset = ImageDataset(folder, index, source.name, images.size, source.notes() + notes, bit_depth)
        dataset.training()
    except UserError as error:
        raise UserError(f"{source.name}: {error}") from None
    index.to_parquet(folder / "index.parquet")
    schema = {"name": dataset.name, "size": dataset.size, "notes": dataset.notes, "bit_depth": bit_depth}
    write_json(folder / "schema.json", schema)
    write_json(folder / "statistics.json", describe_images(index) | {"broken": source.broken})
    return dataset
