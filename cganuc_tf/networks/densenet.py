"""Table S3 of Lee and Seok (2021): the DenseNet for CIFAR-10."""

import keras
from keras import layers

from cganuc_tf.networks.layers import Seeds, Tensor, dense

BLOCKS = (6, 12, 24, 16)
GROWTH = 32


def build_densenet(size: int = 32, classes: int = 10, *, seed: int = 0) -> keras.Model:
    """Maps `[rows, size, size, 3]` pixels from 0 to 255 to logits. The layer `features` has 1,024 units."""
    seeds = Seeds(seed)
    pixels = keras.Input((size, size, 3), name="pixels")
    x = layers.Rescaling(1 / 127.5, -1, name="scaling")(pixels)
    x = _activate(convolution(64, 5, "stem", seeds)(x), "stem")
    for stage, blocks in enumerate(BLOCKS):
        if stage:
            name = f"transition{stage}"
            x = convolution(x.shape[-1] // 2, 1, name, seeds)(_activate(x, name))
            x = layers.AveragePooling2D(2, name=f"{name}_pooling")(x)
        for block in range(blocks):
            x = _dense_block(x, f"stage{stage}_block{block}", seeds)
    features = layers.GlobalAveragePooling2D(name="features")(_activate(x, "last"))
    return keras.Model(pixels, dense(classes, "logits", seeds)(features), name="densenet")


def convolution(filters: int, side: int, name: str, seeds: Seeds) -> layers.Conv2D:
    """Without a bias, since batch normalisation follows."""
    initializer = keras.initializers.HeNormal(seeds.next())
    return layers.Conv2D(
        filters, side, padding="same", use_bias=False, kernel_initializer=initializer, name=f"{name}_conv"
    )


def _dense_block(start: Tensor, name: str, seeds: Seeds) -> Tensor:
    x = convolution(4 * GROWTH, 1, f"{name}_narrow", seeds)(_activate(start, f"{name}_narrow"))
    x = convolution(GROWTH, 3, f"{name}_grow", seeds)(_activate(x, f"{name}_grow"))
    return layers.Concatenate(name=f"{name}_concat")([x, start])


def _activate(x: Tensor, name: str) -> Tensor:
    return layers.ReLU(name=f"{name}_relu")(layers.BatchNormalization(momentum=0.99, name=f"{name}_norm")(x))
