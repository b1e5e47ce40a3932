"""Keeps a frozen backbone's features on disk, image by image, so that no image is computed twice."""

import hashlib
import logging
import os
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

logger = logging.getLogger(__name__)


def pixel_digest(image: np.ndarray) -> bytes:
    """Equal for equal images."""
    return hashlib.blake2b(repr(image.shape).encode() + image.tobytes(), digest_size=16).digest()


def cache_folder() -> Path:
    """`CGANUC_CACHE`, or else `cganuc` in the user's cache folder."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "cganuc")
    return Path(os.environ.get("CGANUC_CACHE") or default).expanduser()


class FeatureCache:
    """Stands in for `compute`, a function from a batch of images to float32 features that `key` identifies."""

    def __init__(self, key: str, compute: Callable[[np.ndarray], np.ndarray]) -> None:
        self.path, self.compute = cache_folder() / f"features-{key}.sqlite", compute
        self.is_usable = True

    def __call__(self, images: np.ndarray) -> np.ndarray:
        if self.is_usable:
            try:
                return self._through_file(images)
            except (OSError, sqlite3.Error) as error:
                logger.warning("  Note: features are not cached, since %s cannot be used (%s).", self.path, error)
                self.is_usable = False
        return self.compute(images)

    def _through_file(self, images: np.ndarray) -> np.ndarray:
        digests = [pixel_digest(image) for image in images]
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS features (image BLOB PRIMARY KEY, value BLOB)")
            marks = ",".join("?" * len(digests))
            known = dict(database.execute(f"SELECT image, value FROM features WHERE image IN ({marks})", digests))
            if new := [row for row, digest in enumerate(digests) if digest not in known]:
                values = self.compute(images[new])
                computed = {digests[row]: value.tobytes() for row, value in zip(new, values, strict=True)}
                database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", computed.items())
                known |= computed
        return np.stack([np.frombuffer(known[digest], np.float32) for digest in digests])
