"""Finds the images in whatever a user points at, and their labels. Nothing here decodes pixels."""

import io
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from cganuc_tf.data import image_formats
from cganuc_tf.data.cells import listing
from cganuc_tf.data.image_decoding import MAX_IMAGE_BYTES, SUFFIXES, BrokenImage, read_bit_depth, read_header
from cganuc_tf.data.image_formats import CIFAR_BATCH, PARTS, Record
from cganuc_tf.data.image_options import TFDS_PREFIX
from cganuc_tf.errors import UserError

ARCHIVES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz")
type File = tuple[str, Path | bytes]  # a name, and the file or an archive member's content


@dataclass
class ImageSource:
    """Images that can be gone through more than once, one at a time.

    Attributes:
        name: For messages.
        origin: A path, `tfds:NAME`, records that are at hand, or None for the digits.
        is_strict: Whether a broken image is an error, since each must have an answer.
        strays: Files that are not images.
        broken: Images that could not be read, each with the cause.
    """

    name: str
    origin: Path | str | list[Record] | None
    is_strict: bool = False
    strays: set[str] = field(default_factory=set)
    broken: list[str] = field(default_factory=list)

    def records(self) -> Iterator[Record]:
        origin = self.origin
        if origin is None:
            yield from image_formats.digit_records()
        elif isinstance(origin, list):
            yield from origin
        elif isinstance(origin, str):
            yield from image_formats.tfds_records(origin.removeprefix(TFDS_PREFIX))
        elif (origin / "dataset_info.json").is_file() and any(origin.glob("*.tfrecord*")):
            yield from image_formats.tfds_records(origin)
        else:
            for name, content in self._files(origin):
                yield from self._records_in(name, content)

    def scan(self) -> pd.DataFrame:
        """`name`, `label`, `part`, `side` and `needs_bit_depth` of each valid header, by its index in `records`."""
        rows = {}
        for place, record in enumerate(self.records()):
            try:
                rows[place] = record.name, record.label, record.part, *read_header(record.name, record.content)
            except BrokenImage as error:
                self.skip(error)
        self.check_found(len(rows))
        columns = ["name", "label", "part", "side", "needs_bit_depth"]
        return pd.DataFrame(list(rows.values()), list(rows), columns, dtype=object)

    def find_bit_depth(self, index: pd.DataFrame) -> int | None:
        """Returns the greatest measured bit depth among the rows of `scan()` in `index`, or None if none needs one."""
        pending = set(index.index[index["needs_bit_depth"].astype(bool)])
        if not pending:
            return None
        bit_depths = []
        for record_index, record in enumerate(self.records()):
            if record_index in pending:
                with suppress(BrokenImage):  # `store_images` reports it
                    bit_depths.append(read_bit_depth(record.name, record.content))
        return max(bit_depths, default=None)

    def skip(self, error: BrokenImage) -> None:
        if self.is_strict:
            raise UserError(f"Cannot read an image: {error}. Mend it, or leave it out.") from None
        self.broken.append(str(error))

    def check_found(self, count: int) -> None:
        if not count:
            remedy = "Give image files such as JPEG or PNG, an archive of them, or Parquet."
            raise UserError(" ".join([f"{self.name} holds no readable image.", *self.notes(), remedy]))

    def notes(self) -> list[str]:
        """What was left out."""
        left_out = {"broken image(s)": self.broken, "file(s) that are not images": sorted(self.strays)}
        return [f"Left out {len(names):,} {what}: {listing(names)}." for what, names in left_out.items() if names]

    def _files(self, path: Path) -> Iterator[File]:
        if path.is_dir():
            yield from _folder_files(path)
        elif not path.exists():
            raise UserError(f"{path} does not exist. Check the path; a TensorFlow data set is named as tfds:cifar10.")
        elif path.suffix.lower() in ARCHIVES:
            yield from _archive_files(path)
        else:
            yield self.name, path

    def _records_in(self, name: str, content: Path | bytes) -> Iterator[Record]:
        path = PurePosixPath(name)
        if any(map(_is_hidden, path.parts[:-1])) or (_is_hidden(path.name) and name != self.name):
            return
        if path.suffix.lower() in SUFFIXES:
            yield Record(name, content)
        elif path.suffix.lower() == ".parquet":
            yield from image_formats.parquet_records(
                name, content if isinstance(content, Path) else io.BytesIO(content)
            )
        elif CIFAR_BATCH.fullmatch(path.name):
            yield from image_formats.cifar_records(name, content.read_bytes() if isinstance(content, Path) else content)
        elif not path.name.startswith(("batches.meta", "readme.html")):  # the rest of CIFAR's archives
            self.strays.add(name)


def open_source(data: str | os.PathLike[str] | None) -> ImageSource:
    """A folder, an archive, a Parquet or image file, `tfds:NAME`, or the digits for None."""
    if data is None:
        return ImageSource("digits", None)
    if isinstance(data, str) and data.startswith(TFDS_PREFIX):
        return ImageSource(data, data)
    return ImageSource(_printable(Path(os.path.abspath(data)).name), Path(data))  # noqa: PTH100


def are_images(X: Any) -> bool:
    """Whether `X` is a stack of pixels, or a sequence of pixel arrays, Pillow images or paths of image files."""
    if isinstance(X, pd.DataFrame | str) or not hasattr(X, "__len__") or hasattr(X, "nnz"):
        return False
    if len(shape := getattr(X, "shape", ())) > 1:
        return len(shape) > 2
    first = next(iter(X), None) if isinstance(X, list | tuple) or shape else None
    if isinstance(first, str | os.PathLike):
        return Path(first).suffix.lower() in SUFFIXES
    return isinstance(first, Image.Image) or (isinstance(first, np.ndarray) and first.ndim > 1)


def image_records(X: Any) -> list[Record]:
    """The images of `are_images`. Floats run from 0 to 1 or to 255, and uint16 to the model's bit depth."""
    if not are_images(X):
        raise UserError("X must be images: an array [rows, height, width, channels], or a list of arrays or files.")
    return [
        Record(os.fspath(each), Path(each))
        if isinstance(each, str | os.PathLike)
        else Record(f"Row {row}", each if isinstance(each, Image.Image) else np.asarray(each))
        for row, each in enumerate(X)
    ]


def label_by_folders(index: pd.DataFrame) -> pd.DataFrame:
    """Fills in labels from names such as `cat/1.jpg` or `pets/train/cat/1.jpg`, unless the images came with any."""
    if index["label"].notna().any():
        return index
    folders = [PurePosixPath(name).parts[:-1] for name in index["name"]]
    while len({each[0] for each in folders if each}) == 1 and any(each[1:] for each in folders):
        folders = [each[1:] for each in folders]  # one folder that only wraps the others
    parts = [PARTS.get(each[0].lower()) if each else None for each in folders]
    # Beside bus/ and car/, a train/ that holds the images themselves is a class.
    is_split = any(part == "training" and each[1:] for each, part in zip(folders, parts, strict=True))
    are_all_parts = all(part or not each for each, part in zip(folders, parts, strict=True))
    if "training" not in parts or not (is_split or are_all_parts):
        return index.assign(label=[each[0] if each else None for each in folders])
    labels = [each[1] if part and each[1:] else None for each, part in zip(folders, parts, strict=True)]
    return index.assign(label=labels, part=parts)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")


def _printable(name: str) -> str:
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _folder_files(folder: Path, prefix: str = "", ancestors: tuple[Path, ...] = ()) -> Iterator[File]:
    try:
        paths = [] if folder.resolve() in ancestors else sorted(folder.iterdir())
    except OSError as error:
        raise UserError(f"Cannot list {folder}: {error.strerror}. Check its permissions.") from None
    for path in paths:
        name = prefix + _printable(path.name)
        if not path.is_dir():
            if path.is_file() or not path.exists():  # a dead link is a broken image; a pipe would block
                yield name, path
        elif not _is_hidden(path.name) and not (path / ".cganuc").exists():  # that marks a run's outputs
            yield from _folder_files(path, f"{name}/", (*ancestors, folder.resolve()))


def _archive_files(path: Path) -> Iterator[File]:
    """Reads members in memory, so that nothing in an archive decides where a file is written."""

    def member(name: str, size: int, read: Callable[[], bytes]) -> File:
        if size > MAX_IMAGE_BYTES:
            raise UserError(f"{name} in {path} is over the limit of {MAX_IMAGE_BYTES:,} bytes. Unpack the archive.")
        return _printable(name.removeprefix("./")), read()

    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as zipped:
                for entry in sorted(zipped.infolist(), key=lambda each: each.filename):
                    if not entry.is_dir():
                        yield member(entry.filename, entry.file_size, partial(zipped.read, entry))
        else:
            with tarfile.open(path) as tarred:
                for item in tarred:
                    if item.isfile() and (file := tarred.extractfile(item)):
                        yield member(item.name, item.size, file.read)
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError) as error:
        raise UserError(f"{path} is not a readable archive ({str(error).splitlines()[0]}). Copy it again.") from None
