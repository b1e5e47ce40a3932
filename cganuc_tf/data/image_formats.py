"""Images that come many to a file: Parquet, CIFAR's own batches, TensorFlow Datasets and the bundled digits."""

import io
import json
import os
import pickle
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

import numpy as np
from pyarrow import ArrowException, parquet

from cganuc_tf.data.cells import listing
from cganuc_tf.data.image_decoding import Content
from cganuc_tf.errors import UserError

CIFAR_BATCH = re.compile(r"(data_batch_\d|test_batch)(\.bin)?")
CIFAR_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
PARTS = {"train": "training", "training": "training", "test": "test", "testing": "test"}
PARTS |= dict.fromkeys(["val", "valid", "validation"], "validation")


class Record(NamedTuple):
    """One image. A plain file's label and part are left to the folders in its name."""

    name: str
    content: Content
    label: Any = None
    part: str | None = None


def digit_records() -> Iterator[Record]:
    """scikit-learn's 1,797 handwritten digits of 8 by 8 pixels."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    for row, (image, label) in enumerate(zip(digits.images, digits.target.tolist(), strict=True)):
        yield Record(f"digits#{row}", (image * (255 / 16)).round().astype(np.uint8), label)


def parquet_records(name: str, file: Path | IO[bytes]) -> Iterator[Record]:
    """The rows of a file with the columns `image` and perhaps `label`, plain or as Hugging Face writes them."""
    part = next((PARTS[word] for word in reversed(re.findall("[a-z]+", name.lower())) if word in PARTS), None)
    try:
        table = parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
        schema = table.schema_arrow
        column = next((each for each in ("image", "img") if each in schema.names), None)
        if column is None:
            raise UserError(f"{name} needs the columns 'image' and 'label'; it has {listing(schema.names)}.")
        described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
        names = dict(enumerate(described.get("info", {}).get("features", {}).get("label", {}).get("names", [])))
        batches = table.iter_batches(64, columns=[column, *{"label"} & set(schema.names)])
        for number, row in enumerate(row for batch in batches for row in batch.to_pylist()):
            content = row[column].get("bytes") if isinstance(row[column], dict) else row[column]
            if not isinstance(content, bytes | None) or isinstance(label := row.get("label"), list | dict):
                raise UserError(f"{name}, row {number}: {column!r} must hold a file's bytes, and 'label' one value.")
            yield Record(f"{name}#{number}", content or b"", names.get(label) if names else label, part)
    except (ArrowException, OSError) as error:
        raise UserError(f"{name} is not a readable Parquet file ({error}). Copy or write it again.") from None


def cifar_records(name: str, content: bytes) -> Iterator[Record]:
    """One batch of CIFAR-10's binary or Python archive."""
    try:
        if name.endswith(".bin"):
            rows = np.frombuffer(content, np.uint8).reshape(-1, 3073)
            labels, pixels = rows[:, 0].tolist(), rows[:, 1:]
        else:
            batch = _InertUnpickler(io.BytesIO(content), encoding="bytes").load()
            labels, pixels = batch[b"labels"], np.frombuffer(batch[b"data"].state[-1], np.uint8)
        images = pixels.reshape(len(labels), 3, 32, 32).transpose(0, 2, 3, 1)
        classes = [CIFAR_CLASSES[label] for label in labels]
    except (ValueError, LookupError, TypeError, AttributeError, EOFError, pickle.UnpicklingError) as error:
        raise UserError(f"{name} is not a batch of CIFAR-10 ({error}). Download the archive again.") from None
    part = "test" if PurePosixPath(name).name.startswith("test") else "training"
    for row, (image, label) in enumerate(zip(images, classes, strict=True)):
        yield Record(f"{name}#{row}", image, label, part)


class _Inert:
    """Keeps what a pickle would have passed to NumPy."""

    def __init__(self, *arguments: Any) -> None:
        self.state: Any = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _InertUnpickler(pickle.Unpickler):
    """Imports and runs nothing, whatever the pickle names."""

    def find_class(self, module: str, name: str) -> type:
        return _Inert


def import_tfds() -> Any:
    """TensorFlow Datasets, with its calls to Google Cloud Storage and the metadata address turned off."""
    os.environ["NO_GCE_CHECK"] = "true"
    import tensorflow_datasets as tfds
    from tensorflow_datasets.core import visibility
    from tensorflow_datasets.core.utils import gcs_utils

    gcs_utils._is_gcs_disabled = True
    # The index of community data sets lies there too.
    visibility.set_availables([visibility.DatasetType.TFDS_PUBLIC])
    return tfds


def tfds_records(source: str | Path) -> Iterator[Record]:
    """A data set by name, downloaded into `TFDS_DATA_DIR` on first use, or a folder that TFDS has prepared."""
    tfds = import_tfds()
    try:
        if isinstance(source, Path):
            builder = tfds.builder_from_directory(source)
        else:
            builder = tfds.builder(source, try_gcs=False)
        image, label = _image_and_label(tfds, builder)
        if not builder.is_prepared():
            builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
    except UserError:
        raise
    except Exception as error:  # builders and downloads fail in ways of their own
        raise UserError(
            f"TensorFlow Datasets cannot provide {str(source)!r} ({str(error).strip().splitlines()[0]}). "
            "Check the name and the connection, or give an archive on disk as --data."
        ) from error
    names = dict(enumerate(builder.info.features[label].names))
    for split in filter(PARTS.__contains__, map(str, builder.info.splits)):
        examples = builder.as_dataset(split, decoders={image: tfds.decode.SkipDecoding()})
        for row, example in enumerate(examples.as_numpy_iterator()):
            yield Record(f"{split}#{row}", example[image], names.get(int(example[label])), PARTS[split])


def _image_and_label(tfds: Any, builder: Any) -> tuple[str, ...]:
    features = builder.info.features
    for keys in (builder.info.supervised_keys or (), ("image", "label")):
        kinds = [type(features[key]) for key in keys if isinstance(key, str) and key in features]
        if kinds == [tfds.features.Image, tfds.features.ClassLabel]:
            return tuple(keys)
    raise UserError(f"The data set {builder.name} does not pair an image with a class. Choose one that does.")
