"""A small convolutional network that learns in a few passes, after Jordan's CIFAR-10 airbench (2024)."""

import keras
import numpy as np
from keras import layers

from cganuc_tf.networks.densenet import convolution
from cganuc_tf.networks.layers import Seeds, Tensor

COMPACT = "compact"
WIDTHS = (32, 128, 160)
TINY_WIDTHS = (32, 64)  # for images under 16 pixels
PATCH = 2
FAINT_DETAIL = 10.0  # grey levels; whitening anything fainter would blow up the grain of a photo


def build_compact(size: int, classes: int, *, seed: int = 0) -> keras.Model:
    """Maps `[rows, size, size, 3]` pixels from 0 to 255 to logits, through a layer named `features`.

    The layer `whitening` is not trained: give it `whitening_weights`.
    """
    seeds = Seeds(seed)
    pixels = keras.Input((size, size, 3), name="pixels")
    x = layers.Conv2D(2 * 3 * PATCH**2, PATCH, activation="relu", trainable=False, name="whitening")(pixels)
    while x.shape[1] > 48:  # larger images are first brought down to the size that the blocks suit
        x = _block(x, WIDTHS[0], f"shrink{x.shape[1]}", seeds, depth=1)
    for block, width in enumerate(WIDTHS if size >= 16 else TINY_WIDTHS):
        x = _block(x, width, f"block{block}", seeds, depth=2)
    features = layers.GlobalMaxPooling2D(name="features")(x)
    logits = layers.Dense(classes, kernel_initializer="zeros", name="logits")(features)
    return keras.Model(pixels, logits, name=COMPACT)


def _block(x: Tensor, width: int, name: str, seeds: Seeds, depth: int) -> Tensor:
    for layer in range(depth):
        x = convolution(width, 3, f"{name}_{layer}", seeds)(x)
        if not layer and x.shape[1] > 4:
            x = layers.MaxPooling2D(2, name=f"{name}_pooling")(x)
        x = layers.BatchNormalization(momentum=0.8, scale=False, name=f"{name}_{layer}_norm")(x)
        x = layers.ReLU(name=f"{name}_{layer}_relu")(x)
    return x


def whitening_weights(images: np.ndarray) -> list[np.ndarray]:
    """A kernel and a bias that turn patches of these images into uncorrelated numbers, each with both signs."""
    windows = np.lib.stride_tricks.sliding_window_view(images, (PATCH, PATCH, 3), axis=(1, 2, 3))
    patches = windows.reshape(-1, 3 * PATCH**2).astype(np.float64)
    variances, directions = np.linalg.eigh(np.cov(patches.T))
    kernel = directions / np.sqrt(variances + FAINT_DETAIL**2)
    kernel = np.hstack([kernel, -kernel])
    return [kernel.reshape(PATCH, PATCH, 3, -1), -patches.mean(axis=0) @ kernel]
