"""Small images with a class that a network learns in seconds."""

import io

import numpy as np
from PIL import Image

QUICK = {"feature_members": 3, "feature_width": 16, "feature_epochs": 30, "feature_batch_size": 32, "draws": 50}


def tinted(count, size=12, classes=3, seed=0):
    """Class k is brighter in channel k."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % classes
    images = rng.integers(0, 140, (count, size, size, 3)) + 70 * np.eye(3, dtype=int)[labels][:, None, None]
    return images.astype(np.uint8), labels


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, kind, **options)
    return file.getvalue()


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def turned_jpeg(image, orientation, byte_order=">"):
    exif = Image.Exif()
    exif.endian, exif[0x0112] = byte_order, orientation
    return encoded(image, "JPEG", exif=exif, quality=95)


def pooling_model(size=12):
    import keras

    return keras.Sequential([keras.Input((size, size, 3)), keras.layers.AveragePooling2D(4)], name="own")
