import json
import pickle
import struct
import tarfile
import tracemalloc
import zipfile
import zlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tensorflow as tf
from image_samples import encoded, tinted, turned_jpeg, write_files
from PIL import Image
from pyarrow import parquet

from cganuc_tf import UserError
from cganuc_tf.coding.image_files import decode_files
from cganuc_tf.data.feature_cache import FeatureCache
from cganuc_tf.data.image_dataset import ImageDataset, prepare_images
from cganuc_tf.data.image_decoding import decode_image
from cganuc_tf.data.image_formats import import_tfds
from cganuc_tf.data.image_labels import labelled_index, sample_rows
from cganuc_tf.data.image_options import SplitOptions, TrialOptions
from cganuc_tf.data.image_sources import open_source
from cganuc_tf.data.image_store import fit_to_square
from cganuc_tf.data.image_trials import paper_trials

IMAGES, LABELS = tinted(30)
NAMES = np.array(["red", "green", "blue"])[LABELS]
FILES = {f"{name}/{row:02}.png": encoded(image) for row, (name, image) in enumerate(zip(NAMES, IMAGES, strict=True))}


def prepared(data, folder, limit=32, **options):
    (folder / "prepared").mkdir(exist_ok=True)
    prepare_images(open_source(data), limit, SplitOptions(**options), 0, folder / "prepared")
    return ImageDataset.read(folder / "prepared")


def contents(dataset):
    return {
        (label, image.tobytes())
        for part in ("training", "test")
        for label, image in zip(dataset.rows(part)["label"], dataset.images(part).read(), strict=True)
    }


def expected(labels=NAMES, images=IMAGES):
    return {(label, image.tobytes()) for label, image in zip(labels, images, strict=True)}


@pytest.mark.parametrize(
    ("content", "colour"),
    [
        (encoded(Image.new("L", (5, 4), 90)), (90, 90, 90)),
        (encoded(Image.new("RGBA", (5, 4), (0, 0, 0, 0))), (255, 255, 255)),
        (encoded(Image.new("LA", (5, 4), (0, 128))), (127, 127, 127)),
        (encoded(Image.new("I;16", (5, 4), 257 * 60)), (60, 60, 60)),
        (encoded(Image.new("CMYK", (5, 4), (255, 0, 0, 0)), "TIFF"), (0, 255, 255)),
        (encoded(Image.new("RGB", (5, 4), (9, 8, 7)), "GIF"), (9, 8, 7)),
        (np.full((4, 5, 1), 0.2), (51, 51, 51)),
        (np.full((4, 5), 200.0), (200, 200, 200)),
    ],
    ids=["grey", "alpha", "grey alpha", "16 bits", "cmyk", "palette", "fractions", "floats"],
)
def test_every_kind_of_pixel_becomes_rgb(content, colour):
    np.testing.assert_array_equal(decode_image("x", content), np.full((4, 5, 3), colour))


def test_the_graph_decodes_files_as_python_does():
    photo = np.kron(IMAGES[0, :4, :6], np.ones((8, 8, 1), np.uint8))
    files = [turned_jpeg(photo, turn, order) for turn in range(1, 9) for order in "<>"]
    files += [encoded(photo, kind) for kind in ("JPEG", "PNG", "BMP", "GIF", "WEBP")]
    files += [encoded(photo[..., 0], "JPEG"), encoded(photo[..., 0]), encoded(np.dstack([photo, photo[..., 0]]))]
    assert np.abs(decode_image("x", turned_jpeg(photo, 6)) - np.rot90(photo, -1).astype(int)).mean() < 8
    in_python = np.stack([fit_to_square(decode_image("x", file), 16) for file in files])
    np.testing.assert_allclose(tf.function(decode_files, autograph=False)(tf.constant(files), 16), in_python, atol=1)


def test_a_folder_as_people_have_it(tmp_path):
    extras = {
        "red/notes.txt": b"hello",
        "red/.DS_Store": b"",
        "red/empty.jpg": b"",
        "red/cut.png": encoded(tinted(1, 64)[0][0])[:500],
        "red/trip/LARGE.JPG": encoded(np.zeros((90, 40, 3), np.uint8), "JPEG"),
        "rare/only.bmp": encoded(IMAGES[0, :, :, 0], "BMP"),
        "loose.png": encoded(IMAGES[1]),
    }
    dataset = prepared(write_files(tmp_path / "photos", FILES | extras), tmp_path)
    assert dataset.size == 12 and expected() < contents(dataset) and len(dataset.index) == 32
    assert dataset.training().classes == ["blue", "green", "rare", "red"]
    assert dataset.rows("test")["label"].value_counts().tolist() == [2, 2, 2]
    notes = " ".join(dataset.notes)
    assert all(name in notes for name in ("notes.txt", "empty.jpg", "cut.png", "loose.png", "rare"))
    assert "DS_Store" not in notes


def test_given_parts_are_kept_and_test_images_never_train(tmp_path):
    parts = np.repeat(["train", "val", "test"], [20, 4, 6])
    files = {f"set/{part}/{name}": content for part, (name, content) in zip(parts, FILES.items(), strict=True)}
    dataset = prepared(write_files(tmp_path / "d", files | {"set/train/blue/copy.png": FILES["blue/29.png"]}), tmp_path)
    assert dataset.index["part"].value_counts().to_dict() == {"training": 24, "test": 6}
    assert dataset.rows("test")["name"].str.startswith("set/test/").all() and "copy.png" in dataset.notes[0]


def test_copies_stay_on_one_side_of_a_random_split(tmp_path):
    copies = {name.replace(".png", "b.png"): content for name, content in FILES.items()}
    dataset = prepared(write_files(tmp_path / "d", FILES | copies), tmp_path)
    assert len(dataset.index) == 60 and (dataset.index.groupby("digest")["part"].nunique() == 1).all()


@pytest.mark.parametrize("suffix", [".zip", ".tar.gz"])
def test_an_archive_of_class_folders(tmp_path, suffix):
    folder, path = write_files(tmp_path / "d", FILES), tmp_path / f"photos{suffix}"
    with zipfile.ZipFile(path, "w") if suffix == ".zip" else tarfile.open(path, "w:gz") as archive:
        for name in FILES:
            (archive.write if suffix == ".zip" else archive.add)(folder / name, f"photos/{name}")
    assert contents(prepared(path, tmp_path)) == expected()
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(UserError, match=f"photos{suffix} is not a readable archive"):
        prepared(path, tmp_path)


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("suffix", [".bin", ""])
def test_the_archives_of_cifar(tmp_path, suffix):
    images, labels = tinted(30, 32)
    planes = images.transpose(0, 3, 1, 2).reshape(30, -1)

    def batch(rows):
        if suffix:
            return np.column_stack([labels[rows], planes[rows]]).astype(np.uint8).tobytes()
        values = {b"labels": labels[rows].tolist(), b"data": planes[rows], b"extra": Touch(tmp_path / "ran")}
        return pickle.dumps(values, protocol=3)

    files = {f"data_batch_1{suffix}": batch(slice(24)), f"test_batch{suffix}": batch(slice(24, 30)), "readme.html": b""}
    with tarfile.open(tmp_path / "cifar.tar.gz", "w:gz") as archive:
        archive.add(write_files(tmp_path / "d", files), "cifar-10-batches")
    dataset = prepared(tmp_path / "cifar.tar.gz", tmp_path)
    assert contents(dataset) == expected(np.array(["airplane", "automobile", "bird"])[labels], images)
    assert len(dataset.rows("test")) == 6 and not dataset.notes and not (tmp_path / "ran").exists()


def test_parquet_plain_and_as_hugging_face_writes_it(tmp_path):
    (tmp_path / "plain").mkdir()
    frame = pd.DataFrame({"image": list(FILES.values()), "label": LABELS})
    frame[:21].to_parquet(tmp_path / "plain/train-0.parquet")
    frame[21:].to_parquet(tmp_path / "plain/test-0.parquet")
    dataset = prepared(tmp_path / "plain", tmp_path)
    assert contents(dataset) == expected(LABELS) and len(dataset.rows("test")) == 9

    table = pa.table({"image": [{"bytes": each, "path": None} for each in FILES.values()], "label": LABELS})
    described = {"info": {"features": {"label": {"names": ["red", "green", "blue"]}}}}
    parquet.write_table(table.replace_schema_metadata({"huggingface": json.dumps(described)}), tmp_path / "a.parquet")
    assert contents(prepared(tmp_path / "a.parquet", tmp_path)) == expected()
    frame.rename(columns={"image": "photo"}).to_parquet(tmp_path / "b.parquet")
    with pytest.raises(UserError, match=r"b\.parquet needs the columns 'image' and 'label'; it has photo, label"):
        prepared(tmp_path / "b.parquet", tmp_path)


def test_tensorflow_datasets_by_name_and_by_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    tfds = import_tfds()

    class TintedSquares(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = {"photo": tfds.features.Image(), "tint": tfds.features.ClassLabel(names=list(NAMES[:3]))}
            return tfds.core.DatasetInfo(
                builder=self, features=tfds.features.FeaturesDict(features), supervised_keys=("photo", "tint")
            )

        def _split_generators(self, manager):
            return {"train": self._generate_examples(range(24)), "test": self._generate_examples(range(24, 30))}

        def _generate_examples(self, rows):
            return ((row, {"photo": IMAGES[row], "tint": int(LABELS[row])}) for row in rows)

    for data in ("tfds:tinted_squares", tmp_path / "tfds/tinted_squares/1.0.0"):
        dataset = prepared(data, tmp_path)
        assert contents(dataset) == expected() and len(dataset.rows("test")) == 6
    assert not tfds.core.visibility.DatasetType.COMMUNITY_PUBLIC.is_available()
    assert tfds.builder("cifar10").info.supervised_keys == ("image", "label")


def test_the_real_cifar_10(shared_data):
    index, notes = labelled_index(open_source(shared_data / "cifar10/test-00000.parquet"))
    assert index["label"].value_counts().tolist() == [1000] * 10 and set(index["side"]) == {32} and not notes


@pytest.mark.parametrize("side", [9000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    png = FILES["red/00.png"]
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    huge = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    with pytest.raises(UserError, match=r"red/huge\.png has more than the limit of 64,000,000 pixels"):
        open_source(write_files(tmp_path, FILES | {"red/huge.png": huge})).scan()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.txt": b""}, "holds no readable image.*a.txt"),
        ({name.replace("/", "_"): content for name, content in FILES.items()}, "has 0 class.*folder of its own"),
        (dict(list(FILES.items())[:6]), "10 of two classes are needed"),
    ],
    ids=["no images", "no classes", "too few"],
)
def test_unusable_folders_are_explained(tmp_path, files, message):
    with pytest.raises(UserError, match=f"photos.*{message}"):
        prepared(write_files(tmp_path / "photos", files), tmp_path)


def test_memory_does_not_follow_the_pixels(tmp_path):
    files = {
        f"{row % 2}/{row}.png": encoded(Image.new("RGB", (128, 128), (row % 256, row // 256, 0))) for row in range(900)
    }
    folder = write_files(tmp_path / "d", files)
    prepared(write_files(tmp_path / "warm", FILES), tmp_path).images("test").batches()
    tracemalloc.start()
    count = sum(map(len, prepared(folder, tmp_path, limit=128).images("training").batches()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 720 and peak < 0.5 * 900 * 128 * 128 * 3


def test_samples_are_in_proportion_and_nested():
    labels = np.repeat(["a", "b"], [90, 10])
    small, large = sample_rows(labels, 20, 0), sample_rows(labels, 50, 0)
    assert (labels[small] == "b").sum() == 2 and set(small) < set(large)


def test_trials_follow_the_papers_formulas(tmp_path):
    dataset = prepared(write_files(tmp_path / "d", FILES), tmp_path)
    images, labels = dataset.images("test"), dataset.rows("test")["label"].to_numpy()
    trials = {trial.name: trial for trial in paper_trials(dataset, TrialOptions(6, 3), 0)}
    assert len(trials) == 14
    noise = (np.concatenate(list(trials["noise_0.4"].batches(images, 0))) - 0.6 * images.read()) / 0.4
    np.testing.assert_allclose(np.quantile(noise, [0, 0.25, 0.5, 1]), [0, 64, 128, 255], atol=7)
    blend = trials["blend_0.25"]
    assert len(blend.rows) == 3 and (labels[blend.rows] != labels[blend.partners]).all()
    mixed = 0.75 * images[blend.rows].read() + 0.25 * images[blend.partners].read()
    np.testing.assert_allclose(next(blend.batches(images, 0)), mixed, atol=0.5)


def test_features_are_computed_once_and_without_a_cache_if_it_fails(tmp_path, monkeypatch):
    monkeypatch.setenv("CGANUC_CACHE", str(tmp_path))
    computed = []

    def compute(images):
        computed.append(len(images))
        return images.mean(axis=(1, 2), dtype=np.float32)

    FeatureCache("a", compute)(IMAGES[:10])
    np.testing.assert_array_equal(FeatureCache("a", compute)(IMAGES[::-1]), compute(IMAGES)[::-1])
    FeatureCache("b", compute)(IMAGES[:5])
    (tmp_path / "features-a.sqlite").write_bytes(b"not a database" * 99)
    assert FeatureCache("a", compute)(IMAGES[:7]).shape == (7, 3) and computed == [10, 20, 30, 5, 7]
