"""Tables S4 and S5 of Lee and Seok (2021): the GAN for classes."""

import keras
from keras import layers

from cganuc_tf.networks.layers import Projection, Seeds, dense


def build_generator(features: int, classes: int = 10, *, noise_size: int = 8, seed: int = 0) -> keras.Model:
    """Table S4, then one softmax. Takes `[noise, features]`."""
    seeds = Seeds(seed)
    noise, condition = keras.Input((noise_size,), name="noise"), keras.Input((features,), name="features")
    x = noise
    for block, (width, activation) in enumerate([(16, None), (64, "relu"), (128, "relu")]):
        x = dense(width, f"block{block}_dense", seeds, activation)(x)
        encoding = dense(width, f"block{block}_encoding", seeds)(condition)
        x = Projection(name=f"block{block}_projection")(x, encoding)
    draw = layers.Softmax(name="draw")(dense(classes, "logits", seeds)(x))
    return keras.Model([noise, condition], draw, name="generator")


def build_discriminator(features: int, classes: int = 10, *, seed: int = 0) -> keras.Model:
    """Table S5, which is linear in the outcome. Takes `[outcome, features]`."""
    seeds = Seeds(seed)
    outcome, condition = keras.Input((classes,), name="outcome"), keras.Input((features,), name="features")
    x = dense(128, "outcome_dense", seeds)(outcome)
    x = Projection(name="projection")(x, dense(128, "encoding", seeds)(condition))
    return keras.Model([outcome, condition], dense(1, "realism", seeds)(x), name="discriminator")
