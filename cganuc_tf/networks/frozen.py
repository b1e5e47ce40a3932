"""Backbones that were trained elsewhere: keras-hub presets and users' own Keras models."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from cganuc_tf.errors import UserError
from cganuc_tf.folders import read_json
from cganuc_tf.networks.layers import Tensor

PREPROCESSOR_FILE = "preprocessor_config.json"


def import_keras_hub() -> Any:
    """The module. Importing it also lets Keras open saved models that hold its layers."""
    try:
        import keras_hub
    except ImportError as error:
        raise UserError(
            f"A pretrained backbone needs keras-hub ({error}). In the project's folder, run "
            "`pip install '.[pretrained]'`, or train from scratch with --backbone compact."
        ) from None
    return keras_hub


def build_pretrained(preset: str, size: int) -> keras.Model:
    """Maps `[rows, size, size, 3]` pixels from 0 to 255 to the preset's pooled features.

    `size` is rounded up to a multiple of a transformer's patch size, since a partial patch would be cropped.
    """
    hub = import_keras_hub()
    try:
        network = hub.models.Backbone.from_preset(preset, image_shape=(size, size, 3))
        if isinstance(patch_size := getattr(network, "patch_size", None), int) and size % patch_size:
            return build_pretrained(preset, size + -size % patch_size)
        scale, offset = _read_scaling(hub, preset)
    except UserError:
        raise
    except Exception as error:  # each model hub has its own family of errors
        raise UserError(
            f"Cannot load the backbone {preset!r} for images of {size} pixels ({str(error).splitlines()[0]}). "
            "Check its name and the connection, or train from scratch with --backbone compact."
        ) from error
    pixels = keras.Input((size, size, 3), name="pixels")
    return _pooled(pixels, network, layers.Rescaling(scale, offset, name="scaling")(pixels))


def wrap_own(network: keras.Model, size: int) -> keras.Model:
    """Pools the output of a model that takes pixels from 0 to 255, at its own size if it has one."""
    shapes = [tuple(each.shape) for each in getattr(network, "inputs", None) or []]
    if len(shapes) != 1 or len(shapes[0]) != 4 or shapes[0][3] not in (1, 3):
        raise UserError(
            f"A backbone must have one input of [rows, height, width, 1 or 3 channels]; {network.name!r} has "
            f"{shapes or 'none'}. Build it from a keras.Input of that shape."
        )
    height, width = shapes[0][1] or size, shapes[0][2] or size
    x = pixels = keras.Input((height, width, 3), name="pixels")
    return _pooled(pixels, network, ops.mean(x, axis=-1, keepdims=True) if shapes[0][3] == 1 else x)


def _pooled(pixels: Tensor, network: keras.Model, inputs: Tensor) -> keras.Model:
    x = network(keras.tree.pack_sequence_as(getattr(network, "input", inputs), [inputs]))
    if keras.tree.is_nested(x) or len(x.shape) not in (2, 3, 4):
        raise UserError(f"The backbone {network.name!r} must have one output: vectors, tokens or a feature map.")
    if len(x.shape) == 4:
        x = layers.GlobalAveragePooling2D(name="pooling")(x)
    elif len(x.shape) == 3:  # a transformer's class token, and the mean of its patches
        x = ops.concatenate([x[:, 0], ops.mean(x[:, 1:], axis=1)], axis=-1)
    return keras.Model(pixels, x, name="frozen_backbone")


def _read_scaling(hub: Any, preset: str) -> tuple[list[float], list[float]]:
    """Returns the per-channel scale and offset of pixels that the preset was trained with."""
    try:
        converter = hub.layers.ImageConverter.from_preset(preset)
    except FileNotFoundError:
        converter = None
    if converter is not None:
        scale = 1.0 if converter.scale is None else converter.scale
        offset = 0.0 if converter.offset is None else converter.offset
    else:
        config = _read_preprocessor_config(preset)
        if not config.get("do_normalize", True):
            config |= {"image_mean": 0.0, "image_std": 1.0}
        if config.get("image_mean") is None or config.get("image_std") is None:
            raise UserError(
                f"The backbone {preset!r} does not specify its pixel scaling. Add image_converter.json, or "
                f"{PREPROCESSOR_FILE} with image_mean and image_std, to a local copy of the preset."
            )
        factor = config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1.0
        scale = factor / np.array(config["image_std"])
        offset = -np.array(config["image_mean"]) / config["image_std"]
    return np.broadcast_to(scale, 3).tolist(), np.broadcast_to(offset, 3).tolist()


def _read_preprocessor_config(preset: str) -> dict[str, Any]:
    """Returns the Transformers preprocessor settings, which keras-hub ignores for most models, or {} if absent."""
    path = Path(preset, PREPROCESSOR_FILE)
    if preset.startswith("hf://"):
        from huggingface_hub import errors, hf_hub_download

        with suppress(errors.RemoteEntryNotFoundError):
            path = Path(hf_hub_download(preset.removeprefix("hf://"), PREPROCESSOR_FILE))
    return read_json(path) if path.is_file() else {}
