"""Opens `.keras` files without running any code from them."""

import zipfile
from pathlib import Path

import keras

from cganuc_tf.networks.frozen import import_keras_hub
from cganuc_tf.networks.layers import with_plain_silu


def read_network(path: Path) -> keras.Model:
    """Checks the archive, and loads it in Keras's safe mode."""
    with zipfile.ZipFile(path) as archive:
        if member := archive.testzip():
            raise ValueError(f"{member} in {path.name} fails its checksum")
        if b'"module": "keras_hub.' in archive.read("config.json"):
            import_keras_hub()
    return with_plain_silu(keras.saving.load_model(path, compile=False, safe_mode=True))
