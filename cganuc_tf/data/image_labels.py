"""Settles each image's class and whether it trains or tests, and describes the result."""

from typing import Any

import numpy as np
import pandas as pd

from cganuc_tf.data.cells import listing
from cganuc_tf.data.image_sources import ImageSource, label_by_folders
from cganuc_tf.errors import UserError
from cganuc_tf.limits import MAX_CLASSES

FEW_IMAGES_OF_A_CLASS = 5


def labelled_index(source: ImageSource) -> tuple[pd.DataFrame, list[str]]:
    """The rows of `source.scan()` that have a label, each in the part "training" or "test"; and notes."""
    index, notes = label_by_folders(source.scan()), []
    unlabelled = index["name"][index["label"].isna()].tolist()
    index = index[index["label"].notna()]
    is_plain = len(kinds := set(map(type, index["label"]))) == 1 and kinds <= {int, float, bool, str}
    index = (index if is_plain else index.astype({"label": str})).infer_objects()
    counts = index["label"].value_counts()
    if not 2 <= len(counts) <= MAX_CLASSES:
        raise UserError(
            f"{source.name} has {len(counts):,} class(es); from 2 to {MAX_CLASSES:,} are needed. Put the images of "
            "each class in a folder of its own, or give Parquet a 'label' column."
        )
    if unlabelled:
        notes.append(f"Left out {len(unlabelled):,} image(s) of no class: {listing(unlabelled)}.")
    if rare := counts.index[counts < FEW_IMAGES_OF_A_CLASS].tolist():
        notes.append(f"Under {FEW_IMAGES_OF_A_CLASS} images are too few to learn a class from: {listing(rare)}.")
    parts = set(index["part"])
    tested = next((part for part in ("test", "validation") if part in parts and "training" in parts), "")
    return index.assign(part=np.where(index["part"] == tested, "test", "training")), notes


def sample_rows(labels: np.ndarray, count: int | None, seed: int) -> np.ndarray:
    """Ascending places of `count` random rows, or all, with classes in proportion. A larger sample holds a smaller."""
    order = np.random.default_rng([seed, 5]).permutation(len(labels))
    by_class = pd.Series(order).groupby(labels[order])
    progress = (by_class.cumcount() / by_class.transform("size")).to_numpy()
    return np.sort(order[np.argsort(progress, kind="stable")[:count]])


def describe_images(index: pd.DataFrame) -> dict[str, Any]:
    """Counts and sizes, as JSON values."""
    return {
        "images": len(index),
        "test_images": int((index["part"] == "test").sum()),
        "classes": {str(label): count for label, count in index["label"].value_counts().sort_index().items()},
        "longer_side": {name: int(index["side"].agg(name)) for name in ("min", "median", "max")},
    }
